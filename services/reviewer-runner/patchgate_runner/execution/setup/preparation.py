"""Finds or builds the result of setup that is right for a commit."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import IO

from patchgate_runner.core.projects import Recipe
from patchgate_runner.execution.checkout import write_as_checked_out
from patchgate_runner.execution.setup.build import pack, remove_with_folders, run_offline, run_setup, tools
from patchgate_runner.execution.setup.cache import Result, Shelf
from patchgate_runner.execution.setup.environment import PROXY_PORT, network_for_setup
from patchgate_runner.execution.setup.footprint import Footprint
from patchgate_runner.execution.setup.known_hosts import KnownHosts
from patchgate_runner.execution.setup.layers import Layers, unpack_the_rest
from patchgate_runner.git.contents import Gatherer
from patchgate_runner.git.repository import GitFailed, GitRepository
from patchgate_runner.sandbox.launch import Connect
from patchgate_runner.sandbox.protocol import Log, SetupFailed
from patchgate_runner.sandbox.settings import SandboxSettings
from patchgate_runner.sandbox.workspace import SupervisedWorkspace

CheckOut = Callable[
    [str, dict[int, Connect], dict[str, Path]], AbstractAsyncContextManager[SupervisedWorkspace]
]


class Preparation:
    """Setup for the commits of one review.

    What is built at the merge base goes on a shelf that all pull requests share, and is used by those whose
    own merge base descends from it. What is built at any other commit stays with this pull request.
    """

    def __init__(
        self,
        recipe: Recipe,
        *,
        history: GitRepository,
        gatherer: Gatherer,
        merge_base: str,
        shelf: Callable[[object, bool], Awaitable[Shelf]],
        check_out: CheckOut,
        known_hosts: KnownHosts,
        settings: SandboxSettings,
        log: Log,
        untrusted: bool,
    ) -> None:
        """`shelf` takes a key, and whether it is the shared one."""
        self._recipe = recipe
        self._history = history
        self._gatherer = gatherer
        self._merge_base = merge_base
        self._shelf = shelf
        self._check_out = check_out
        self._known_hosts = known_hosts
        self._settings = settings
        self._log = log
        self._untrusted = untrusted
        self._turn = asyncio.Lock()
        self._results: dict[str, Result] = {}
        self._failures: dict[str, SetupFailed] = {}
        # Held open, so that pruning cannot take a result from under a review.
        self._archives: dict[Path, IO[bytes]] = {}
        self._closing = ExitStack()

    def close(self) -> None:
        self._closing.close()

    def commands(self, commit: str) -> Sequence[str]:
        return self._recipe.setup_at_base if commit == self._merge_base else self._recipe.setup

    async def prepare(self, commit: str) -> str:
        """Returns what tells this result from any other."""
        async with self._turn:
            # A result for the merge base gives the head its date.
            if not self._results and (base := await self._cached(self._merge_base)):
                self._results[self._merge_base] = base
            result = await self._result(commit)
        return f"{result.archive} {os.fstat(self._archives[result.archive].fileno()).st_mtime_ns}"

    def failure(self, commit: str) -> SetupFailed | None:
        return self._failures.get(commit)

    async def try_afresh(self, commit: str) -> SetupFailed | None:
        """Runs setup as the world is now, and keeps nothing."""
        try:
            async with self._set_up(commit):
                return None
        except SetupFailed as failure:
            return failure

    async def layer(self, commit: str, layers: Layers, *, under: Path | None) -> Path | None:
        """After `prepare`. Under another layer, even a small result has to be one."""
        result = self._results[commit]
        return await layers.of(self._archives[result.archive], result.footprint, if_small=bool(under))

    async def apply(self, commit: str, workspace: SupervisedWorkspace, layer: Path | None = None) -> None:
        """After `prepare`. The checkout's files are newer than all that this adds, as build tools need."""
        result = self._results[commit]
        archive = self._archives[result.archive]
        await remove_with_folders(workspace, result.footprint.deleted)
        complaint = await (unpack_the_rest(workspace) if layer else workspace.unpack(archive, "/"))
        if complaint is not None:
            raise SetupFailed(f"What setup left could not be put in place: {complaint}")

    async def _result(self, commit: str) -> Result:
        if commit in self._failures:
            raise self._failures[commit]
        if commit not in self._results:
            try:
                result = await self._cached(commit) or await self._from_base(commit)
                self._results[commit] = result or await self._build(commit)
            except SetupFailed as failure:
                self._failures[commit] = failure
                raise
        return self._results[commit]

    async def _key(self, commit: str) -> object:
        return tuple(self.commands(commit)), await self._gatherer.key(commit)

    def _hold(self, result: Result) -> Result:
        if result.archive not in self._archives:
            self._archives[result.archive] = self._closing.enter_context(result.archive.open("rb"))
        return result

    async def _cached(self, commit: str) -> Result | None:
        # The merge base is the yardstick for the head, so the pull request's code never prepares it.
        for shared in [True] if commit == self._merge_base else [True, False]:
            shelf = await self._shelf(await self._key(commit), shared)
            for result in await asyncio.to_thread(shelf.results):
                if await self._suits(result.footprint, result.commit, commit) and (
                    not shared or await self.is_in_base(result.commit)
                ):
                    if not await asyncio.to_thread(result.is_intact):
                        self._log(f"setup: the result from {result.commit[:7]} is damaged, and is not used")
                        continue
                    with suppress(FileNotFoundError):
                        self._hold(result)
                        self._log(f"setup: reusing the result from {result.commit[:7]} for {commit[:7]}")
                        return result
        return None

    async def _from_base(self, commit: str) -> Result | None:
        """Builds at the merge base, for all to share, unless that is known not to suit the commit."""
        if commit == self._merge_base or await self._key(commit) != await self._key(self._merge_base):
            return None
        earlier = await asyncio.to_thread((await self._shelf(await self._key(commit), True)).results)
        if await self._suits(earlier[0].footprint if earlier else Footprint(), self._merge_base, commit):
            with suppress(SetupFailed):  # The pull request may be what fixes it.
                result = await self._result(self._merge_base)
                if await self._suits(result.footprint, result.commit, commit):
                    return result
        return None

    async def _suits(self, footprint: Footprint, built_at: str, commit: str) -> bool:
        if built_at == commit:
            return True
        try:
            listing = await self._history.git("diff-tree", "-r", "-z", "--name-status", built_at, commit)
        except GitFailed:
            return False
        fields = os.fsdecode(listing).split("\0")
        return not footprint.spoiled_by(dict(zip(fields[1::2], fields[::2], strict=False)))

    async def is_in_base(self, commit: str) -> bool:
        """One pull request's branch can be another's base, so being on the shared shelf is not enough."""
        if commit == self._merge_base:
            return True
        try:
            await self._history.git("merge-base", "--is-ancestor", commit, self._merge_base)
        except GitFailed:
            return False
        return True

    async def _build(self, commit: str) -> Result:
        shelf = await self._shelf(await self._key(commit), commit == self._merge_base)
        async with shelf.turn(commit):
            if built_meanwhile := await self._cached(commit):
                return built_meanwhile
            async with self._set_up(commit) as workspace:
                modes = await (await self._gatherer.contents(commit)).modes()
                with shelf.draft(commit) as draft:
                    footprint = await pack(workspace, modes, draft)
                    return self._hold(await asyncio.to_thread(shelf.keep, commit, draft, footprint))

    def _set_up(self, commit: str) -> AbstractAsyncContextManager[SupervisedWorkspace]:
        offline = self._untrusted and commit != self._merge_base
        return self._set_up_offline(commit) if offline else self._set_up_online(commit)

    @asynccontextmanager
    async def _set_up_offline(self, commit: str) -> AsyncIterator[SupervisedWorkspace]:
        """The merge base's result alone would test a stale copy of whatever setup builds or installs."""
        base = await self._result(self._merge_base)
        self._log(f"setup: running at {commit[:7]} with no network, over the merge base's result")
        before, after = [await self._history.tree(each) for each in (self._merge_base, commit)]
        changed = [path for path, entry in after.items() if entry.is_file and entry != before.get(path)]
        own = await self._gatherer.read(commit, base.footprint.read.intersection(changed))
        async with self._check_out(commit, {}, tools()) as workspace:
            await self.apply(self._merge_base, workspace)
            # The result holds the merge base's version of any file that setup rewrote.
            await write_as_checked_out(workspace, own)
            await run_offline(workspace, self.commands(commit), self._settings.setup_timeout_s, self._log)
            yield workspace

    @asynccontextmanager
    async def _set_up_online(self, commit: str) -> AsyncIterator[SupervisedWorkspace]:
        self._log(f"setup: running at {commit[:7]}")
        # The head is dated as the merge base's result is, so that no new release comes between the two.
        base = self._results.get(self._merge_base)
        dated = await self._history.git(
            "log", "-1", "--format=%cI", base.commit if base else self._merge_base
        )
        env = {"COMMIT_DATE": dated.decode().strip()}
        network = await asyncio.to_thread(
            network_for_setup, self._settings.setup_hosts, os.environ, Path.home()
        )
        async with (
            aclosing(network.proxy) as proxy,
            self._check_out(commit, {PROXY_PORT: proxy.connect}, tools()) as workspace,
        ):
            await run_setup(
                workspace,
                self.commands(commit),
                env,
                network,
                self._known_hosts,
                self._settings.setup_timeout_s,
                self._log,
            )
            yield workspace
