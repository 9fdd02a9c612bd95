"""A bare copy of each repository, kept so that a fetch brings only what is new."""

import asyncio
import os
import re
import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from patchgate_contracts.facts import Head
from patchgate_contracts.runs import Source
from patchgate_runner.core.errors import ReviewFailed
from patchgate_runner.execution.setup.cache import DAY_S, prune_caches
from patchgate_runner.execution.untrusted import SCRATCH_PREFIX
from patchgate_runner.git.repository import GitFailed, GitRepository
from patchgate_runner.outages import Unavailable
from patchgate_runner.sandbox.locks import locked
from patchgate_runtime.git import AWAY

# Refs tell the server what we have, and each one slows every fetch, so pull requests share a ring of them.
RING = 64
SILENCE_S = 120
# Listing thousands of tags is slow, so they are listed when the base branch moves, and otherwise this often.
TAGS_FRESH_S = 60
_REFUSED = re.compile(r"not our ref|couldn't find remote ref|returned error: 4\d\d|HTTP 4\d\d")
# A damaged mirror can end a fetch like this too.
_CUT_OFF = re.compile(r"early EOF|unexpected disconnect|expected flush|remote end hung up")
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
_COPY = re.compile(r"repository(?:-(\d+))?\.git")


class FetchRefused(ReviewFailed):
    """The server lacks what was asked for, or will not give it."""


class MirrorDiscarded(ReviewFailed):
    """A new attempt starts from an empty mirror."""


