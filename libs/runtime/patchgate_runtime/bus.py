"""One service's connection to NATS: publishing, notifying and asking."""

import asyncio
import logging

import nats.errors
from faststream.nats import NatsBroker
from nats.js import JetStreamContext
from pydantic import BaseModel
from pydantic_core import from_json

from patchgate_contracts.base import A, Message, Notice, Refused, Request, Sender
from patchgate_runtime import telemetry
from patchgate_runtime.errors import Outage, SetupError
from patchgate_runtime.redaction import redact
from patchgate_runtime.topology import STREAM, inbox_prefix

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 1_000_000
CONNECT_TIMEOUT_S = 30
PUBLISH_TIMEOUT_S = 5
ASK_TIMEOUT_S = 20


class TooLarge(ValueError):
    pass


def encode(value: BaseModel) -> bytes:
    body = value.model_dump_json().encode()
    if len(body) > MAX_BODY_BYTES:
        raise TooLarge(f"{type(value).__name__} takes {len(body):,} bytes; the limit is {MAX_BODY_BYTES:,}.")
    return body


class Bus:
    def __init__(self, url: str, user: Sender) -> None:
        self._url = url
        self._last_error = ""
        self.broker = NatsBroker(
            [server.strip() for server in url.split(",")],
            name=f"patchgate-{user}",
            inbox_prefix=inbox_prefix(user),
            # The default gives up after two minutes, and the pull loop then freezes the event loop.
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            ping_interval=5,
            error_cb=self._note_error,
            graceful_timeout=10,
            apply_types=False,
            serializer=None,
            logger=None,
        )

    async def connect(self) -> None:
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                self._client = await self.broker.connect()
        except (TimeoutError, nats.errors.Error) as error:
            raise SetupError(
                f"Cannot connect to NATS at {redact(self._url)} ({self._last_error or error}). "
                "Start nats-server with JetStream, or correct PATCHGATE_NATS_URL."
            ) from None
        self.jetstream: JetStreamContext = self._client.jetstream()

    async def close(self) -> None:
        """Lets handlers finish. Draining needs the server, so a lost connection is only closed."""
        try:
            await self.broker.stop()
        except (TimeoutError, nats.errors.Error):
            await self._client.close()

    async def flush(self) -> None:
        """Returns once the server has seen everything sent so far, subscriptions included."""
        # The client's ping overtakes what waits in its buffer, so only a second one is sure to follow it.
        await self._client.flush()
        await self._client.flush()

    @property
    def connected(self) -> bool:
        return self._client.is_connected

    async def publish(self, message: Message, *, message_id: str | None = None) -> None:
        """Returns once the stream has stored it, or raises Outage. A service with a store uses its outbox."""
        await self.store(message.subject, encode(message), message_id, telemetry.traceparent())

    async def store(
        self, subject: str, body: bytes, message_id: str | None, traceparent: str | None, stream: str = STREAM
    ) -> None:
        headers = _headers(traceparent) | ({"Nats-Msg-Id": message_id} if message_id else {})
        self._require_connection()
        try:
            await self.broker.publish(
                body, subject, headers=headers, stream=stream, timeout=PUBLISH_TIMEOUT_S
            )
        except (TimeoutError, nats.errors.Error) as error:
            raise Outage(f"The bus did not store the message: {error!r}") from error

    async def notify(self, notice: Notice) -> None:
        if self.connected:
            await self.broker.publish(encode(notice), notice.subject)

    async def ask(self, request: Request[A], *, timeout_s: float = ASK_TIMEOUT_S) -> A:
        """Raises Refused, with the kind `unavailable` when nobody answered."""
        try:
            self._require_connection()
            headers = _headers(telemetry.traceparent())
            reply = await self.broker.request(
                encode(request), request.subject, headers=headers, timeout=timeout_s
            )
        except TooLarge as error:
            raise Refused("invalid", str(error)) from None
        except (Outage, TimeoutError, nats.errors.Error) as error:
            reason = (
                f"The {request.recipient} service is not answering. Try again, or run `patchgate doctor`."
            )
            raise Refused("unavailable", reason) from error
        envelope = from_json(reply.body)
        if "refused" in envelope:
            raise Refused(envelope["refused"], envelope["reason"])
        return request.answer_type().model_validate(envelope["answer"])

    async def epoch(self) -> str:
        """Changes when the stream may have lost what it held, as when it is made anew."""
        self._require_connection()
        try:
            return (await self.jetstream.stream_info(STREAM)).config.description or ""
        except (TimeoutError, nats.errors.Error) as error:
            raise Outage(f"The stream is not there: {error!r}") from error

    def _require_connection(self) -> None:
        if not self.connected:
            raise Outage("The bus is down.")

    async def _note_error(self, error: Exception) -> None:
        text = str(error) or type(error).__name__
        if text != self._last_error:
            log.warning("NATS: %s", text)
        self._last_error = text


def _headers(traceparent: str | None) -> dict[str, str]:
    return {"traceparent": traceparent} if traceparent else {}
