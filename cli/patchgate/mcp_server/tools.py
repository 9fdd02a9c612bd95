"""What a coding agent can ask for. It reads each tool's docstring."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from pydantic import Field

from patchgate.mcp_server.calls import Calls
from patchgate.output import terminal
from patchgate.review.repository import Repository
from patchgate.review.reviewing import review_local
from patchgate_contracts.policy import Policy
from patchgate_contracts.report import Report
from patchgate_runner.context import ReviewContext
from patchgate_runner.core.change import repository_path
from patchgate_runner.llm.answers import Claim, ProposedReproduction, Text
from patchgate_runner.llm.briefing import prompt_file
from patchgate_runner.pipeline import Stage, in_place_of_stages
from patchgate_runner.sandbox.protocol import Log
from patchgate_runner.stages.model_review.places import Places
from patchgate_runtime.errors import SetupError

AT_ONCE = 4

Base = Annotated[Text | None, Field(description="The branch or commit to compare with, if not the default")]
Worktree = Annotated[Text | None, Field(description="The git worktree that you moved to, if you did")]
File = Annotated[Text, Field(description="The file in question, from the repository's root")]


class Tools:
    def __init__(self, folder: Path, timeout_s: float, url: str | None) -> None:
        self._folder, self._url = folder, url
        # The agent is the model here, so no key is looked for and no review approves.
        self._policy = Policy(reviewer_provider="checks", run_timeout_s=timeout_s)
        self.calls, self._room = Calls(), asyncio.Semaphore(AT_ONCE)

    async def review(self, base: Base = None, worktree: Worktree = None) -> str:
        """Review the working tree, uncommitted work included. Runs the tests in a sandbox, before and after
        the change, and audits edits to them. Returns that evidence, and instructions for your own review."""

        async def work(repository: Repository, log: Log) -> str:
            report = await self._run(repository, base, log)
            ours = files(__package__).joinpath("instructions.md").read_text()
            # Rulings belong to the rounds of a pull request.
            shared = prompt_file("review").partition("\n## Rulings")[0]
            evidence = f"# Evidence, from {repository.root}\n\n{terminal.as_text(report)}"
            return "\n".join([evidence, shared, ours.format(merge_base=report.merge_base[:12])])

        return await self._answer(("review",), base, worktree, work)

    async def prove(
        self,
        title: Annotated[Text, Field(description="What breaks")],
        path: File,
        line: Annotated[int, Field(description="The last line that holds the cause")],
        reproduction: ProposedReproduction,
        start_line: Annotated[int | None, Field(description="The first line, if several are meant")] = None,
        suggestion: Annotated[Text | None, Field(description="Replaces those lines, to be verified")] = None,
        base: Base = None,
        worktree: Worktree = None,
    ) -> str:
        """Test your claim that the change has a defect. Its reproduction is replayed in clean sandboxes, with
        the change and without it. The answer starts with Reproduced, Disproved, Not new or Unproven."""
        claim = Claim(
            path=path,
            line=line,
            start_line=start_line,
            title=title,
            detail="",
            severity="high",
            reproduction=reproduction,
            suggestion=suggestion,
        )
        work = partial(self._in_place_of_stages, partial(_proven, claim), base)
        return await self._answer(("prove", claim.model_dump_json()), base, worktree, work)

    async def compare(
        self, script: ProposedReproduction, path: File = ".", base: Base = None, worktree: Worktree = None
    ) -> str:
        """Run one script in clean sandboxes, without the change and with it, and show what each prints."""

        async def compared(context: ReviewContext) -> str:
            return await context.prover.compare(script.as_reproduction(), repository_path(path))

        work = partial(self._in_place_of_stages, compared, base)
        return await self._answer(("compare", script.model_dump_json(), path), base, worktree, work)

    async def wait(
        self,
        pull_request: Annotated[
            Text | None, Field(description="7, owner/name#7 or its URL, if not this branch's")
        ] = None,
        worktree: Worktree = None,
    ) -> str:
        """After a push, wait for the verdict that the team's patchgate server posts on the pull request.
        This is the one tool that needs such a server."""
        from patchgate.api.waiting import verdict_for

        folder = await self._worktree(worktree) if worktree else self._folder

        async def work(log: Log) -> str:
            return terminal.as_text(await verdict_for(pull_request, url=self._url, folder=folder, tell=log))

        head = await (await Repository.at(folder)).commit("HEAD")
        return await self.calls.answer(("wait", pull_request, folder), head, work)

    async def _answer(
        self,
        request: Hashable,
        base: str | None,
        worktree: str | None,
        work: Callable[[Repository, Log], Awaitable[str]],
    ) -> str:
        repository = await Repository.at(await self._worktree(worktree) if worktree else self._folder)

        async def start(log: Log) -> str:
            async with self._room:
                return await work(repository, log)

        return await self.calls.answer((request, base, repository), await repository.state(), start)

    async def _worktree(self, typed: str) -> Path:
        """The user gave the agent this repository, and no other."""
        folder = self._folder / typed
        if (await Repository.at(folder)).common_dir != (await Repository.at(self._folder)).common_dir:
            raise SetupError(f"{folder} is not a worktree of {self._folder}. Start the agent there.")
        return folder

    async def _run(
        self, repository: Repository, base: str | None, log: Log, stages: dict[str, Stage] | None = None
    ) -> Report:
        folder = repository.root or repository.git_dir
        return await review_local(folder, base=base, head=None, policy=self._policy, log=log, stages=stages)

    async def _in_place_of_stages(
        self,
        ask: Callable[[ReviewContext], Awaitable[str]],
        base: str | None,
        repository: Repository,
        log: Log,
    ) -> str:
        async def of_a_change(context: ReviewContext) -> str:
            if not context.change.files:
                raise SetupError("Nothing has changed since the merge base. Name an earlier `base`.")
            return await ask(context)

        return await in_place_of_stages("replay", of_a_change, partial(self._run, repository, base, log))


async def _proven(claim: Claim, context: ReviewContext) -> str:
    async with Places(context) as places:
        finding = await places.finding_from(claim)
    if finding is None:
        raise SetupError(f"{claim.path}:{claim.line} does not exist. Name a line of the working tree.")
    assert finding.reproduction
    proof = await context.prover.prove(finding.reproduction, finding.path)
    outcome = {"reproduced": "Reproduced", "passes": "Disproved", "old": "Not new"}.get(
        proof.result, "Unproven"
    )
    place = f"{finding.path}:{finding.line}" if finding.line else finding.path
    answer = f"{outcome}: {finding.title} ({place})\n{proof}".rstrip()
    if proof.result != "reproduced" or finding.suggestion is None:
        return answer
    if objection := await context.prover.objection_to_suggestion(finding):
        return f"{answer}\n\nThe suggestion is not verified: {objection}."
    return f"{answer}\n\nThe suggestion is verified: with it the reproduction passes, and no check breaks."
