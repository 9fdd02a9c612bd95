"""Text that a change stops filling in, such as an f-string that has lost its f."""

import ast
import asyncio
import re
from collections.abc import Iterator
from string import Formatter

from patchgate_contracts.report import Finding
from patchgate_runner.context import ReviewContext
from patchgate_runner.core.failures import digest
from patchgate_runner.core.stage import StageResult
from patchgate_runner.core.wording import excerpt
from patchgate_runner.ecosystems.python.imports import parsed

_MOST_FILES = 200
_FIELD = re.compile(r"\{[^\W\d][\w.]*[}!:\[]")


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
    """Plain strings whose fields are all local variables, and whose wording used to be filled in."""
    filled = {words for template in _templates(before) for words in _wording(template)}
    for function in (n for n in ast.walk(after) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)):
        nodes = list(ast.walk(function))
        if any(getattr(node, "attr", "").startswith("format") for node in nodes):
            continue
        local = {node.arg for node in nodes if isinstance(node, ast.arg)}
        local |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        # A library may fill it in from the arguments beside it.
        handed_on = {each for node in nodes if isinstance(node, ast.Call) for each in _with_values(node)}
        unused = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in (each for each in nodes if isinstance(each, ast.Constant)):
            if node in handed_on or node in unused:
                continue
            fields = _fields(node.value) if isinstance(node.value, str) else []
            is_local = fields and all(re.split(r"[.\[]", field)[0] in local for field in fields)
            if is_local and not filled.isdisjoint(_wording(str(node.value))):
                yield node, fields[0]


def _with_values(call: ast.Call) -> list[ast.expr]:
    given = [*call.args, *(each.value for each in call.keywords)]
    return given if len(given) > 1 else []


def _templates(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        parts: list[ast.expr] = []
        if isinstance(node, ast.JoinedStr):
            parts = node.values
        elif isinstance(node, ast.Attribute) and node.attr == "format":
            parts = [node.value]
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
            parts = [node.left]
        yield from (
            each.value for each in parts if isinstance(each, ast.Constant) and isinstance(each.value, str)
        )


def _wording(template: str) -> list[str]:
    return [words for words in re.split(r"\{[^}]*}|%(?:\(\w+\))?[a-z]", template) if len(words) > 3]


def _fields(text: str) -> list[str]:
    try:
        return [field for _, field, _, _ in Formatter().parse(text) if field is not None]
    except ValueError:
        return []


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
