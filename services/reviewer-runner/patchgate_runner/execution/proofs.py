"""Replays reproductions, each time in a clean checkout that the agent has never touched."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Literal

from patchgate_contracts.report import Finding, Reproduction
from patchgate_runner.context import Checks, ReviewContext
from patchgate_runner.sandbox.protocol import CANNOT_START, Grants, Outcome, SetupFailed, Workspace
from patchgate_runner.stages.model_review.places import MAX_FILE, repository_path
from patchgate_runtime.telemetry import span

REPLAY_S = 120
MAX_REPRODUCTION = 30_000
_TELLING = re.compile(r"error|assert|fail|panic|exception|expect", re.IGNORECASE)
_VARYING = re.compile(r"/tmp/\S+|0x[0-9a-f]+|\d[\d.]*", re.IGNORECASE)


@dataclass(frozen=True)
class Replay:
    outcome: Outcome
    # False where the repository's setup failed, so that a failure may only be a missing dependency.
    prepared: bool

    @property
    def passed(self) -> bool:
        return self.outcome.exit_code == 0 and not self.outcome.cap


@dataclass(frozen=True)
class Proof:
    result: Literal["reproduced", "passes", "old", "inconclusive"]
    meaning: str
    evidence: str = ""


@asynccontextmanager
async def open_checkout(
    context: ReviewContext, commit: str, grants: Grants | None = None
) -> AsyncIterator[tuple[Workspace, bool]]:
    """With the repository's setup if that works, and whether it did. Code can be read either way."""
    async with AsyncExitStack() as stack:
        try:
            opened = await stack.enter_async_context(context.workbench.open(commit, grants=grants)), True
        except SetupFailed:
            bare = context.workbench.open(commit, prepared=False, grants=grants)
            opened = await stack.enter_async_context(bare), False
        yield opened


def transcript(outcome: Outcome) -> str:
    ending = (
        f"[Stopped at the cap on {outcome.cap}.]" if outcome.cap else f"[Exit status {outcome.exit_code}.]"
    )
    return f"{outcome.output.rstrip()}\n{ending}".lstrip("\n")


def fail_alike(one: str, other: str) -> bool:
    """Compares what two transcripts say went wrong, without the numbers that differ from run to run."""

    def gist(text: str) -> set[str]:
        lines = [line.strip() for line in _VARYING.sub("0", text).splitlines()]
        return set(filter(_TELLING.search, lines)) or set(lines)

    return gist(one) == gist(other)


async def replay(context: ReviewContext, reproduction: Reproduction, commit: str) -> Replay:
    with span("replay"):
        async with open_checkout(context, commit) as (workspace, prepared):
            return Replay(await _run(workspace, reproduction, {}), prepared)


async def prove(context: ReviewContext, reproduction: Reproduction, path: str | None) -> Proof:
    """`path` is the file that is said to hold the defect."""
    if flaw := _flaw(context, reproduction):
        return Proof("inconclusive", f"The reproduction was not run: {flaw}.")
    head = await replay(context, reproduction, context.change.head)
    at_head = transcript(head.outcome)
    if head.passed:
        return Proof("passes", "The reproduction passes at the head.", at_head)
    if head.outcome.exit_code in CANNOT_START:
        return Proof("inconclusive", "The reproduction could not start.", at_head)
    base = await replay(context, reproduction, context.change.merge_base)
    at_base = transcript(base.outcome)
    if not base.passed:
        if not (head.prepared and base.prepared):
            return Proof("inconclusive", "The reproduction shows nothing, because setup failed.", at_head)
        if fail_alike(at_head, at_base):
            return Proof("old", "The reproduction fails in the same way at the merge base.", at_head)
        if not any(file.path == path and file.added_lines for file in context.change.files):
            return Proof(
                "inconclusive", "The reproduction also fails at the merge base, differently.", at_head
            )
    if (await replay(context, reproduction, context.change.head)).passed:
        return Proof("inconclusive", "The reproduction fails only some of the time.", at_head)
    if base.passed:
        return Proof(
            "reproduced", "The reproduction fails at the head and passes at the merge base.", at_head
        )
    meaning = f"The reproduction fails in code that is new. At the merge base it ends:\n{at_base[-500:]}"
    return Proof("reproduced", meaning, at_head)


async def objection_to_suggestion(context: ReviewContext, finding: Finding, checks: Checks) -> str | None:
    """None if applying it makes the reproduction pass and breaks no check."""
    assert finding.path and finding.line and finding.reproduction and finding.suggestion is not None
    with span("verify suggestion"):
        async with open_checkout(context, context.change.head) as (workspace, _):
            content = await workspace.read(finding.path, limit=MAX_FILE)
            if content is None or len(content) == MAX_FILE:
                return "its file could not be read"
            first = finding.start_line or finding.line
            edit = {finding.path: with_lines_replaced(content, first, finding.line, finding.suggestion)}
            if not Replay(await _run(workspace, finding.reproduction, edit), True).passed:
                return "the reproduction still fails with it"
        broken = await checks.broken_by(edit)
    return f"it breaks {', '.join(broken)}" if broken else None


def with_lines_replaced(content: bytes, first: int, last: int, replacement: str) -> bytes:
    """As GitHub applies a suggestion: the file keeps its line ends, and an empty one deletes the lines."""
    lines = content.split(b"\n")
    ending = b"\r" if lines[last - 1].endswith(b"\r") else b""
    new = replacement.encode().removesuffix(b"\n").split(b"\n") if replacement else []
    lines[first - 1 : last] = [line.removesuffix(b"\r") + ending for line in new]
    return b"\n".join(lines)


async def _run(workspace: Workspace, reproduction: Reproduction, edits: Mapping[str, bytes]) -> Outcome:
    files = {path: text.encode() for path, text in reproduction.files.items()} | dict(edits)
    try:
        if files:
            await workspace.write(files)
    except OSError as error:
        return Outcome(CANNOT_START[0], f"Its files could not be written: {error}", 0)
    return await workspace.run(reproduction.command, timeout_s=REPLAY_S, keep_bytes=4000)


def _flaw(context: ReviewContext, reproduction: Reproduction) -> str | None:
    if not reproduction.command.strip():
        return "it has no command"
    if len(reproduction.model_dump_json()) > MAX_REPRODUCTION:
        return f"it is longer than {MAX_REPRODUCTION:,} characters"
    paths = {repository_path(path) for path in reproduction.files}
    if None in paths:
        return "one of its files is outside the checkout"
    if any(file.path in paths for file in context.change.files):
        return "it replaces a file that the pull request changes"
    return None
