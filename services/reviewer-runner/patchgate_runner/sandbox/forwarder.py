"""Listens on a sandbox's loopback, and carries every connection over standard input and output.

It runs on its own, outside the sandbox's reach but in its network: `forwarder.py NAMESPACE PORT...`, where
NAMESPACE is the network to join, or `-` to stay. It may use only the standard library of Python 3.8.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import itertools
import os
import struct
import sys
from collections.abc import Callable
from typing import Any

# The connection, what happened, and a number: the port for OPEN, the count of bytes that follow for DATA.
HEADER = struct.Struct("!IBI")
READY, OPEN, DATA, END = range(4)
CHUNK = 64 * 1024
MOST_CONNECTIONS = 256


class Trunk:
    """Many connections over one pair of streams. Both ends use it."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._sending = asyncio.Lock()
        # Each open connection, and the event that the other end has finished with it.
        self._open: dict[int, tuple[asyncio.StreamWriter, asyncio.Event]] = {}

    async def send(self, connection: int, kind: int, number: int = 0, data: bytes = b"") -> None:
        async with self._sending:
            self._writer.write(HEADER.pack(connection, kind, number) + data)
            await self._writer.drain()

    def attach(self, connection: int, writer: asyncio.StreamWriter) -> None:
        self._open[connection] = (writer, asyncio.Event())

    async def carry(self, connection: int, reader: asyncio.StreamReader) -> None:
        """Sends what an attached connection says, and closes it once both ends have finished."""
        writer, finished = self._open[connection]
        try:
            with contextlib.suppress(OSError):
                while data := await reader.read(CHUNK):
                    await self.send(connection, DATA, len(data), data)
            with contextlib.suppress(OSError):
                await self.send(connection, END)
                await finished.wait()
        finally:
            del self._open[connection]
            writer.close()

    async def receive(self, on_open: Callable[[int, int], Any]) -> None:
        """Delivers what the other end sends, until it hangs up."""
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                connection, kind, number = HEADER.unpack(await self._reader.readexactly(HEADER.size))
                if kind == OPEN:
                    await on_open(connection, number)
                else:
                    await self._deliver(connection, await self._reader.readexactly(number))

    async def _deliver(self, connection: int, data: bytes) -> None:
        if connection not in self._open:
            return
        writer, finished = self._open[connection]
        if not data:
            finished.set()
        with contextlib.suppress(OSError):
            if not writer.is_closing():
                writer.write(data) if data else writer.write_eof()
                await writer.drain()


def _join(network: str) -> None:
    import ctypes
    import fcntl

    owner_of_namespace = 0xB701  # NS_GET_USERNS
    namespace = os.open(network, os.O_RDONLY)
    for descriptor in (fcntl.ioctl(namespace, owner_of_namespace), namespace):
        if ctypes.CDLL(None, use_errno=True).setns(descriptor, 0):
            sys.exit(f"Could not join the sandbox's network: {os.strerror(ctypes.get_errno())}")


async def _listen(ports: list[int]) -> None:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    pipe = await loop.connect_write_pipe(asyncio.streams.FlowControlMixin, sys.stdout)
    trunk = Trunk(reader, asyncio.StreamWriter(*pipe, None, loop))
    numbers, places = itertools.count(), asyncio.Semaphore(MOST_CONNECTIONS)

    async def accept(port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async with places:
            connection = next(numbers)
            trunk.attach(connection, writer)
            await trunk.send(connection, OPEN, port)
            await trunk.carry(connection, reader)

    for port in ports:
        await asyncio.start_server(functools.partial(accept, port), "127.0.0.1", port)
    await trunk.send(0, READY)
    await trunk.receive(on_open=lambda *_: sys.exit("Only the sandbox opens connections."))


if __name__ == "__main__":
    if sys.argv[1] != "-":
        _join(sys.argv[1])
    asyncio.run(_listen([int(port) for port in sys.argv[2:]]))
