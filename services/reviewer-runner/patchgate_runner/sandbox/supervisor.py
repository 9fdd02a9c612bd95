"""Our end of the conversation with `supervisor.sh`."""

import asyncio
import os
import secrets
import shlex
from collections.abc import Callable, Iterable
from typing import IO

from patchgate_runner.sandbox.launch import Streams
from patchgate_runner.sandbox.protocol import SandboxLost

Sink = Callable[[bytes], object]

_CHUNK = 256 * 1024
_FILE_CHUNK = 1024 * 1024
_LONGEST_ANSWER = 300


def quote(words: Iterable[str]) -> str:
    """As shell words on one line."""
    return shlex.join(words).replace("\n", "'\"$nl\"'")


class Excerpt:
    """Keeps the start and the end of any amount of output."""

    def __init__(self, keep_bytes: int = 2000) -> None:
        self._keep = keep_bytes
        self._start = b""
        self._end = bytearray()
        self._total = 0

    def add(self, data: bytes) -> None:
        self._total += len(data)
        room = self._keep // 2 - len(self._start)
        self._start += data[:room]
        self._end += data[room:]
        del self._end[: max(0, len(self._start) + len(self._end) - self._keep)]

    def __str__(self) -> str:
        missing = self._total - self._keep
        gap = f"\n[... {missing} bytes left out ...]\n".encode() if missing > 0 else b""
        return (self._start + gap + self._end).decode(errors="replace")


class Supervisor:
    """Code in the sandbox can garble or forge these answers. That only misreports its own workspace."""

    def __init__(self, streams: Streams) -> None:
        self._reader, self._writer = streams
        self._mark = secrets.token_hex(12).encode()
        self._unread = b""
        self.send(f"mark={self._mark.decode()}")

    def send(self, line: str, data: bytes = b"") -> None:
        if not self._writer.is_closing():
            self._writer.write(line.encode(errors="surrogateescape") + b"\n" + data)

    def hang_up(self) -> None:
        self._writer.transport.abort()

    async def answer(self, sink: Sink) -> list[str]:
        """The words of the next answer. Output that comes before it goes to `sink`. Safe to cancel."""
        while True:
            output, mark, rest = self._unread.partition(self._mark)
            ready = len(output) if mark else len(output) - self._start_of_mark(output)
            line, end, later = rest.partition(b"\n")
            self._unread = later if end else self._unread[ready:]
            sink(output[:ready])
            if end:
                return line.decode(errors="replace").split()
            if len(line) > _LONGEST_ANSWER:
                raise SandboxLost("The sandbox's supervisor was tampered with.")
            await self._read_more(sink)

    def _start_of_mark(self, output: bytes) -> int:
        """How many of the last bytes may be the start of a mark."""
        return next(size for size in range(len(self._mark), -1, -1) if output.endswith(self._mark[:size]))

    async def _read_more(self, sink: Sink) -> None:
        try:
            data = await self._reader.read(_CHUNK)
        except ConnectionError:
            data = b""
        if not data:
            sink(self._unread)
            raise SandboxLost("The sandbox ended unexpectedly.")
        self._unread += data
        # A read that finds data waiting does not yield, and a flood must not starve the other reviews.
        await asyncio.sleep(0)

    async def feed(self, source: IO[bytes], *command: str) -> str | None:
        """Streams a file to one of our own commands. Gives its complaint, if it fails."""
        size = os.fstat(source.fileno()).st_size
        self.send(f"feed {size} {quote(command)}")
        output = Excerpt()
        answering = asyncio.create_task(self.answer(output.add))
        try:
            # By offset, since several workspaces may be reading the same open file.
            for offset in range(0, size, _FILE_CHUNK):
                self._writer.write(await asyncio.to_thread(os.pread, source.fileno(), _FILE_CHUNK, offset))
                await self._writer.drain()
            return None if await answering == ["exit", "0"] else str(output).strip()
        except ConnectionError:
            raise SandboxLost("The sandbox ended unexpectedly.") from None
        finally:
            answering.cancel()
