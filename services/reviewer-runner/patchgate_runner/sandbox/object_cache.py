"""Copies of the runner's files on the Docker engine's side, for sandboxes to mount read-only."""

import asyncio
import hashlib
import os
import tarfile
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from docker.types import Mount

from patchgate_runner.sandbox.engine import Engine
from patchgate_runner.sandbox.keeper import Keeper
from patchgate_runner.sandbox.launch import SYSTEM_FILES

_ROOT = "/depot"
_IDLE_S = 3600

# The size and time of each file, by its name in the depot.
Inventory = dict[str, tuple[int, int]]


@dataclass
class _Copy:
    name: str
    files: Inventory = field(default_factory=dict)
    users: int = 0
    last_used: float = 0


class ObjectCache:
    def __init__(self, keeper: Keeper) -> None:
        self.keeper, self._engine_path = keeper, keeper.paths[_ROOT]
        # The engine's path for each of the files that name the sandbox's user and hosts.
        self.system_files = {path: f"{self._engine_path}/{Path(path).name}" for path in SYSTEM_FILES}
        self._copies: dict[Path, _Copy] = {}
        self._turn = asyncio.Lock()

    @classmethod
    async def start(cls, engine: Engine, image: str) -> "ObjectCache":
        keeper = await Keeper.start(engine, image, [Mount(_ROOT, None)], user="0", owner="depot")
        for target, text in SYSTEM_FILES.items():
            await keeper.run("tee", f"{_ROOT}/{Path(target).name}", stdin=text.encode())
        return cls(keeper)

    @asynccontextmanager
    async def copy_of(self, source: Path, *, is_history: bool = False) -> AsyncIterator[str]:
        """The engine's path to an up-to-date copy. Only what has changed since the last call is sent."""
        source = source.resolve()
        copy = self._copies.setdefault(source, _Copy(hashlib.sha256(bytes(source)).hexdigest()[:24]))
        copy.users += 1
        try:
            # Shielded: an archive that stopped halfway would garble the conversation for every review.
            await asyncio.shield(self._update(source, copy, is_history))
            yield f"{self._engine_path}/{copy.name}"
        finally:
            copy.users -= 1
            copy.last_used = time.monotonic()

    async def _update(self, source: Path, copy: _Copy, is_history: bool) -> None:
        async with self._turn:
            with tempfile.TemporaryFile() as archive:
                present = await asyncio.to_thread(_pack_changes, source, copy, is_history, archive)
                # After git repacks, a running sandbox may still need the old packs.
                gone = copy.files.keys() - present.keys() if copy.users <= 1 else set()
                if present.items() - copy.files.items():
                    await self.keeper.feed(archive, "tar", "-xf", "-", "--no-same-owner", "-C", _ROOT)
            copy.files = {name: facts for name, facts in (copy.files | present).items() if name not in gone}
            if unwanted := [*gone, *self._forget_idle()]:
                names = os.fsencode("".join(f"{_ROOT}/{name}\0" for name in unwanted))
                await self.keeper.run("xargs", "-0", "rm", "-rf", stdin=names)

    def _forget_idle(self) -> Iterator[str]:
        for source, copy in list(self._copies.items()):
            if not copy.users and (time.monotonic() - copy.last_used > _IDLE_S or not source.exists()):
                yield self._copies.pop(source).name


def _pack_changes(source: Path, copy: _Copy, is_history: bool, archive: IO[bytes]) -> Inventory:
    present: Inventory = {}
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path, name in _walk(str(source), copy.name, skip="info" if is_history else None):
            with suppress(FileNotFoundError):  # Git is repacking.
                facts = os.lstat(path)
                # Git touches objects without changing them.
                present[name] = (facts.st_size, 0 if is_history else facts.st_mtime_ns)
                if copy.files.get(name) != present[name]:
                    tar.add(path, name, recursive=False, filter=_readable_by_all)
    return present


def _walk(path: str, name: str, skip: str | None = None) -> Iterator[tuple[str, str]]:
    yield path, name
    if os.path.isdir(path) and not os.path.islink(path):
        with suppress(FileNotFoundError):
            for child in os.listdir(path):
                if child != skip:
                    yield from _walk(f"{path}/{child}", f"{name}/{child}")


def _readable_by_all(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member
