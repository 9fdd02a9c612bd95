"""Text that a change stops filling in, such as an f-string that has lost its f."""

import ast
import asyncio
import builtins
import re
from collections import Counter
from collections.abc import Iterator

from patchgate_contracts.report import Finding
from patchgate_runner.context import ReviewContext
from patchgate_runner.core.failures import digest
from patchgate_runner.core.stage import StageResult
from patchgate_runner.core.wording import excerpt
from patchgate_runner.ecosystems.python.imports import parsed

_MOST_FILES = 200
_FIELD = re.compile(r"\{([^\W\d][^{}!:\n]{0,200})[}!:]")


async def run(context: ReviewContext) -> StageResult:
    files = [file for file in context.code if file.path.endswith(".py") and _FIELD.search(file.patch)]
    old = await context.texts(context.change.merge_base, [file.paths[0] for file in files[:_MOST_FILES]])
    new = await context.texts(context.change.head, [file.path for file in files[:_MOST_FILES]])
    findings = []
    for file in files:
        before, after = [
            await asyncio.to_thread(parsed, t) for t in (old.get(file.paths[0]), new.get(file.path))
        ]
        for text, field in unfilled(before, after) if before and after else ():
            if not file.added_lines.isdisjoint(range(text.lineno, (text.end_lineno or 0) + 1)):
                findings.append(_finding(file.path, text.lineno, field))
    return StageResult(findings=findings)


def unfilled(before: ast.Module, after: ast.Module) -> Iterator[tuple[ast.Constant, str]]:
    """Plain strings with fields, which are worded as one that used to be filled in and now is not."""
    lost = Counter(_filled_in(before)) - Counter(_filled_in(after))
    if not lost:
        return
    known = _names(after) | set(vars(builtins))
    for function in (
        node for node in ast.walk(after) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ):
        nodes = list(ast.walk(function))
        if any(getattr(node, "attr", "").startswith(("format", "replace")) for node in nodes):
            continue
        excused = {each for node in nodes for each in _not_for_show(node)}
        for node in (each for each in nodes if isinstance(each, ast.Constant) and each not in excused):
            if isinstance(node.value, str) and _wording(node.value) in lost:
                fields = _FIELD.findall(node.value)
                if fields and {re.split(r"\W", field)[0] for field in fields} <= known:
                    yield node, fields[0]


def _names(tree: ast.Module) -> set[str]:
    nodes = ast.walk(tree)
    return {getattr(n, "arg", None) or getattr(n, "id", None) or getattr(n, "name", "") for n in nodes}


def _not_for_show(node: ast.AST) -> list[ast.expr]:
    """A docstring, and a text that a library may fill in from the keywords beside it."""
    if isinstance(node, ast.Call) and node.keywords:
        texts = (each for each in node.args if isinstance(each, ast.Constant))
        return [
            text for text in texts if any(f"{{{each.arg or ''}" in str(text.value) for each in node.keywords)
        ]
    return [node.value] if isinstance(node, ast.Expr) else []


def _filled_in(tree: ast.Module) -> Iterator[tuple[str, ...]]:
    for node in ast.walk(tree):
        match node:
            case ast.JoinedStr(parts):
                yield _wording("".join(str(p.value) if isinstance(p, ast.Constant) else "{}" for p in parts))
            case ast.Attribute(ast.Constant(str(text)), "format") | ast.BinOp(
                ast.Constant(str(text)), ast.Mod()
            ):
                yield _wording(text)


def _wording(template: str) -> tuple[str, ...]:
    return tuple(re.split(r"\{[^{}]*}|%(?:\(\w+\))?[\d.]*[a-z]", template))


def _finding(path: str, line: int, field: str) -> Finding:
    title = f"`{{{excerpt(field, 80)}}}` is no longer filled in"
    return Finding(
        id=digest("static", path, title),
        severity="medium",
        title=title,
        detail="The merge base put a value into this text, which now shows the braces. Make it an f-string.",
        path=path,
        line=line,
        source="static_errors",
        proof="unproven",
    )
