"""What happens to a stored message: heartbeats while it is handled, then an ack, a retry or a dead letter."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import nats.errors
from nats.aio.msg import Msg
from pydantic import ValidationError

from patchgate_contracts.base import Message
from patchgate_contracts.operations import DeadLetter, dead_letter_subject
from patchgate_runtime import telemetry
from patchgate_runtime.bus import Bus, TooLarge, encode
from patchgate_runtime.errors import Outage
from patchgate_runtime.logs import logged_as
from patchgate_runtime.redaction import redact
from patchgate_runtime.topology import ACK_WAIT_S, DEAD_LETTERS

log = logging.getLogger(__name__)

# A handler gets the message, and a key that is the same for every copy of it.
Handler = Callable[[Any, str], Awaitable[None]]
RETRY_DELAYS_S = (0.2, 1.0, 5.0, 15.0, 60.0)
OUTAGE_DELAY_S = 2


def describe_invalid(error: ValidationError) -> str:
    problems = error.errors(include_input=False)[:5]
    return "; ".join(f"{'.'.join(map(str, each['loc'])) or 'body'}: {each['msg']}" for each in problems)


class Deliveries:
    def __init__(
        self,
        service: str,
        bus: Bus,
        handlers: Mapping[str, tuple[type[Message], Handler]],
        retry_delays_s: tuple[float, ...],
    ) -> None:
        self._service, self._bus, self._handlers, self._delays = service, bus, handlers, retry_delays_s

    async def receive(self, raw: Msg) -> None:
        heartbeat = asyncio.create_task(_keep_in_progress(raw))
        try:
            # An answer that cannot reach the bus is no loss: the message comes again.
            with suppress(Outage, nats.errors.Error):
                await self._settle(raw)
        finally:
            heartbeat.cancel()

    async def _settle(self, raw: Msg) -> None:
        if raw.subject not in self._handlers:
            return await self._bury(raw, f"The {self._service} service takes no message on this subject.")
        kind, handler = self._handlers[raw.subject]
        try:
            message = kind.model_validate_json(raw.data)
        except ValidationError as error:
            return await self._bury(raw, f"Not a valid {kind.__name__}. {describe_invalid(error)}")
        parent = (raw.headers or {}).get("traceparent")
        with (
            telemetry.span(kind.__name__, parent=parent),
            logged_as(issue=getattr(message, "issue_id", None)),
        ):
            try:
                await handler(message, _key(raw))
            except Outage as error:
                log.warning("%s waits: %s", kind.__name__, error)
                return await raw.nak(delay=OUTAGE_DELAY_S)
            except Exception as error:
                log.exception("%s failed", kind.__name__)
                tries = raw.metadata.num_delivered
                if tries > len(self._delays):
                    return await self._bury(raw, f"{type(error).__name__}: {error}")
                return await raw.nak(delay=self._delays[tries - 1])
        return await raw.ack()

    async def _bury(self, raw: Msg, error: str) -> None:
        log.error("A message on %s went to dead letters: %s", raw.subject, error)
        text, error = raw.data.decode(errors="replace"), redact(error)[:2000]
        letter = DeadLetter(subject=raw.subject, body=text, error=error, at=datetime.now(UTC))
        try:
            body = encode(letter)
        except TooLarge:
            body = encode(letter.model_copy(update={"body": text[:100_000]}))
        await self._bus.store(dead_letter_subject(self._service), body, _key(raw), None, DEAD_LETTERS)
        await raw.ack()


def _key(raw: Msg) -> str:
    # A message sent by hand has no id. Its place in the stream serves, with its time in case of a wipe.
    given = (raw.headers or {}).get("Nats-Msg-Id")
    return given or f"{raw.metadata.sequence.stream}@{raw.metadata.timestamp.isoformat()}"


async def _keep_in_progress(raw: Msg) -> None:
    while True:
        await asyncio.sleep(ACK_WAIT_S / 4)
        with suppress(nats.errors.Error):
            await raw.in_progress()
