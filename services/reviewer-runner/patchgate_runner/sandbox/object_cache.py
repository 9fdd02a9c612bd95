"""Copies of the runner's files on the Docker engine's side, for sandboxes to mount read-only.

The engine cannot see our paths when the runner is a container, or is on another machine. The copies live in
the volume of a container that ends with this process, so a crash leaves none behind.
"""

import asyncio
import hashlib
import os
import socket
import tarfile
import tempfile
import time
import weakref
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from docker.types import Mount

from patchgate_runner.sandbox.engine import LABEL, Engine, call
from patchgate_runner.sandbox.launch import SUPERVISOR, SYSTEM_FILES
from patchgate_runner.sandbox.protocol import SandboxLost
from patchgate_runner.sandbox.supervisor import Supervisor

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
    def __init__(self, container: str, connection: socket.socket, engine_path: str) -> None:
        self.id = container
        self._connection = connection
        weakref.finalize(self, connection.close)
        self._engine_path = engine_path
        # The engine's path for each of the files that name the sandbox's user and hosts.
        self.system_files = {path: f"{engine_path}/{Path(path).name}" for path in SYSTEM_FILES}
        self._copies: dict[Path, _Copy] = {}
        self._turn = asyncio.Lock()

    @classmethod
    async def start(cls, engine: Engine, image: str) -> "ObjectCache":
        container, connection = await call(
            engine.start,
            {"mounts": [Mount(_ROOT, None)]},
            image=image,
            entrypoint=list(SUPERVISOR),
            user="0",
            labels={LABEL: "depot"},
        )
        details = await call(engine.api.inspect_container, container)
        path = next(mount["Source"] for mount in details["Mounts"] if mount["Destination"] == _ROOT)
        depot = cls(container, connection, path)
        for target, text in SYSTEM_FILES.items():
            with tempfile.TemporaryFile() as file:
                file.write(text.encode())
                await depot._feed(file, "tee", f"{_ROOT}/{Path(target).name}")
        return depot

    @property
    def is_running(self) -> bool:
        try:
            return bool(self._connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT))
        except OSError as error:
            return isinstance(error, BlockingIOError)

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
                    await self._feed(archive, "tar", "-xf", "-", "--no-same-owner", "-C", _ROOT)
            copy.files = {name: facts for name, facts in (copy.files | present).items() if name not in gone}
            if unwanted := [*gone, *self._forget_idle()]:
                with tempfile.TemporaryFile() as names:
                    names.writelines(os.fsencode(f"{_ROOT}/{name}\0") for name in unwanted)
                    await self._feed(names, "xargs", "-0", "rm", "-rf")

    def _forget_idle(self) -> Iterator[str]:
        for source, copy in list(self._copies.items()):
            if not copy.users and (time.monotonic() - copy.last_used > _IDLE_S or not source.exists()):
                yield self._copies.pop(source).name

    async def _feed(self, file: IO[bytes], *command: str) -> None:
        file.flush()
        supervisor = Supervisor(await asyncio.open_connection(sock=self._connection.dup()))
        try:
            complaint = await supervisor.feed(file, *command)
        finally:
            supervisor.hang_up()
        if complaint is not None:
            raise SandboxLost(f"Files could not be copied to the Docker engine: {complaint}")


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
