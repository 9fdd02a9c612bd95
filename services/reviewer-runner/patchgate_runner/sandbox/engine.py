"""Containers that live exactly as long as our connection to them."""

import asyncio
import socket
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import docker
from docker.errors import DockerException, ImageNotFound
from docker.types import LogConfig
from docker.utils import parse_repository_tag
from docker.utils.socket import frames_iter

from patchgate_runner.sandbox.launch import Streams
from patchgate_runner.sandbox.protocol import SandboxLost

T = TypeVar("T")

# Its value is the id of the depot that the container depends on.
LABEL = "patchgate.sandbox"
_CONFINED: dict[str, Any] = {
    "network_mode": "none",
    "read_only": True,
    "cap_drop": ["ALL"],
    "security_opt": ["no-new-privileges"],
    "init": False,
    "auto_remove": True,
    "log_config": LogConfig(type="none"),
}


@dataclass(frozen=True)
class Container:
    id: str
    streams: Streams


async def call(function: Callable[..., T], *arguments: Any, **options: Any) -> T:
    try:
        return await asyncio.to_thread(function, *arguments, **options)
    except (DockerException, OSError) as error:
        raise SandboxLost(f"Docker failed: {getattr(error, 'explanation', None) or error}") from error


class Engine:
    def __init__(self) -> None:
        self.api: Any = docker.from_env(max_pool_size=64).api

    async def image(self, name: str) -> dict[str, Any]:
        def inspect_or_pull() -> dict[str, Any]:
            with suppress(ImageNotFound):
                return dict(self.api.inspect_image(name))
            repository, tag = parse_repository_tag(name)
            self.api.pull(repository, tag or "latest")
            return dict(self.api.inspect_image(name))

        try:
            return await call(inspect_or_pull)
        except SandboxLost as error:
            raise SandboxLost(f"The image {name} is not here, and could not be pulled. {error}") from None

    def start(self, host: dict[str, Any], **options: Any) -> tuple[str, socket.socket]:
        """The container's id, and a socket for its input and output. Closing that closes its input."""
        container = self.api.create_container(
            stdin_open=True,
            use_config_proxy=False,
            healthcheck={"test": ["NONE"]},
            host_config=self.api.create_host_config(**{**_CONFINED, **host}),
            **options,
        )["Id"]
        try:
            attached = self.api.attach_socket(container, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
            self.api.start(container)
        except BaseException:
            self.remove(container)
            raise
        return container, _plain_socket(attached)

    def remove(self, container: str) -> None:
        # It may be removing itself already.
        with suppress(DockerException, OSError):
            self.api.remove_container(container, force=True, v=True)

    @asynccontextmanager
    async def running(self, host: dict[str, Any], **options: Any) -> AsyncIterator[Container]:
        starting = asyncio.ensure_future(call(self.start, host, **options))
        try:
            container, connection = await asyncio.shield(starting)
        except asyncio.CancelledError:
            # The thread cannot be stopped, so undo its work.
            with suppress(SandboxLost):
                container, connection = await starting
                connection.close()
                await call(self.remove, container)
            raise
        reader, writer = await asyncio.open_connection(sock=connection)
        try:
            yield Container(container, (reader, writer))
        finally:
            writer.transport.abort()
            await asyncio.shield(call(self.remove, container))


def _plain_socket(attached: Any) -> socket.socket:
    """The SDK's connection blocks, frames its output, and may be TLS or SSH. Two threads hide all that."""
    ours, theirs = socket.socketpair()
    engine = getattr(attached, "_sock", attached)
    engine.settimeout(None)

    def carry_output() -> None:
        with suppress(Exception):
            for _, data in frames_iter(attached, tty=False):  # type: ignore[no-untyped-call]
                theirs.sendall(data)
        with suppress(OSError):
            theirs.shutdown(socket.SHUT_RDWR)

    def carry_input() -> None:
        with suppress(OSError):
            while data := theirs.recv(256 * 1024):
                engine.sendall(data)
        with suppress(OSError):
            engine.shutdown(socket.SHUT_RDWR)
        output.join()
        for each in (theirs, attached, engine):
            each.close()

    output = threading.Thread(target=carry_output, daemon=True)
    output.start()
    threading.Thread(target=carry_input, daemon=True).start()
    return ours