class Mirror:
    """A damaged copy is not repaired or emptied, since other runs are using it. The next one is begun."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.large_files, self._used = folder, folder / "lfs", folder / "used"
        self._number = max(self._copies(), default=0)
        self.git_dir = folder / (f"repository-{self._number}.git" if self._number else "repository.git")
        self._history = GitRepository(self.git_dir)
        self._filled = self.git_dir / "filled"

    @property
    def is_filled(self) -> bool:
        return self._filled.exists()

    def of_submodule(self, repository_id: int) -> "Mirror":
        return Mirror(self.folder / "submodules" / str(repository_id))

    async def fetch(self, source: Source, number: int, head: Head, also: Sequence[str] = ()) -> str:
        """Brings the exact head, any other commits, the tags, and the base branch, whose tip it returns."""
        refs = f"refs/recent/{number % RING}"
        wanted = (f"+{head.sha}:{refs}/head", f"+refs/heads/{head.base}:{refs}/base", *also)
        try:
            return await self._bring(source, refs, wanted, "base")
        except FetchRefused as error:
            raise ReviewFailed(f"Cannot check out {head.sha[:12]} against {head.base}. {error}") from None

    async def fetch_pin(self, source: Source, commit: str) -> None:
        """For a submodule. A pin that is here already costs no request."""
        refs = f"refs/recent/{int(commit[:8], 16) % RING}"
        with suppress(GitFailed):
            if await self._history.commit_id(f"{refs}/pin") == commit:
                self._used.touch()
                return
        await self._bring(source, refs, [f"+{commit}:{refs}/pin"], "pin")

    async def check(self) -> None:
        """Raises MirrorDiscarded if this copy is damaged. It is slow, since it reads every object."""
        if max(self._copies(), default=0) > self._number or await self._history.is_damaged():
            (self.folder / f"repository-{self._number + 1}.git").mkdir(parents=True, exist_ok=True)
            raise MirrorDiscarded(
                "The runner's copy of the repository was damaged, and has been thrown away."
            )

    async def _bring(self, source: Source, refs: str, wanted: Sequence[str], tip: str) -> str:
        try:
            if not self.is_filled:
                self.folder.mkdir(parents=True, exist_ok=True)
                # The others wait for the first, rather than each downloading the whole history.
                async with locked(self.folder / "first.lock"):
                    if not self.is_filled:
                        await self._history.git("init", "--quiet", "--bare", "--template=")
                        return await self._update(source, refs, wanted, tip)
            return await self._update(source, refs, wanted, tip)
        except Unavailable:
            # Half a pack would keep the disk full. Any other fetch is failing too.
            _remove(self.git_dir.glob("objects/pack/tmp_*"))
            raise
        except GitFailed as error:
            if not AWAY.search(str(error)):
                if _REFUSED.search(str(error)):
                    raise FetchRefused(str(error)) from None
                await self.check()
                if not _CUT_OFF.search(str(error)):
                    raise
            raise Unavailable("github", f"The source cannot be fetched just now. {error}") from None

    async def _update(self, source: Source, refs: str, wanted: Sequence[str], tip: str) -> str:
        async with locked(self.folder / f"{refs.rpartition('/')[2]}.lock"):
            # A fetch that was killed leaves these, and we hold the only right to this place.
            _remove((self.git_dir / refs).glob("*.lock"))
            await self._fetch(source, "--", source.url, *wanted)
            commit = await self._history.commit_id(f"{refs}/{tip}")
        await self._update_tags(source, commit)
        self._used.touch()
        if not self.is_filled:
            self._filled.touch()
        return commit

    async def _update_tags(self, source: Source, tip: str) -> None:
        listed = self.git_dir / "tags-listed-at"
        async with locked(self.folder / "tags.lock"):
            if _age(listed) < TAGS_FRESH_S and listed.read_bytes() == tip.encode():
                return
            _remove([*self.git_dir.glob("packed-refs.*"), *self.git_dir.glob("refs/tags/**/*.lock")])
            await self._fetch(source, "--prune", "--", source.url, "+refs/tags/*:refs/tags/*")
            if any(self.git_dir.glob("refs/tags/*")):
                await self._history.git("pack-refs")
            listed.write_text(tip)

    async def _fetch(self, source: Source, *arguments: str) -> None:
        # In the environment, because any user can read a command line.
        settings = {
            "GIT_ALLOW_PROTOCOL": "http:https",
            "GIT_HTTP_LOW_SPEED_LIMIT": "1",
            "GIT_HTTP_LOW_SPEED_TIME": str(SILENCE_S),
        }
        ticket = [("http.extraHeader", f"Authorization: Bearer {source.ticket}")]
        # Git would otherwise go through every tag, to tell the server of it and to check what arrives.
        options = [*_FETCH, "--negotiation-tip=refs/recent/*", *arguments]
        await self._history.git(*options, env=settings, config=[*ticket, ("fetch.hideRefs", "refs/tags")])

    def _copies(self) -> dict[int, Path]:
        found = ((_COPY.fullmatch(path.name), path) for path in self.folder.glob("repository*.git"))
        return {int(name[1] or 0): path for name, path in found if name}

    async def tidy(self, retention_s: float) -> None:
        if self.folder.name.startswith(SCRATCH_PREFIX):
            # No run lasts this long, so a runner that was killed has left it.
            await asyncio.to_thread(_remove, [self.folder] if _age(self.folder) > DAY_S else [])
            return
        if self._used.exists() and _age(self._used) > retention_s:
            discarded = self.folder.rename(self.folder.with_name(f"discarded-{os.urandom(8).hex()}"))
            await asyncio.to_thread(_remove, [discarded])
            return
        for folder in list(self.folder.glob("submodules/*")):
            await Mirror(folder).tidy(retention_s)
        unwanted = [file for file in self.large_files.glob("*") if _age(file) > 7 * DAY_S]
        if self.is_filled and _age(self._filled) > DAY_S:
            unwanted += [path for number, path in self._copies().items() if number < self._number]
        await asyncio.to_thread(_remove, unwanted)
        await asyncio.to_thread(prune_caches, self.folder)
        if self.is_filled:
            with suppress(GitFailed, MirrorDiscarded, Unavailable):
                await self._check_daily()
                quietly = [("gc.autoDetach", "false"), ("gc.packRefs", "false"), ("gc.auto", "6700")]
                await self._history.git("gc", "--auto", "--quiet", config=quietly)

    async def _check_daily(self) -> None:
        """Damage deep in the history fails no checkout, but would fail a test that reads the history."""
        checked = self.git_dir / "checked"
        if min(_age(checked), _age(self._filled)) > DAY_S > _age(self._used):
            checked.touch()
            await self.check()


def _age(path: Path) -> float:
    with suppress(FileNotFoundError):
        return time.time() - path.stat().st_mtime
    return float("inf")


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
