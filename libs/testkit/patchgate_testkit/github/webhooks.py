"""Signed webhooks, sent in the background and never retried."""

import asyncio
import hashlib
import hmac
import time
import uuid
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING
from urllib.parse import urlencode, urlsplit

from pydantic_core import from_json, to_json

from patchgate_testkit.github import payloads
from patchgate_testkit.github.records import Json, Record, new_id

if TYPE_CHECKING:
    from patchgate_testkit.github.hub import GitHub
    from patchgate_testkit.github.repository import Repository

CONNECTIONS = 50


@dataclass(eq=False)
class Delivery(Record):
    guid: str
    event: str
    action: str | None
    body: bytes = field(repr=False)
    redelivery: bool = False
    status: int | None = None  # 0 where no answer came
    sent_at: float | None = None  # by time.monotonic
    seconds: float | None = None

    @property
    def payload(self) -> Json:
        payload: Json = from_json(self.body)
        return payload


class Webhooks:
    def __init__(self, hub: "GitHub", keep: int | None) -> None:
        self.url: str | None = None
        self.secret: str | None = None
        self.form = False
        self.timeout_s: float = 10  # as GitHub's
        self.enabled = True  # While false, events are lost.
        self.pushes = False  # A reviewer does not subscribe to `push`.
        self.deliveries: deque[Delivery] = deque(maxlen=keep)
        self.answers: list[tuple[int, float]] = []  # (status, seconds) of every delivery, whatever `keep` is
        self.held: list[Delivery] = []
        self._holding = False
        self._hub = hub
        self._queue: asyncio.Queue[Delivery] = asyncio.Queue()

    def emit(
        self, event: str, action: str | None, repo: "Repository | None", sender: str, **parts: object
    ) -> None:
        if self.url and self.enabled:
            body = to_json(payloads.payload(self._hub, event, action, repo, sender, parts))
            self._send(Delivery(str(uuid.uuid4()), event, action, body))

    def hold(self) -> None:
        """Keeps deliveries in `held`, which a test may reorder or thin out before `release`."""
        self._holding = True

    def release(self, *, reverse: bool = False) -> None:
        held, self.held, self._holding = self.held, [], False
        for delivery in reversed(held) if reverse else held:
            self._send(delivery)

    async def release_in_order(self, *, reverse: bool = False) -> None:
        """Each is answered before the next is sent."""
        held, self.held, self._holding = self.held, [], False
        for delivery in reversed(held) if reverse else held:
            self._send(delivery)
            await self.delivered()

    def repeat(self, delivery: Delivery) -> Delivery:
        """Sends it again, under the same delivery id."""
        again = replace(delivery, id=new_id(), redelivery=True, status=None, sent_at=None, seconds=None)
        self._send(again)
        return again

    async def delivered(self) -> None:
        """Waits until everything that is not held has been answered, or has failed."""
        await self._queue.join()

    @asynccontextmanager
    async def sending(self) -> AsyncIterator[None]:
        workers = [asyncio.create_task(self._work()) for _ in range(CONNECTIONS)]
        try:
            yield
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)

    def _send(self, delivery: Delivery) -> None:
        if self._holding:
            self.held.append(delivery)
        else:
            self.deliveries.append(delivery)
            self._queue.put_nowait(delivery)

    async def _work(self) -> None:
        while True:
            await self._deliver(await self._queue.get())
            self._queue.task_done()

    async def _deliver(self, delivery: Delivery) -> None:
        body = urlencode({"payload": delivery.body}).encode() if self.form else delivery.body
        headers = {
            "content-type": "application/x-www-form-urlencoded" if self.form else "application/json",
            "user-agent": "GitHub-Hookshot/mock",
            "x-github-event": delivery.event,
            "x-github-delivery": delivery.guid,
        }
        if self.secret:
            digest = hmac.new(self.secret.encode(), body, hashlib.sha256).hexdigest()
            headers["x-hub-signature-256"] = f"sha256={digest}"
        delivery.sent_at = time.monotonic()
        try:
            async with asyncio.timeout(self.timeout_s):
                delivery.status = await _post(self.url or "", headers, body)
        except (OSError, EOFError):
            delivery.status = 0
        delivery.seconds = time.monotonic() - delivery.sent_at
        self.answers.append((delivery.status, delivery.seconds))


async def _post(url: str, headers: dict[str, str], body: bytes) -> int:
    """Like GitHub, on a new connection each time. A full client would cost more than the receiver does."""
    address = urlsplit(url)
    headers = {**headers, "host": address.netloc, "content-length": str(len(body)), "connection": "close"}
    lines = [f"POST {address.path or '/'} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    with closing(writer):
        writer.write("\r\n".join(lines).encode() + b"\r\n\r\n" + body)
        status_line = await reader.readuntil(b"\r\n")
        await reader.read()
    return int(status_line.split()[1])
