"""Hands out the workspaces of one review: a sandbox, a commit checked out in it, and setup's result."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from patchgate_runner.execution.checkout import check_out, object_folders
from patchgate_runner.execution.setup.cache import Shelf
from patchgate_runner.execution.setup.preparation import Preparation
from patchgate_runner.git.repository import GitRepository
from patchgate_runner.sandbox.launch import Connect, Plan, Sandbox
from patchgate_runner.sandbox.protocol import Grants, Log, Workbench, Workspace
from patchgate_runner.sandbox.workspace import SupervisedWorkspace, empty_workspace


@dataclass(frozen=True)
class _Workbench:
    sandbox: Sandbox
    history: GitRepository
    image: str | None
    preparation: Preparation | None = None

    @asynccontextmanager
    async def open(
        self, commit: str, *, prepared: bool = True, grants: Grants | None = None
    ) -> AsyncIterator[Workspace]:
        commit = await self.history.commit_id(commit)
        grants = grants or Grants()
        preparation = self.preparation if prepared else None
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
        plan = Plan(self.image, object_folders(self.history.git_dir), mounts or {}, bridges)
        async with empty_workspace(self.sandbox, plan) as workspace:
            await check_out(workspace, self.history.git_dir, commit)
            yield workspace


@asynccontextmanager
async def open_workbench(
    sandbox: Sandbox,
    *,
    git_dir: Path,
    merge_base: str,
    image: str | None,
    setup: Sequence[str],
    cache_dir: Path,
    scope: str,
    log: Log,
) -> AsyncIterator[Workbench]:
    """`cache_dir` belongs to one repository, and `scope` names the pull request."""
    workbench = _Workbench(sandbox, GitRepository(git_dir), image)
    if not setup:
        yield workbench
        return
    recipe = (sandbox.name, await sandbox.system(image), sandbox.toolchains, tuple(setup))
    preparation = Preparation(
        setup,
        history=workbench.history,
        merge_base=await workbench.history.commit_id(merge_base),
        shared=Shelf(cache_dir, recipe),
        own=Shelf(cache_dir, recipe, scope),
        check_out=workbench.check_out,
        settings=sandbox.settings,
        log=log,
    )
    with closing(preparation):
        yield replace(workbench, preparation=preparation)
