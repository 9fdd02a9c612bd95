"""The HTTP proxy through which setup reaches the internet, and nothing nearer."""

import asyncio
import socket
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import urlsplit

from patchgate_runner.execution.setup.guard import refusal
from patchgate_runner.sandbox.launch import Streams

_CONNECT_TIMEOUT_S = 15
_MOST_PROBLEMS = 5
_NOT_FORWARDED = ("connection:", "keep-alive:", "proxy-", "host:")


class _Refused(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class _Request:
    host: str
    port: int
    # What to send the server first. None for a tunnel.
    head: bytes | None


class Proxy:
    def __init__(self, listed: Collection[str]) -> None:
        self._listed = listed
        self._clients: set[asyncio.Task[None]] = set()
        # Package managers seldom show a proxy's answer, so a failed setup quotes these.
        self.problems: list[str] = []

    async def connect(self) -> Streams:
        """A new client's connection. The proxy has no address that anything else could reach."""
        near, far = socket.socketpair()
        task = asyncio.create_task(self._serve(await asyncio.open_connection(sock=far)))
        self._clients.add(task)
        task.add_done_callback(self._clients.discard)
        return await asyncio.open_connection(sock=near)

    async def aclose(self) -> None:
        for task in self._clients:
            task.cancel()
        await asyncio.gather(*self._clients, return_exceptions=True)

    async def _serve(self, client: Streams) -> None:
        reader, writer = client
        with closing(writer), suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            try:
                request = _parse(await reader.readuntil(b"\r\n\r\n"))
                from_server, to_server = await self._reach(request.host, request.port)
            except _Refused as refused:
                if str(refused) not in self.problems and len(self.problems) < _MOST_PROBLEMS:
                    self.problems.append(str(refused))
                status = f"{refused.status.value} {refused.status.phrase}"
                writer.write(f"HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{refused}\n".encode())
                return
            with closing(to_server):
                if request.head is None:
                    writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                else:
                    to_server.write(request.head)
                await asyncio.gather(_copy(reader, to_server), _copy(from_server, writer))

    async def _reach(self, host: str, port: int) -> Streams:
        """Connects to the very addresses that were checked, so a name cannot change its answer between."""
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, ValueError):
            raise _Refused(HTTPStatus.BAD_GATEWAY, f"{host} has no address.") from None
        addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        if reason := refusal(host, port, addresses, self._listed):
            raise _Refused(HTTPStatus.FORBIDDEN, reason)
        for address in addresses:
            with suppress(OSError):
                return await asyncio.wait_for(asyncio.open_connection(address, port), _CONNECT_TIMEOUT_S)
        raise _Refused(HTTPStatus.BAD_GATEWAY, f"{host}:{port} does not answer.")


def _parse(head: bytes) -> _Request:
    first, *headers = head.decode("latin-1").split("\r\n")[:-2]
    try:
        method, target, version = first.split(" ")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if not url.hostname or len(url.hostname) > 253 or (method != "CONNECT" and url.scheme != "http"):
            raise ValueError
        if method == "CONNECT":
            return _Request(url.hostname, url.port or 443, None)
        port = url.port or 80
    except ValueError:
        raise _Refused(HTTPStatus.BAD_REQUEST, "The proxy takes CONNECT, or an http:// URL.") from None
    # One request to a connection, since the next might be meant for another host.
    lines = [
        f"{method} {url.path or '/'}{'?' if url.query else ''}{url.query} {version}",
        f"Host: {url.netloc.rpartition('@')[2]}",
        "Connection: close",
        *(header for header in headers if not header.lower().startswith(_NOT_FORWARDED)),
    ]
    return _Request(url.hostname, port, "\r\n".join([*lines, "", ""]).encode("latin-1"))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(64 * 1024):
            writer.write(data)
            await writer.drain()
    with suppress(OSError):
        writer.write_eof()
