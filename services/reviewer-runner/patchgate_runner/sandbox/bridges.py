"""Our end of the forwarder: leads each connection from a sandbox to the place granted for its port."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from importlib.resources import files

from patchgate_runner.sandbox.forwarder import END, HEADER, READY, Trunk
from patchgate_runner.sandbox.launch import Connect, Streams
from patchgate_runner.sandbox.protocol import SandboxLost


def forwarder_command(python: str, network: str, ports: Iterable[int]) -> list[str]:
    source = files(__package__).joinpath("forwarder.py").read_text()
    return [python, "-I", "-S", "-c", source, network, *map(str, ports)]


@asynccontextmanager
async def bridged(forwarder: Streams, bridges: Mapping[int, Connect]) -> AsyncIterator[None]:
    greeting = await forwarder[0].read(HEADER.size)
    if greeting != HEADER.pack(0, READY, 0):
        complaint = (greeting + await forwarder[0].read()).decode(errors="replace")
        raise SandboxLost(f"The sandbox's forwarder did not start: {' '.join(complaint.split())}")
    trunk = Trunk(*forwarder)

    async def connect(connection: int, port: int) -> None:
        try:
            reader, writer = await bridges[port]()
        except OSError:
            await trunk.send(connection, END)
            return
        trunk.attach(connection, writer)
        tasks.add(task := asyncio.create_task(trunk.carry(connection, reader)))
        task.add_done_callback(tasks.discard)

    tasks = {asyncio.create_task(trunk.receive(connect))}
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
