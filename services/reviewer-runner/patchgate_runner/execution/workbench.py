"""Hands out the workspaces of one review: a sandbox, a commit checked out in it, and setup's result."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial
from pathlib import Path

from patchgate_runner.execution.checkout import check_out, object_folders
from patchgate_runner.execution.setup.cache import Shelf
from patchgate_runner.execution.setup.preparation import Preparation
from patchgate_runner.git.repository import GitRepository
from patchgate_runner.sandbox.launch import Connect, Plan, Sandbox
from patchgate_runner.sandbox.protocol import Grants, Log
from patchgate_runner.sandbox.workspace import SupervisedWorkspace, empty_workspace


class Workbench:
    def __init__(
        self, sandbox: Sandbox, repository: GitRepository, image: str | None, merge_base: str
    ) -> None:
        self._sandbox, self._repository, self._image, self._merge_base = (
            sandbox,
            repository,
            image,
            merge_base,
        )
        self.at_base: Preparation | None = None
        self.elsewhere: Preparation | None = None

    def preparation(self, commit: str) -> Preparation | None:
        return self.at_base if commit == self._merge_base else self.elsewhere

    async def environment(self, commit: str) -> str:
        """Changes whenever what a workspace has beside the commit does. Raises SetupFailed."""
        sandbox, preparation = self._sandbox, self.preparation(commit)
        built = await preparation.prepare(commit) if preparation else None
        return repr(
            (sandbox.name, await sandbox.system(self._image), sandbox.toolchains, sandbox.settings, built)
        )

    @asynccontextmanager
    async def open(
        self, commit: str, *, prepared: bool = True, grants: Grants | None = None
    ) -> AsyncIterator[SupervisedWorkspace]:
        """With `prepared`, the repository's setup has been applied, or SetupFailed is raised."""
        commit = await self._repository.commit_id(commit)
        grants = grants or Grants()
        preparation = self.preparation(commit) if prepared else None
        if preparation:
            await preparation.prepare(commit)
        bridges = {port: partial(asyncio.open_unix_connection, path) for port, path in grants.bridges.items()}
        async with self.check_out(commit, bridges, grants.mounts) as workspace:
            if preparation:
                await preparation.apply(commit, workspace)
            yield workspace

    @asynccontextmanager
    async def check_out(
        self, commit: str, bridges: Mapping[int, Connect], mounts: Mapping[str, Path] | None = None
    ) -> AsyncIterator[SupervisedWorkspace]:
        git_dir = self._repository.git_dir
        plan = Plan(self._image, object_folders(git_dir), mounts or {}, bridges)
        async with empty_workspace(self._sandbox, plan) as workspace:
            await check_out(workspace, git_dir, commit)
            yield workspace


@asynccontextmanager
async def open_workbench(
    sandbox: Sandbox,
    *,
    git_dir: Path,
    merge_base: str,
    image: str | None,
    setup: Sequence[str],
    setup_at_base: Sequence[str] | None = None,
    cache_dir: Path,
    scope: str,
    log: Log,
) -> AsyncIterator[Workbench]:
    """`cache_dir` belongs to one repository, and `scope` names the pull request."""
    repository = GitRepository(git_dir)
    merge_base = await repository.commit_id(merge_base)
    workbench = Workbench(sandbox, repository, image, merge_base)
    at_base = setup if setup_at_base is None else setup_at_base
    with ExitStack() as stack:

        async def prepared_by(commands: Sequence[str]) -> Preparation | None:
            if not commands:
                return None
            recipe = (sandbox.name, await sandbox.system(image), sandbox.toolchains, tuple(commands))
            preparation = Preparation(
                commands,
                history=repository,
                merge_base=merge_base,
                suits_base=commands == at_base,
                shared=Shelf(cache_dir, recipe),
                own=Shelf(cache_dir, recipe, scope),
                check_out=workbench.check_out,
                settings=sandbox.settings,
                log=log,
            )
            return stack.enter_context(closing(preparation))

        workbench.at_base = await prepared_by(at_base)
        workbench.elsewhere = workbench.at_base if setup == at_base else await prepared_by(setup)
        yield workbench
