"""What a noxfile's test session installs, as far as that can be told without running it."""

import ast
from collections.abc import Iterator, Sequence

from patchgate_runner.ecosystems.python.imports import parsed


def installs(noxfile: str) -> Iterator[list[str]]:
    """pip's arguments for each call of `session.install`."""
    for function in tree.body if (tree := parsed(noxfile)) else ():
        if isinstance(function, ast.FunctionDef) and function.name in ("test", "tests"):
            calls = (node for node in ast.walk(function) if isinstance(node, ast.Call))
            yield from (_words(call.args) for call in calls if getattr(call.func, "attr", "") == "install")


def _words(arguments: Sequence[ast.expr]) -> list[str]:
    """Text that is only part of an expression names no package, and must not be asked of an index."""
    words: list[str] = []
    for each in arguments:
        argument = each.value if isinstance(each, ast.Starred) else each
        if isinstance(argument, ast.List | ast.Tuple):
            words += _words(argument.elts)
        elif isinstance(argument, ast.BinOp) and isinstance(each, ast.Starred):
            words += _words([ast.Starred(argument.left), ast.Starred(argument.right)])
        elif isinstance(argument, ast.IfExp):
            # The condition usually picks out a special case.
            usual = _words([argument.orelse])
            words += usual if any(usual) else _words([argument.body])
        elif isinstance(argument, ast.Call) and ast.unparse(argument.func).endswith("dependency_groups"):
            words += (f"--group={name}" for each in argument.args[1:] for name in _texts(each))
        elif isinstance(argument, ast.Constant) or words[-1:] in (["-r"], ["-c"]):
            words.append("/".join(_texts(argument)))
        else:
            words.append("")
    return words


def _texts(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Constant):
        return [node.value] if isinstance(node.value, str) else []
    return [text for child in ast.iter_child_nodes(node) for text in _texts(child)]
