"""Cuts a test file down to one test, and what that test needs."""

import ast
import re
from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from keyword import iskeyword

Function = ast.FunctionDef | ast.AsyncFunctionDef

# Names that a test runner looks for by itself.
_IMPLICIT = re.compile(r"pytestmark|pytest_\w+|(?:set_?up|tear_?down)\w*|\*", re.IGNORECASE)
# Its inputs are not the test's own, or it is called again for each of them.
_GENERATED = re.compile(r"\b(?:given|data|expand|xfail|expectedFailure)\b")


def import_name(path: str) -> str | None:
    name = re.sub(r"^(?:.*/)?(?:src|lib)/|(?:/__init__)?\.py$", "", path).replace("/", ".")
    return name if all(each.isidentifier() and not iskeyword(each) for each in name.split(".")) else None


def with_one_test(module: ast.Module, suite: str, name: str) -> tuple[ast.Module, Function] | None:
    """A copy of the module and the test in it. None if the file does not spell the test out."""
    classes = [node for node in module.body if isinstance(node, ast.ClassDef)]
    homes = _ancestors(suite, classes) if suite else [module]
    tests = (node for home in homes for node in reversed(home.body) if isinstance(node, Function))
    test = next((node for node in tests if node.name == name), None)
    if test is None or any(
        _GENERATED.search(ast.unparse(each).partition("(")[0]) for each in test.decorator_list
    ):
        return None
    body = _without_other_tests(module.body, test)
    kept, test = deepcopy((_needed(body, suite or name), test))
    return ast.Module(kept, []), test


def _ancestors(name: str, classes: Sequence[ast.ClassDef]) -> list[ast.ClassDef]:
    """The class, and then those of its bases that the file defines."""
    found, wanted = [], {name}
    for each in reversed(classes):
        if each.name in wanted:
            found.append(each)
            wanted |= {ast.unparse(base) for base in each.bases}
    return found


def _without_other_tests(body: Sequence[ast.stmt], test: Function) -> list[ast.stmt]:
    kept = []
    for node in body:
        if isinstance(node, ast.ClassDef):
            node = copy(node)
            node.body = _without_other_tests(node.body, test) or [ast.Pass()]
        is_test = isinstance(node, Function) and node.name.startswith("test") and not _is_fixture(node)
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        is_main = isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)
        if node is test or not (is_test or is_text or is_main):
            kept.append(node)
    return kept


def _is_fixture(node: Function, word: str = "fixture") -> bool:
    return any(word in ast.unparse(each) for each in node.decorator_list)


def _needed(body: Sequence[ast.stmt], root: str) -> list[ast.stmt]:
    """An import that the test does not use may be of a name that only one commit has."""
    defines = {node: set(defined_by(node)) for node in body}
    names, waiting = {root}, list(body)
    while now := [node for node in waiting if _is_implicit(node, defines[node]) or defines[node] & names]:
        waiting = [node for node in waiting if node not in now]
        names.update(name for node in now for name in _mentioned(node))
    kept = []
    for node in body:
        if node in waiting:
            continue
        if isinstance(node, ast.ImportFrom) and not _is_implicit(node, defines[node]):
            node = copy(node)
            node.names = [each for each in node.names if (each.asname or each.name) in names]
        kept.append(node)
    return kept


def _is_implicit(node: ast.stmt, defined: set[str]) -> bool:
    return (
        not defined
        or any(map(_IMPLICIT.fullmatch, defined))
        or (isinstance(node, Function) and (_is_fixture(node, "autouse") or _is_fixture(node, "name=")))
        or (isinstance(node, ast.ImportFrom) and node.module == "__future__")
    )


def defined_by(node: ast.stmt) -> Iterator[str]:
    if isinstance(node, Function | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.Import | ast.ImportFrom):
        yield from ((each.asname or each.name).partition(".")[0] for each in node.names)
    elif isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        yield from (each.id for each in targets if isinstance(each, ast.Name))


def _mentioned(statement: ast.stmt) -> Iterator[str]:
    """Fixtures are asked for as parameters, and in strings."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
