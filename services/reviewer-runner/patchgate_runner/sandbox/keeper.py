"""Storage on the Docker engine's side: the volumes of a container that runs only our own commands.

The engine cannot see our paths when the runner is a container, or is on another machine. The container ends
when nothing refers to it any more, or with this process, so a crash leaves no volume behind.
"""

import asyncio
import socket
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from typing import IO

from docker.types import Mount

from patchgate_runner.sandbox.engine import LABEL, Engine, call
from patchgate_runner.sandbox.launch import SUPERVISOR
from patchgate_runner.sandbox.protocol import SandboxLost
from patchgate_runner.sandbox.supervisor import Supervisor


class Keeper:
    def __init__(self, container: str, connection: socket.socket, paths: Mapping[str, str]) -> None:
        self.id, self._connection = container, connection
        # The engine's path for each of the container's volumes.
        self.paths = paths
        weakref.finalize(self, connection.close)

    @classmethod
    async def start(
        cls, engine: Engine, image: str, volumes: Sequence[Mount], *, user: str, owner: str
    ) -> "Keeper":
        def started() -> Keeper:
            options = {"image": image, "entrypoint": list(SUPERVISOR), "user": user, "labels": {LABEL: owner}}
            container, connection = engine.start({"mounts": volumes}, **options)
            mounts = engine.api.inspect_container(container)["Mounts"]
            return cls(container, connection, {each["Destination"]: each["Source"] for each in mounts})

        return await call(started)

    def close(self) -> None:
        self._connection.close()

    @property
    def is_running(self) -> bool:
        try:
            return bool(self._connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT))
        except OSError as error:
            return isinstance(error, BlockingIOError)

    async def run(self, *command: str, stdin: bytes = b"") -> None:
        with tempfile.TemporaryFile() as file:
            file.write(stdin)
            await self.feed(file, *command)

    async def feed(self, file: IO[bytes], *command: str) -> None:
        file.flush()
        supervisor = Supervisor(await asyncio.open_connection(sock=self._connection.dup()))
        try:
            complaint = await supervisor.feed(file, *command)
        finally:
            supervisor.hang_up()
        if complaint is not None:
            raise SandboxLost(f"Files could not be copied to the Docker engine: {complaint}")
