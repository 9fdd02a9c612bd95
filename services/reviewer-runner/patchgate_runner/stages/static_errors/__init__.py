"""What a change breaks in code that no test has to run: names, imports, calls, and a public interface."""

import asyncio
import platform
import re

from patchgate_contracts.report import Finding
from patchgate_runner.context import ReviewContext
from patchgate_runner.core.contents import language_of
from patchgate_runner.core.stage import StageResult
from patchgate_runner.core.wording import listed
from patchgate_runner.ecosystems.python.imports import parsed
from patchgate_runner.execution.tasks import together
from patchgate_runner.stages.static_errors import dependencies, interface, names, placeholders

_MOST_FINDINGS, _MOST_FILES = 20, 200


async def run(context: ReviewContext) -> StageResult:
    result = StageResult()
    for each in await together(
        [part.run(context) for part in (names, placeholders, dependencies, interface)]
    ):
        result |= each
    so_far = await context.found_by("checks", "audit", "secrets", "cheats")
    new = {each.id: each for each in reversed(result.findings) if not _is_reported(each, so_far)}
    result.findings = list(new.values())[::-1][:_MOST_FINDINGS]
    # If the checker failed, what it found before cannot be rechecked.
    result.fixed = [] if result.notes else context.earlier_from("static_errors")
    if unread := await _unreadable(context):
        result.notes.append(
            f"patchgate's Python {platform.python_version()} cannot read {listed(unread)}, so static errors, "
            "varied tests and hollow tests may miss faults there. If the syntax is newer, run patchgate on a "
            "newer Python. Very large or deeply nested files are never read."
        )
    if others := sorted({language_of(file.path) or "" for file in context.code} - {"Python"}):
        result.notes.append(
            f"Names, calls and public interfaces are checked in Python, not {listed(others)}."
        )
    return result


async def _unreadable(context: ReviewContext) -> list[str]:
    paths = [file.path for file in context.code if file.path.endswith(".py")]
    texts = await context.texts(context.change.head, paths[:_MOST_FILES])
    return await asyncio.to_thread(lambda: [path for path, text in texts.items() if not parsed(text)])


def _is_reported(finding: Finding, so_far: StageResult) -> bool:
    """True if a check has a finding at that line, or a test's traceback goes through it."""
    frame = re.compile(rf'{re.escape(finding.path or "")}(?:", line |:){finding.line}\b')
    return any(
        (each.path, each.line) == (finding.path, finding.line) or frame.search(each.evidence)
        for each in so_far.findings
    )
