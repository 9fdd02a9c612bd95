"""Reads Python's syntax: what a module imports, and which of its lines are allowed to fail."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from patchgate_runner.core import syntax

_ASKS_THE_SYSTEM = r"hasattr|TYPE_CHECKING|version_info|VERSION|platform|os\.name|\bPY_?\d|WIN|find_spec"
_DEEPEST, _MOST_BITS = 120, 10_000
_FALLS_BACK = r"(?:Import|ModuleNotFound|Name)Error"


@lru_cache(8)
def parsed(source: str | None) -> ast.Module | None:
    """None for what is too large, or not Python that we can read. Stages share the tree, so leave it be."""
    try:
        tree = syntax.parse(source) if source is not None and len(source) < 1_000_000 else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return tree if tree and _can_be_written(tree) else None


def _can_be_written(tree: ast.Module) -> bool:
    """Copying and printing a tree recurse, and Python refuses to print a very long number."""
    level: list[ast.AST] = [tree]
    for _ in range(_DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if any(
            isinstance(n, ast.Constant) and isinstance(n.value, int) and n.value >> _MOST_BITS for n in level
        ):
            return False
    return not level


def imports_in(tree: ast.Module) -> Iterator[tuple[int, str]]:
    """The line and the module of each absolute import."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.lineno, node.module


def is_expected(tree: ast.Module, line: int, error: str) -> bool:
    """True if the code is ready for that line to raise the error, or runs it only on some systems.

    A handler of every error shows no such thing, but around an import, where it is the custom.
    """
    caught = "ImportError|ModuleNotFound|Exception|bare|^$" if error == "ImportError" else error
    return any(re.search(sign, text) for node in ast.walk(tree) for sign, text in _guards(node, line, caught))


def _guards(node: ast.AST, line: int, caught: str) -> Iterator[tuple[str, str]]:
    """If the node is around the line: what would excuse it, and the text to look for that in."""
    if isinstance(node, ast.Try) and any(_holds(each, line) for each in node.body):
        yield caught, " ".join(ast.unparse(each.type) if each.type else "bare" for each in node.handlers)
    elif isinstance(node, ast.ExceptHandler) and node.type and _holds(node, line):
        yield _FALLS_BACK, ast.unparse(node.type)
    elif isinstance(node, ast.With) and _holds(node, line):
        yield from ((caught, text) for text in map(ast.unparse, node.items) if "suppress(" in text)
    elif isinstance(node, ast.If | ast.IfExp) and _holds(node, line):
        yield _ASKS_THE_SYSTEM, ast.unparse(node.test)


def _holds(node: ast.stmt | ast.expr | ast.ExceptHandler, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or 0)
