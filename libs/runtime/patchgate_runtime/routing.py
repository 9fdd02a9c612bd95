"""Has a FastStream subscriber pick a handler by subject, and decode the body into that subject's contract."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext
from typing import Any

from faststream.message import StreamMessage
from faststream.nats import NatsMessage
from pydantic import ValidationError

from patchgate_contracts.base import Addressed, Message
from patchgate_runtime import telemetry
from patchgate_runtime.logs import logged_as

Handler = Callable[[Any], Awaitable[Any]]
Route = tuple[type[Addressed], Handler]


class Undecodable(Exception):
    """The body is not what its subject promises, or the subject is unknown. Trying again cannot help."""


def add_routes(subscriber: Any, routes: Iterable[Route]) -> None:
    for kind, handler in routes:
        _add_route(subscriber, kind, handler)
    subscriber(_refuse, decoder=_subject)


def _add_route(subscriber: Any, kind: type[Addressed], handler: Handler) -> None:
    async def matches(message: NatsMessage) -> bool:
        return message.raw_message.subject == kind.subject

    async def decode(message: StreamMessage[Any]) -> tuple[Addressed, str | None]:
        try:
            return kind.model_validate_json(message.body), message.headers.get("traceparent")
        except ValidationError as error:
            raise Undecodable(f"Not a valid {kind.__name__}. {_describe(error)}") from None

    async def handle(decoded: tuple[Addressed, str | None]) -> Any:
        value, parent = decoded
        # A request with no parent is a page or a probe reading, which is worth no trace.
        traced = parent or isinstance(value, Message)
        with (
            telemetry.span(kind.__name__, parent=parent) if traced else nullcontext(),
            logged_as(issue=getattr(value, "issue_id", None)),
        ):
            return await handler(value)

    subscriber(handle, filter=matches, decoder=decode)


async def _subject(message: NatsMessage) -> str:
    return message.raw_message.subject


async def _refuse(subject: str) -> None:
    raise Undecodable(f"This service takes nothing on {subject}.")


def _describe(error: ValidationError) -> str:
    problems = error.errors(include_input=False)[:5]
    return "; ".join(f"{'.'.join(map(str, each['loc'])) or 'body'}: {each['msg']}" for each in problems)
