"""What the built-in agent can do. The model reads each tool's docstring."""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from typing import Literal

from pydantic_ai import RunContext

from patchgate_runner.context import ReviewContext
from patchgate_runner.core.change import repository_path
from patchgate_runner.core.proof import flaw
from patchgate_runner.core.wording import excerpt, plain
from patchgate_runner.llm.answers import ProposedReproduction, Text
from patchgate_runner.llm.checkout import in_the_tests_environment, open_checkout, transcript
from patchgate_runner.llm.parts import numbered_diff
from patchgate_runner.sandbox.protocol import Workspace
from patchgate_runtime.telemetry import span

MAX_OUTPUT = 24_000
PAGE_LINES, _LONGEST_LINE, _LARGEST_FILE = 400, 500, 8 * 2**20
COMMAND_S = 300
_GIT = ("git", "--no-pager", "-c", "core.quotePath=false")


class ToolContext(AsyncExitStack):
    """One conversation's checkout. Many reviews need none, so it is opened at the first command."""

    def __init__(self, context: ReviewContext, until: float) -> None:
        super().__init__()
        self.context, self.until = context, until
        self._workspace: Workspace | None = None

    async def run(self, tool: str, about: str, command: str | Sequence[str]) -> str:
        self.context.log(f"model: {tool} {about[:300]}")
        if sum(map(len, command)) > 100_000:
            return "That is too long for a command line."
        with span("tool", tool=tool):
            workspace = await self._opened()
            seconds = max(1, min(COMMAND_S, self.until - time.monotonic()))
            outcome = await workspace.run(command, timeout_s=seconds, keep_bytes=MAX_OUTPUT)
        return transcript(outcome)

    async def read(self, path: str, commit: str) -> bytes | None:
        """Until a command has run, a committed file is as git has it, and needs no sandbox."""
        repository, is_head = self.context.repository, commit == self.context.change.head
        tree = await repository.tree(commit)
        if is_head and (self._workspace or not (path in tree and tree[path].is_file)):
            content = await (await self._opened()).read(path, limit=_LARGEST_FILE + 1)
            return None if len(content or b"") > _LARGEST_FILE else content
        sizes = await repository.sizes(tree, [path] if path in tree and tree[path].mode != "160000" else [])
        return (await repository.read(tree, (each for each in sizes if sizes[each] <= _LARGEST_FILE))).get(
            path
        )

    async def _opened(self) -> Workspace:
        self._workspace = self._workspace or await self.enter_async_context(open_checkout(self.context))
        return self._workspace


async def read_file(
    call: RunContext[ToolContext], path: Text, start_line: int = 1, version: Literal["head", "base"] = "head"
) -> str:
    """Read 400 numbered lines of a file, as it is in your checkout or as it was at the merge base."""
    tools, path, first = call.deps, repository_path(path) or path, max(start_line, 1)
    change = tools.context.change
    tools.context.log(f"model: read_file {path[:300]}")
    with span("tool", tool="read_file"):
        content = await tools.read(path, change.head if version == "head" else change.merge_base)
    if content is None:
        return f"There is no such file, or it is over {_LARGEST_FILE >> 20} MiB."
    lines, end = content.decode(errors="replace").removesuffix("\n").split("\n"), first + PAGE_LINES
    page = [f"{at}\t{line[:_LONGEST_LINE]}" for at, line in enumerate(lines[first - 1 : end - 1], first)]
    page += [f"[There is more: go on from line {end}.]"] * (len(lines) >= end)
    return excerpt(plain("\n".join(page)), MAX_OUTPUT) or "[The file ends before that line.]"


async def search(call: RunContext[ToolContext], pattern: Text, path: Text = ".") -> str:
    """Find lines that match an extended regular expression, in the tracked files under a path or a glob."""
    command = (*_GIT, "grep", "-nIE", "-e", pattern, "--", path or ".")
    return await call.deps.run("search", pattern, command)


async def diff(call: RunContext[ToolContext], path: Text, page: int = 1) -> str:
    """Show the pull request's change to one file, such as one that is listed but is not in your part."""
    context, wanted = call.deps.context, repository_path(path)
    context.log(f"model: diff {path[:300]}")
    file = next((file for file in context.change.files if wanted in file.paths), None)
    if file is None:
        return "The pull request does not change that file."
    text, end = "\n".join(numbered_diff(file, context.fresh_lines)), max(page, 1) * MAX_OUTPUT
    return text[end - MAX_OUTPUT : end] + ("\n[There is another page.]" if len(text) > end else "")


async def history(call: RunContext[ToolContext], path: Text, start_line: int = 0, end_line: int = 0) -> str:
    """List the last commits that touched a file. With a range of lines, show how those lines came to be."""
    path = repository_path(path) or path
    which = ("-15", "--follow", "--", path)
    lines = ("-5", "-L", f"{start_line},{max(start_line, end_line)}:{path}")
    log = (*_GIT, "log", "--date=short", "--format=%h %ad %s%n%b")
    return await call.deps.run("history", path, (*log, *(lines if start_line > 0 else which)))


async def run(call: RunContext[ToolContext], command: Text) -> str:
    """Run a shell command at the root of your checkout. Files last between commands; processes do not."""
    return await call.deps.run(
        "run", command, in_the_tests_environment(call.deps.context, ["/bin/sh", "-c", command])
    )


async def try_reproduction(
    call: RunContext[ToolContext], reproduction: ProposedReproduction, path: Text
) -> str:
    """Replay a reproduction of a defect in the file at `path`, just as it will be once you have answered."""
    context = call.deps.context
    context.log(f"model: try_reproduction {reproduction.command[:300]}")
    with span("tool", tool="try_reproduction"):
        shown = await context.prover.prove(reproduction.as_reproduction(), repository_path(path))
    return str(shown)


async def try_suggestion(
    call: RunContext[ToolContext],
    reproduction: ProposedReproduction,
    path: Text,
    start_line: int,
    line: int,
    suggestion: Text,
) -> str:
    """Put a suggestion in place of those lines, and see whether the reproduction and the checks pass."""
    context, wanted = call.deps.context, repository_path(path)
    context.log(f"model: try_suggestion {path[:300]}:{line}")
    problem = flaw(reproduction.as_reproduction(), context.change)
    if problem or not (wanted and 1 <= start_line <= line):
        return f"It was not tried: {problem or 'there are no such lines'}."
    with span("tool", tool="try_suggestion"):
        objection = await context.prover.objection_to(
            suggestion, wanted, start_line, line, reproduction.as_reproduction()
        )
    return (
        f"It would be withheld: {objection}."
        if objection
        else "The reproduction passes, and no check breaks."
    )


async def compare(call: RunContext[ToolContext], script: ProposedReproduction, path: Text) -> str:
    """Run one script in clean checkouts of both commits, to see how the file at `path` differs."""
    context = call.deps.context
    context.log(f"model: compare {script.command[:300]}")
    with span("tool", tool="compare"):
        return await context.prover.compare(script.as_reproduction(), repository_path(path))


TOOLS: tuple[Callable[..., Awaitable[str]], ...] = (
    read_file,
    search,
    diff,
    history,
    run,
    compare,
    try_reproduction,
    try_suggestion,
)
