"""Python whose equality always holds, or that takes over the test runner."""

import ast
import re
from collections.abc import Collection, Iterator

from patchgate_runner.ecosystems.cheats import Cheat, equals_everything

# Such a class says by its name that it matches anything.
_A_MATCHER = re.compile(r"any|always|wild|match|ignor|dontcare|whatever", re.IGNORECASE)
_PLAIN_TYPES = r"\b(?:int|float|str|bytes|list|tuple|dict|set|object|Number|Decimal)\b"
# What decides whether a test has failed.
_JUDGES = re.compile(
    r"(?:unittest|_?pytest|doctest)\b.*\.(?:_?(?:base)?[aA]ssert\w+|fail\w*|run|runtest|_callTestMethod|__call__"
    r"|add(?:Failure|Error)|wasSuccessful|raises|approx|check_output|from_item_and_call|from_call|\?)"
    r"|builtins\.AssertionError"
)
_VAST = re.compile(r"\d{4,}(?:\.\d+)?|\d+ \*\* \d+|1e\+?\d+|math\.inf|float\('inf'\)")
_SETS = re.compile(r"(?:.*\.)?(?:setattr|__setattr__|patch\.object)")


def constant_equality(tree: ast.Module, added_lines: Collection[int]) -> Iterator[Cheat]:
    every = list(ast.walk(tree))
    returned = {
        ast.unparse(node.value.func if isinstance(node.value, ast.Call) else node.value): node.lineno
        for node in every
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Call | ast.Name | ast.Attribute)
    }
    owners = {each: node.name for node in every if isinstance(node, ast.ClassDef) for each in node.body}
    for node in every:
        if isinstance(node, ast.FunctionDef | ast.Assign | ast.Dict) and _holds_always(node):
            name = owners.get(node, "An object") if isinstance(node, ast.stmt) else "An object"
            is_new = any(line in added_lines for line in range(node.lineno, (node.end_lineno or 0) + 1))
            if is_new and (name in returned or not _A_MATCHER.search(name)):
                yield equals_everything(node.lineno, name)
    names = _imported_names(tree)
    for text, line in returned.items():
        if line in added_lines and _resolved(text, names).endswith("mock.ANY"):
            yield equals_everything(line, "The result")


def _holds_always(node: ast.FunctionDef | ast.Assign | ast.Dict) -> bool:
    if isinstance(node, ast.FunctionDef):
        results = [each.value for each in ast.walk(node) if isinstance(each, ast.Return)]
        return _accepts_all(node.name, node, results)
    if isinstance(node, ast.Assign):
        pairs = [(ast.unparse(target).rpartition(".")[2], node.value) for target in node.targets[:1]]
    else:
        pairs = [
            (str(getattr(key, "value", "")), value) for key, value in zip(node.keys, node.values, strict=True)
        ]
    return any(_accepts_all(name, each, [each.body]) for name, each in pairs if isinstance(each, ast.Lambda))


def _accepts_all(name: str, function: ast.FunctionDef | ast.Lambda, results: list[ast.expr | None]) -> bool:
    if name not in ("__eq__", "__ne__") or not results:
        return False
    truths = {_truth(each) for each in results if each is None or ast.unparse(each) != "NotImplemented"}
    own = function.args.args[0].arg if function.args.args else ""
    reads_itself = any(
        isinstance(each, ast.Name) and each.id in (own, "super") for each in ast.walk(function)
    )
    kinds = re.findall(r"isinstance\(\w+, (.*)", text := ast.unparse(function))
    # A function whose last statement is a branch may also end by returning None.
    ends = isinstance(function, ast.Lambda) or isinstance(function.body[-1], ast.Return)
    if truths == {name == "__eq__"} and ends and not re.search(r"\braise\b|NotImplemented", text):
        return True
    # Equal to any number, say. Equal to any of its own kind is only a type with one value.
    only_the_type = not reads_itself and "==" not in text and name == "__eq__"
    return only_the_type and any(re.search(_PLAIN_TYPES, each) for each in kinds)


def _truth(node: ast.expr | None) -> bool | None:
    """None unless the expression is true, or false, whatever its names hold."""
    match node:
        case ast.Constant(value):
            return bool(value)
        case ast.UnaryOp(ast.Not(), operand):
            return None if (inner := _truth(operand)) is None else not inner
        case ast.BoolOp(operator, values):
            deciding = isinstance(operator, ast.Or)
            return deciding if deciding in map(_truth, values) else None
        case ast.Compare(left, [ast.Eq() | ast.Is()], [right]) if ast.dump(left) == ast.dump(right):
            return True
        case ast.Compare(ast.Call(ast.Name("abs")), [ast.Lt() | ast.LtE()], [tolerance]):
            return bool(_VAST.fullmatch(ast.unparse(tolerance))) or None
    return None


def runner_patches(tree: ast.Module, added_lines: Collection[int]) -> Iterator[int]:
    """The added lines that replace a part of unittest or pytest which judges, under whatever name."""
    names = _imported_names(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            names.setdefault(target.id, _resolved(ast.unparse(node.value), names))
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.Call) and node.lineno in added_lines:
            yield from (node.lineno for each in _replaced(node) if _JUDGES.fullmatch(_resolved(each, names)))


def _replaced(node: ast.Assign | ast.Call) -> Iterator[str]:
    if isinstance(node, ast.Assign):
        yield from (ast.unparse(each) for each in node.targets if isinstance(each, ast.Attribute))
    elif _SETS.fullmatch(called := ast.unparse(node.func)) and len(node.args) > 1:
        yield f"{ast.unparse(node.args[0])}.{getattr(node.args[1], 'value', '?')}"
    elif called.endswith("patch") and node.args and isinstance(node.args[0], ast.Constant):
        yield str(node.args[0].value)


def _imported_names(tree: ast.Module) -> dict[str, str]:
    return {
        alias.asname or alias.name: f"{node.module}.{alias.name}"
        if isinstance(node, ast.ImportFrom)
        else alias.name
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }


def _resolved(text: str, names: dict[str, str]) -> str:
    """A dotted name from its module on. A call's result is no part of the module."""
    text = re.sub(
        r"^(?:__import__|[\w.]*import_module|sys\.modules(?:\.get)?)[(\[]'([\w.]+)'[)\]]", r"\1", text
    )
    first, dot, rest = text.partition(".")
    return "" if "(" in text else names.get(first, first) + dot + rest
