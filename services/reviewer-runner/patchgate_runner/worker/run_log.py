"""Streams a run's log to the cycles service, in numbered chunks and without secrets."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from patchgate_contracts.runs import LogChunk, Run
from patchgate_runner.sandbox.protocol import Log
from patchgate_runtime.bus import Bus
from patchgate_runtime.errors import Outage
from patchgate_runtime.redaction import redact

FLUSH_S = 0.5
CHUNK_CHARS = 64_000
MAX_CHARS = 2_000_000


class _Buffer:
    def __init__(self, bus: Bus, run: Run) -> None:
        self._bus, self._run = bus, run
        self._pending: list[str] = []
        self._unsent: LogChunk | None = None
        self._index = self._written = 0
        self._id = uuid.uuid4().hex

    def write(self, text: str) -> None:
        if self._written > MAX_CHARS:
            return
        line = redact(text)[: MAX_CHARS + 1 - self._written].replace("\0", "").rstrip("\n")
        self._written += len(line) + 1
        self._pending.append(f"{line.encode(errors='replace').decode()}\n")
        if self._written > MAX_CHARS:
            self._pending.append(f"[The log stops here, at its limit of {MAX_CHARS:,} characters.]\n")

    async def flush(self) -> None:
        """A chunk that the bus did not take is sent again unchanged, since it may have been stored."""
        with suppress(Outage):
            while chunk := self._unsent or self._next_chunk():
                self._unsent = chunk
                await self._bus.publish(chunk, message_id=f"{self._id}-{chunk.index}")
                self._unsent = None

    def _next_chunk(self) -> LogChunk | None:
        if not (text := "".join(self._pending)):
            return None
        self._pending = [text[CHUNK_CHARS:]]
        index, self._index = self._index, self._index + 1
        return LogChunk(
            issue_id=self._run.issue_id, run_id=self._run.id, index=index, text=text[:CHUNK_CHARS]
        )


@asynccontextmanager
async def streamed_log(bus: Bus, run: Run) -> AsyncIterator[Log]:
    buffer = _Buffer(bus, run)

    async def flush_now_and_then() -> None:
        while True:
            await asyncio.sleep(FLUSH_S)
            await buffer.flush()

    flusher = asyncio.create_task(flush_now_and_then())
    try:
        yield buffer.write
    finally:
        flusher.cancel()
        await buffer.flush()
