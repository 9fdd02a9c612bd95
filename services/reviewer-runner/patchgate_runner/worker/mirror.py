"""A bare copy of each repository, kept so that a fetch brings only what is new."""

import asyncio
import os
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from patchgate_contracts.facts import Head
from patchgate_contracts.runs import Source
from patchgate_runner.core.errors import ReviewFailed
from patchgate_runner.execution.locks import locked
from patchgate_runner.execution.setup.cache import prune_caches
from patchgate_runner.git.repository import GitFailed, GitRepository
from patchgate_runtime.errors import Outage

# Refs tell the server what we have, and each one slows every fetch, so pull requests share a ring of them.
RING = 64
_AWAY = re.compile(
    r"returned error: (5\d\d|429)|HTTP (5\d\d|429)|Failed to connect|Could not resolve host|Empty reply"
    r"|Connection reset|early EOF|unexpected disconnect|transfer closed|Operation too slow|expected flush"
)
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")


class Mirror:
    def __init__(self, folder: Path) -> None:
        self.folder, self.git_dir = folder, folder / "repository.git"
        self._history = GitRepository(self.git_dir)
        self._used = folder / "used"

    @property
    def is_filled(self) -> bool:
        return self._used.exists()

    async def fetch(self, source: Source, number: int, head: Head, also: Sequence[str] = ()) -> str:
        """Brings the exact head, any other commits, and the head's base branch, whose tip it returns."""
        if not self.is_filled:
            self.folder.mkdir(parents=True, exist_ok=True)
            # The others wait for the first, rather than each downloading the whole history.
            async with locked(self.folder / "first.lock"):
                if not self.is_filled:
                    await self._history.git("init", "--quiet", "--bare", "--template=")
                    return await self._fetch(source, number % RING, head, also)
        return await self._fetch(source, number % RING, head, also)

    async def _fetch(self, source: Source, place: int, head: Head, also: Sequence[str]) -> str:
        refs = f"refs/recent/{place}"
        # In the environment, because any user can read a command line.
        settings = {
            "GIT_ALLOW_PROTOCOL": "http:https",
            "GIT_HTTP_LOW_SPEED_LIMIT": "1",
            "GIT_HTTP_LOW_SPEED_TIME": "120",
        }
        ticket = [("http.extraHeader", f"Authorization: Bearer {source.ticket}")]
        wanted = (f"+{head.sha}:{refs}/head", f"+refs/heads/{head.base}:{refs}/base", *also)
        async with locked(self.folder / f"{place}.lock"):
            # A fetch that was killed leaves these, and we hold the only right to this place.
            for stale in (self.git_dir / refs).glob("*.lock"):
                stale.unlink()
            try:
                await self._history.git(*_FETCH, "--", source.url, *wanted, env=settings, config=ticket)
            except GitFailed as error:
                if _AWAY.search(str(error)):
                    raise Outage(f"The source cannot be fetched just now. {error}") from None
                raise ReviewFailed(f"Cannot check out {head.sha[:12]} against {head.base}. {error}") from None
            self._used.touch()
            return await self._history.commit_id(f"{refs}/base")

    async def tidy(self, retention_s: float) -> None:
        if self.is_filled and time.time() - self._used.stat().st_mtime > retention_s:
            discarded = self.folder.rename(self.folder.with_name(f"discarded-{os.urandom(8).hex()}"))
            await asyncio.to_thread(shutil.rmtree, discarded, ignore_errors=True)
            return
        await asyncio.to_thread(prune_caches, self.folder)
        with suppress(GitFailed):
            await self._history.git("-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")
