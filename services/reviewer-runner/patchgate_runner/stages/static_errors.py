"""Errors that a change causes in Python which no test runs: undefined names, and imports of what is gone."""

import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ruff import find_ruff_bin  # type: ignore[import-untyped]

from patchgate_contracts.report import Finding, Reproduction
from patchgate_runner.context import ReviewContext
from patchgate_runner.core.change import FileChange
from patchgate_runner.core.failures import digest
from patchgate_runner.core.lint import new_results
from patchgate_runner.core.results import LintResult
from patchgate_runner.core.stage import StageResult
from patchgate_runner.ecosystems.python.imports import broken_imports, lost_names, parsed
from patchgate_runner.formats import Unreadable, sarif
from patchgate_runner.git.repository import GitFailed
from patchgate_runner.sandbox.protocol import Grants

_RUFF = "/opt/patchgate/ruff"
_RULES = "F821,F823"
# The repository's own settings apply, since they may declare builtins.
_CHECK = (
    _RUFF,
    "check",
    "--no-cache",
    "--no-fix",
    "-q",
    f"--select={_RULES}",
    "--output-format=sarif",
    "-o",
    "/tmp/out",
)
_MOST_FILES, _MOST_FINDINGS, _PATIENCE_S = 500, 20, 60


async def run(context: ReviewContext, so_far: StageResult) -> StageResult:
    files = [file for file in context.change.files if file.path.endswith(".py") and not file.left_out]
    # A test's own errors show when it runs, and its data may be wrong on purpose.
    files = [file for file in files if not context.is_test(file.path)][:_MOST_FILES]
    findings = (
        [*await _undefined_names(context, files), *await _lost_imports(context, files)] if files else []
    )
    reported = {(finding.path, finding.line) for finding in so_far.findings}
    new = [finding for finding in findings if (finding.path, finding.line) not in reported]
    return StageResult(findings=new[:_MOST_FINDINGS], fixed=context.earlier_from("static_errors"))


async def _undefined_names(context: ReviewContext, files: Sequence[FileChange]) -> list[Finding]:
    change = context.change
    after = await _ruff(context, change.head, [file.path for file in files if file.status != "deleted"])
    paths = {result.place[0] for result in after if result.place}
    old = [file.paths[0] for file in files if file.path in paths and file.status != "added"]
    before = await _ruff(context, change.merge_base, old)
    # One more use of a name that was undefined already is as likely to be right as the others.
    known = {(result.rule, result.text) for result in before}
    once = {
        (result.place[0], result.text): _finding(result.text, *result.place, f"ruff check --select {_RULES}")
        for result in reversed(new_results(before, after, change).values())
        if result.place and result.rule in _RULES and (result.rule, result.text) not in known
    }
    return list(once.values())


async def _ruff(context: ReviewContext, commit: str, paths: Sequence[str]) -> list[LintResult]:
    # Our own ruff runs in the sandbox only if it is Linux's.
    if not paths or sys.platform != "linux":
        return []
    grants = Grants(mounts={_RUFF: Path(find_ruff_bin())})
    async with context.workbench.open(commit, prepared=False, grants=grants) as workspace:
        for settings in ((), ("--isolated",)):
            await workspace.run([*_CHECK, *settings, "--", *paths], timeout_s=_PATIENCE_S)
            with suppress(Unreadable):
                return sarif.read(await workspace.read("/tmp/out", limit=2**24) or b"").lint or []
    return []


async def _lost_imports(context: ReviewContext, files: Sequence[FileChange]) -> list[Finding]:
    change = context.change
    edited = [file.path for file in files if file.status == "modified" and "\n-" in file.patch]
    old, new = [await context.texts(commit, edited) for commit in (change.merge_base, change.head)]
    trees = {path: (parsed(old.get(path)), parsed(new.get(path))) for path in edited}
    lost = {path: lost_names(before, after) for path, (before, after) in trees.items() if before and after}
    names = "\n".join(sorted({name for some in lost.values() for name in some})).encode()
    listing = b""
    with suppress(GitFailed):  # Nothing has any of them.
        search = ("grep", "-lIzwF", "-f", "-", change.head, "--", "*.py")
        listing = await context.repository.git(*search, stdin=names) if names else b""
    users = [name.partition(":")[2] for name in os.fsdecode(listing).split("\0")[:-1]][:_MOST_FILES]
    paths = await context.repository.tree(change.head)
    return [
        _finding(f"`{name}` is imported from {module}, which no longer has it", path, line, None)
        for path, text in (await context.texts(change.head, users)).items()
        if not context.is_test(path) and (tree := parsed(text))
        for line, name, module in broken_imports(path, tree, lost, paths)
    ]


def _finding(title: str, path: str, line: int | None, command: str | None) -> Finding:
    return Finding(
        id=digest("static", path, title),
        severity="medium",
        title=title,
        detail="This change causes it, and it fails as soon as that line runs.",
        path=path,
        line=line,
        source="static_errors",
        proof="unproven",
        reproduction=Reproduction(command=f"{command} {shlex.quote(path)}") if command else None,
    )
