"""Runs a workspace's services, each in a sandbox of its own, on a loopback network that only they share.

A workspace ends all its processes after each command, so a server cannot live there.
"""

import asyncio
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import IO

from patchgate_runner.core.projects import Recipe
from patchgate_runner.execution.servers import DATA, NOT_INSTALLED, READY, SERVERS, Server
from patchgate_runner.sandbox.launch import Plan, Sandbox
from patchgate_runner.sandbox.protocol import SandboxLost, SetupFailed
from patchgate_runner.sandbox.supervisor import Excerpt
from patchgate_runner.sandbox.workspace import SupervisedWorkspace, empty_workspace

_PATIENCE_S = 120
_A_WEEK_S = 7 * 24 * 3600


@dataclass(frozen=True)
class Running:
    """What a workspace needs in order to reach the services."""

    network: str | None = None
    variables: dict[str, str] = field(default_factory=dict)


class Services:
    def __init__(self, sandbox: Sandbox, recipe: Recipe) -> None:
        self._sandbox, self._recipe = sandbox, recipe
        self._turn = asyncio.Lock()
        self._first_data: dict[str, IO[bytes]] = {}
        self._closing = ExitStack()

    def close(self) -> None:
        self._closing.close()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Running]:
        """Fresh servers that accept connections. Raises SetupFailed."""
        env, settings = dict(self._recipe.env), self._sandbox.settings
        servers = [SERVERS[name](env, settings) for name in dict.fromkeys(self._recipe.services)]
        async with AsyncExitStack() as stack:
            network = await stack.enter_async_context(self._sandbox.network()) if servers else None
            for server in servers:
                await self._check_image(server)
                plan = Plan(server.image, network=network)
                place = await stack.enter_async_context(empty_workspace(self._sandbox, plan))
                await self._lay_out_data(server, place)
                await stack.enter_async_context(_serving(server, place))
            yield Running(
                network, {name: value for each in servers for name, value in each.variables.items()}
            )

    async def _check_image(self, server: Server) -> None:
        try:
            await self._sandbox.system(server.image)
        except SandboxLost as error:
            # If the engine itself is gone, this raises too, and the run is retried.
            await self._sandbox.system(None)
            raise SetupFailed(f"The {server.title} image {server.image} is missing.\n{error}") from None

    async def _lay_out_data(self, server: Server, place: SupervisedWorkspace) -> None:
        if not server.initialise:
            return
        async with self._turn:
            if server.title not in self._first_data:
                script, given = server.initialise
                outcome = await place.run(
                    script, stdin=given.encode(), timeout_s=_PATIENCE_S, keep_bytes=2000
                )
                archive = self._closing.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                if outcome.exit_code or not await place.pack([DATA], archive):
                    raise _failure(server, outcome.exit_code, outcome.output)
                self._first_data[server.title] = archive
                return
        if (complaint := await place.unpack(self._first_data[server.title], "/")) is not None:
            raise _failure(server, 1, complaint)


@asynccontextmanager
async def _serving(server: Server, place: SupervisedWorkspace) -> AsyncIterator[None]:
    output, ready = Excerpt(), asyncio.get_running_loop().create_future()

    def watch(data: bytes) -> None:
        if not ready.done():
            output.add(data)
            if READY.search(str(output).encode()):
                ready.set_result(None)

    serving = asyncio.create_task(
        place.stream(["/bin/sh", "-c", server.start], watch, timeout_s=_A_WEEK_S, limit=sys.maxsize)
    )
    try:
        await asyncio.wait([serving, ready], timeout=_PATIENCE_S, return_when=asyncio.FIRST_COMPLETED)
        if serving.done() or not ready.done():
            raise _failure(server, serving.result().exit_code if serving.done() else 1, str(output))
        yield
    finally:
        serving.cancel()
        await asyncio.gather(serving, return_exceptions=True)


def _failure(server: Server, exit_code: int, output: str) -> SetupFailed:
    how = "is not installed" if exit_code == NOT_INSTALLED else "did not start"
    return SetupFailed(f"The {server.title} server {how}.\n{output}".strip())
