"""Caps what all request bodies together may hold of memory. Each route caps its own."""

import asyncio

from fastapi import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

TOTAL_BYTES = 96 * 2**20
# Large bodies stop short of the total, so that they cannot crowd out ordinary requests.
LARGE_BYTES, TOTAL_WITH_LARGE_BYTES = 2**20, 64 * 2**20
# A sender that stalls would otherwise keep its share for ever.
DEADLINE_S = 60


class BodyBudget:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._held = app, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size, deadline = 0, asyncio.get_running_loop().time() + DEADLINE_S
        complete = False

        async def counted() -> Message:
            nonlocal size, complete
            if complete:
                return await receive()
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"body: it took more than {DEADLINE_S} s to arrive.") from None
            complete, more = not message.get("more_body"), len(message.get("body", b""))
            size, self._held = size + more, self._held + more
            if more and self._held > (TOTAL_WITH_LARGE_BYTES if size > LARGE_BYTES else TOTAL_BYTES):
                reason = "Too many large requests are arriving at once. Try again shortly."
                raise HTTPException(503, reason, {"Retry-After": "2"})
            return message

        try:
            await self._app(scope, counted, send)
        finally:
            self._held -= size
