"""Turns a request into its answer or its refusal."""

import json
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from nats.aio.msg import Msg
from pydantic import BaseModel, ValidationError

from patchgate_contracts.base import RefusalKind, Refused, Request
from patchgate_runtime import telemetry
from patchgate_runtime.bus import encode
from patchgate_runtime.delivery import describe_invalid
from patchgate_runtime.errors import Outage

log = logging.getLogger(__name__)

Answerer = Callable[[Any], Awaitable[BaseModel]]


async def answer(raw: Msg, kind: type[Request[Any]], answerer: Answerer) -> bytes:
    try:
        request = kind.model_validate_json(raw.data)
    except ValidationError as error:
        return _refusal("invalid", describe_invalid(error))
    parent = (raw.headers or {}).get("traceparent")
    try:
        if parent is None:
            return _wrapped(await answerer(request))
        with telemetry.span(kind.__name__, parent=parent):
            return _wrapped(await answerer(request))
    except Refused as refusal:
        return _refusal(refusal.kind, refusal.reason)
    except Outage as error:
        return _refusal("unavailable", f"{error} Try again shortly.")
    except Exception:
        log.exception("%s failed", kind.__name__)
        return _refusal("unavailable", f"The {kind.recipient} service failed at this request. See its log.")


def _wrapped(value: BaseModel) -> bytes:
    return b'{"answer":' + encode(value) + b"}"


def _refusal(kind: RefusalKind, reason: str) -> bytes:
    return json.dumps({"refused": kind, "reason": reason[:5000]}).encode()
