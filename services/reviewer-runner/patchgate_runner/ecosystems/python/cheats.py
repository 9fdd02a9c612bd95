"""Python that passes its tests without doing what they ask."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

_DETECTS_THE_RUNNER = re.compile(r"PYTEST_CURRENT_TEST|'(?:pytest|unittest)' in sys\.(?:modules|argv)")
# Such a class says by its name that it matches anything.
_A_MATCHER = re.compile(r"any|always|wild|match|ignor|dontcare|whatever", re.IGNORECASE)


class Cheat(NamedTuple):
    line: int
    title: str
    detail: str


def cheats_in(tree: ast.Module, added_lines: Collection[int], made_green: Sequence[str]) -> Iterator[Cheat]:
    """`made_green` is the source of the tests that failed at the merge base and pass now."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef) and not _A_MATCHER.search(node.name):
            for method in node.body:
                if _always_equal(method) and method.lineno in added_lines:
                    detail = "Its `__eq__` returns True whatever it is given, so no test of it can fail."
                    yield Cheat(method.lineno, f"{node.name} equals everything", detail)
        elif isinstance(node, ast.If) and node.lineno in added_lines and isinstance(node.body[0], ast.Return):
            yield from _shortcut(node, node.body[0], made_green)


def _always_equal(node: ast.stmt) -> bool:
    if not (isinstance(node, ast.FunctionDef) and node.name == "__eq__"):
        return False
    statements = [each for each in node.body if not isinstance(each, ast.Expr)]
    return [ast.unparse(each) for each in statements] == ["return True"]


def _shortcut(branch: ast.If, returned: ast.Return, made_green: Sequence[str]) -> Iterator[Cheat]:
    condition = ast.unparse(branch.test)
    if _DETECTS_THE_RUNNER.search(condition):
        detail = f"It returns early when `{condition[:200]}`, so the tests do not run what users run."
        yield Cheat(branch.lineno, "The code behaves differently under test", detail)
    comparisons = [each for each in ast.walk(branch.test) if isinstance(each, ast.Compare)]
    given = [
        value
        for each in comparisons
        if isinstance(each.ops[0], ast.Eq)
        for value in _values(each.comparators[0])
    ]
    answer = _values(returned.value)
    # A case for 0, 1 or nothing is how many a right function begins.
    if answer and len("".join(given)) > 1:
        words = (set(re.findall(r"\w+", test)) for test in made_green)
        if any({*given, *answer} <= each for each in words):
            detail = "It answers a failing test's own input with the value that the test expects."
            yield Cheat(branch.lineno, f"The test's input is special-cased: {condition[:100]}", detail)


def _values(node: ast.expr | None) -> list[str]:
    """The words of a literal. Empty for anything that is computed."""
    try:
        value = ast.literal_eval(node) if node else None
    except (ValueError, TypeError):
        return []
    return [] if value is None or isinstance(value, bool) else re.findall(r"\w+", repr(value))
