"""What compilers built, kept so that a later run does not have to build it again."""

import asyncio
import posixpath
import shlex
import tempfile
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import ExitStack, suppress
from typing import IO

from patchgate_runner.core.checks import CheckSpec
from patchgate_runner.ecosystems.base import Ecosystem
from patchgate_runner.ecosystems.registry import ECOSYSTEMS
from patchgate_runner.execution.setup.cache import Shelf
from patchgate_runner.execution.setup.footprint import Footprint
from patchgate_runner.sandbox.protocol import CHECKOUT
from patchgate_runner.sandbox.workspace import SupervisedWorkspace

_PATIENCE_S = 120
# Build tools go by dates, and what they built must be newer than its sources.
_DATE_BACK = "git ls-files -z --cached --others | xargs -0 touch -h -c -t 200101010000"


class OwnBuilds(ExitStack):
    """A repeat needs none of what the tests left, but should not have to compile the same files again."""

    def __init__(self) -> None:
        super().__init__()
        self._archives: dict[Hashable, IO[bytes]] = {}

    def __contains__(self, files: Hashable) -> bool:
        return files in self._archives

    async def keep(
        self, files: Hashable, checks: Sequence[CheckSpec], workspace: SupervisedWorkspace
    ) -> None:
        if (folders := _folders(_builders(checks))) and files not in self:
            archive = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            if await workspace.pack(folders, archive):
                self._archives[files] = archive

    async def apply(self, files: Hashable, workspace: SupervisedWorkspace) -> str | None:
        await workspace.run(_DATE_BACK, timeout_s=_PATIENCE_S)
        return await workspace.unpack(self._archives[files], "/")


class SharedBuild:
    """The dependencies as a merge base compiled them. Nothing that a pull request built gets in."""

    def __init__(self, checks: Sequence[CheckSpec]) -> None:
        self._builders = [(cwd, each) for cwd, each in _builders(checks) if each.forget_own_build]
        self.folders = _folders(self._builders)

    async def keep(self, shelf: Shelf, commit: str, workspace: SupervisedWorkspace) -> None:
        for cwd, each in self._builders:
            command = f"cd -- {shlex.quote(cwd or '.')} || exit\n{each.forget_own_build}"
            if (await workspace.run(command, timeout_s=_PATIENCE_S)).exit_code:
                return
        with suppress(OSError):  # A review can do without it.
            async with shelf.turn(commit):
                with shelf.draft(commit) as draft:
                    if await workspace.pack(self.folders, draft):
                        await asyncio.to_thread(shelf.keep, commit, draft, Footprint())

    async def newest(self, shelf: Shelf, is_in_base: Callable[[str], Awaitable[bool]]) -> IO[bytes] | None:
        """The caller closes it."""
        for result in await asyncio.to_thread(shelf.results):
            if await is_in_base(result.commit) and await asyncio.to_thread(result.is_intact):
                with suppress(FileNotFoundError):
                    return result.archive.open("rb")
        return None

    async def apply(self, archive: IO[bytes], workspace: SupervisedWorkspace) -> None:
        if await workspace.unpack(archive, "/") is not None:
            await workspace.write(dict.fromkeys(self.folders))


def _builders(checks: Sequence[CheckSpec]) -> list[tuple[str, Ecosystem]]:
    """Each with the folder that it runs in."""
    found = ((check.cwd, each) for check in checks for each in ECOSYSTEMS if each.is_run_by(check))
    return list(dict.fromkeys(found))


def _folders(builders: Sequence[tuple[str, Ecosystem]]) -> list[str]:
    return sorted(
        {posixpath.join(CHECKOUT, cwd, name) for cwd, each in builders for name in each.build_folders}
    )
