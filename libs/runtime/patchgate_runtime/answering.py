"""Middleware for requests: wraps a handler's answer, or its refusal, for FastStream to send back."""

import json
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from faststream import BaseMiddleware
from faststream.message import StreamMessage
from nats.aio.msg import Msg

from patchgate_contracts.base import RefusalKind, Refused
from patchgate_runtime.bus import encode
from patchgate_runtime.errors import Outage
from patchgate_runtime.routing import Undecodable

log = logging.getLogger(__name__)


class Answering(BaseMiddleware[Any, Any]):
    def __init__(self, service: str, raw: Msg, /, **options: Any) -> None:
        super().__init__(raw, **options)
        self._service = service

    async def consume_scope(
        self, call_next: Callable[[Any], Awaitable[Any]], msg: StreamMessage[Any]
    ) -> bytes:
        # A reply address is chosen by the asker, who must not borrow our right to other subjects.
        if not msg.reply_to.startswith("_INBOX"):
            msg.reply_to = ""
        try:
            return b'{"answer":' + encode(await call_next(msg)) + b"}"
        except Refused as refusal:
            return _refusal(refusal.kind, refusal.reason)
        except Undecodable as error:
            return _refusal("invalid", str(error))
        except Outage as error:
            return _refusal("unavailable", f"{error} Try again shortly.")
        except Exception:
            log.exception("A request on %s failed", self.msg.subject)
            return _refusal(
                "unavailable", f"The {self._service} service failed at this request. See its log."
            )


def _refusal(kind: RefusalKind, reason: str) -> bytes:
    return json.dumps({"refused": kind, "reason": reason[:5000]}).encode()
