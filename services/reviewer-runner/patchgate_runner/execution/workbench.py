"""Hands out the workspaces of one project: a sandbox, a commit checked out in it, and setup's result."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from patchgate_runner.core.projects import Recipe
from patchgate_runner.execution.builds import SharedBuild
from patchgate_runner.execution.checkout import check_out, history_of
from patchgate_runner.execution.services import Running, Services
from patchgate_runner.execution.setup.cache import Shelf
from patchgate_runner.execution.setup.known_hosts import KnownHosts
from patchgate_runner.execution.setup.layers import Layers
from patchgate_runner.execution.setup.preparation import Preparation
from patchgate_runner.git.contents import Gatherer, Origin
from patchgate_runner.git.repository import GitRepository
from patchgate_runner.sandbox.launch import Connect, Plan, Sandbox
from patchgate_runner.sandbox.protocol import Grants, Log
from patchgate_runner.sandbox.rustup import link_toolchains
from patchgate_runner.sandbox.workspace import SupervisedWorkspace, empty_workspace


@dataclass(frozen=True)
class Site:
    """What all the workbenches of one review share."""

    sandbox: Sandbox
    repository: GitRepository
    merge_base: str
    # It belongs to one repository. Whatever outlives a review is kept here, and nowhere else.
    cache_dir: Path
    # Names the pull request.
    scope: str
    log: Log
    # The base branch's tip, and where submodules and LFS files come from.
    tip: str = ""
    origin: Origin | None = None
    # The head is a fork's: see untrusted.py.
    untrusted: bool = False

    @cached_property
    def gatherer(self) -> Gatherer:
        return Gatherer(self.repository, self.merge_base, self.tip, self.origin)


def image_for(recipe: Recipe, sandbox: Sandbox) -> str | None:
    """None is the default one. Where the operator has chosen that, it outranks a guess."""
    operators = recipe.image_is_a_guess and "sandbox_image" in sandbox.settings.model_fields_set
    return None if operators else recipe.image


class Workbench:
    def __init__(self, site: Site, recipe: Recipe) -> None:
        self._site, self._recipe = site, recipe
        self._image = image_for(recipe, site.sandbox)
        self._services = Services(site.sandbox, recipe)
        self._build = SharedBuild(recipe.checks)
        self._layers = Layers(site.sandbox, site.cache_dir)
        self.preparation = Preparation(
            recipe,
            history=site.repository,
            gatherer=site.gatherer,
            merge_base=site.merge_base,
            shelf=self._shelf,
            check_out=self.check_out,
            known_hosts=KnownHosts(site.cache_dir),
            settings=site.sandbox.settings,
            log=site.log,
            untrusted=site.untrusted,
        )

    def close(self) -> None:
        self.preparation.close()
        self._services.close()
        self._layers.close()

    async def environment(self, commit: str) -> str:
        """Changes whenever what a workspace has beside the commit does. Raises SetupFailed."""
        built = await self.preparation.prepare(commit) if self.preparation.commands(commit) else None
        source = await self._site.gatherer.key(commit)
        return repr((await self._system(), source, self._site.sandbox.settings, self._recipe.services, built))

    @property
    def has_used_layers(self) -> bool:
        return self._layers.were_used

    def copy_from_now_on(self) -> None:
        self._layers.are_off = True

    def turn(self) -> AbstractAsyncContextManager[None]:
        """For a run that will keep a core busy."""
        return self._site.sandbox.lanes.turn(id(self._site))

    @property
    def compiles(self) -> bool:
        return bool(self._build.folders)

    async def share_build(self, workspace: SupervisedWorkspace) -> None:
        """Of a workspace in which nothing but the merge base's own checks has run."""
        if self.compiles:
            await self._build.keep(await self._builds(), self._site.merge_base, workspace)

    @asynccontextmanager
    async def open(
        self,
        commit: str,
        *,
        prepared: bool = True,
        built: bool = True,
        layered: bool = True,
        grants: Grants | None = None,
    ) -> AsyncIterator[SupervisedWorkspace]:
        """With `prepared`, setup has been applied and the services run, or SetupFailed is raised."""
        commit = await self._site.repository.commit_id(commit)
        grants = grants or Grants()
        if has_setup := prepared and bool(self.preparation.commands(commit)):
            await self.preparation.prepare(commit)
        bridges = {port: partial(asyncio.open_unix_connection, path) for port, path in grants.bridges.items()}
        async with AsyncExitStack() as stack:
            build = layer = setup = None
            if prepared and built and self.compiles:
                build = await self._build.newest(await self._builds(), self.preparation.is_in_base)
            if build:
                stack.enter_context(build)
                layer = await self._layers.of(build) if layered else None
            if has_setup and layered:
                setup = await self.preparation.layer(commit, self._layers, under=layer)
            # The build goes on top, so it is no layer where setup's result has to be unpacked.
            layer = layer if setup or not has_setup else None
            services = await stack.enter_async_context(self._services.running()) if prepared else Running()
            layers = [each for each in (setup, layer) if each]
            workspace = await stack.enter_async_context(
                self.check_out(commit, bridges, grants.mounts, network=services.network, layers=layers)
            )
            workspace.env = {**services.variables, **workspace.env}
            if has_setup:
                await self.preparation.apply(commit, workspace, setup)
            if build and not layer:
                await self._build.apply(build, workspace)
            yield workspace

    @asynccontextmanager
    async def check_out(
        self,
        commit: str,
        bridges: Mapping[int, Connect],
        mounts: Mapping[str, Path] | None = None,
        *,
        network: str | None = None,
        toolchains: bool = True,
        layers: Sequence[Path] = (),
    ) -> AsyncIterator[SupervisedWorkspace]:
        contents = await self._site.gatherer.contents(commit)
        plan = Plan(self._image, history_of(contents), mounts or {}, bridges, network, toolchains, layers)
        async with empty_workspace(self._site.sandbox, plan) as workspace:
            await check_out(workspace, contents)
            trees = [await part.repository.tree(part.commit) for part in contents.parts]
            workspace.env = await link_toolchains(workspace, chain(*trees)) | dict(self._recipe.env)
            yield workspace

    async def _builds(self) -> Shelf:
        return await self._shelf(self._build.folders, True)

    async def _system(self) -> object:
        sandbox = self._site.sandbox
        return sandbox.name, await sandbox.system(self._image), sandbox.toolchains, self._recipe.env

    async def _shelf(self, key: object, shared: bool) -> Shelf:
        scope = () if shared else (self._site.scope,)
        return Shelf(self._site.cache_dir, await self._system(), key, *scope)
