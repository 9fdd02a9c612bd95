"""The scripted model's HTTP server, and the controls that a test has over it."""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from patchgate_runtime.http import bind, serving
from patchgate_testkit.model import replies, wire
from patchgate_testkit.model.conversation import Conversation, Protocol
from patchgate_testkit.model.replies import Error, Script, Stall, Text

KEY = "key-for-the-scripted-model"
_PATHS: dict[str, Protocol] = {
    "/v1/messages": "messages",
    "/v1/chat/completions": "chat",
    "/v1/responses": "responses",
}


class ScriptedModel:
    """Until it is given a script, it finds nothing, and lets every finding stand at a second look."""

    def __init__(
        self, *, delay_s: float = 0, keep: int = 200, speaks: tuple[Protocol, ...] = tuple(_PATHS.values())
    ) -> None:
        self.delay_s = delay_s
        self.url = ""
        # The last `keep` requests, and how many there were in all.
        self.requests: deque[Conversation] = deque(maxlen=keep)
        self.request_count = 0
        # Requests that are being held or stalled, and whose client still waits.
        self.held = 0
        self._speaks = speaks
        self._script = replies.review()
        self._second_look = replies.second_look("stands")
        self._next: deque[Script] = deque()
        self._released = asyncio.Event()
        self._released.set()
        self._closing = asyncio.Event()

    def script(self, *turns: Script) -> None:
        """What it does in each turn of a conversation; the last repeats. A function may choose instead."""
        self._script = replies.in_turn(*turns)

    def script_second_look(self, *turns: Script) -> None:
        self._second_look = replies.in_turn(*turns)

    def interject(self, *scripts: Script) -> None:
        """Used once each, for the next requests from anyone, ahead of the script: a passing outage, say."""
        self._next.extend(scripts)

    def hold(self) -> None:
        """Requests wait from now on. Each is answered by the script that stands when it is released."""
        self._released.clear()

    def release(self) -> None:
        self._released.set()

    @property
    def environment(self) -> dict[str, str]:
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
        }

    @asynccontextmanager
    async def serving(self, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[Self]:
        listener = bind(host, port, "the scripted model's port")
        self.url = f"http://{host}:{listener.getsockname()[1]}"
        self._closing.clear()
        async with serving(self, listener):
            try:
                yield self
            finally:
                self._closing.set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._respond(Request(scope, receive))
        except ClientDisconnect:
            response = _refusal(Error(503, "The scripted model is stopping.", None))
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        protocol = _PATHS.get(request.url.path)
        if protocol is None or protocol not in self._speaks or request.method != "POST":
            return JSONResponse({"detail": "Not Found"}, 404)
        body = await request.body()
        key = request.headers.get("x-api-key") or request.headers.get("authorization", "")
        try:
            conversation = Conversation.read(
                protocol, key.removeprefix("Bearer "), json.loads(body), len(body)
            )
        except (ValueError, KeyError, TypeError, AttributeError) as mistake:
            return _refusal(Error(400, f"This is no {protocol} request: {mistake!r}", None))
        self.requests.append(conversation)
        self.request_count += 1
        if not self._released.is_set():
            await self._wait(self._released, request)
        if self.delay_s:
            await asyncio.sleep(self.delay_s)
        script = self._second_look if conversation.is_second_look else self._script
        reply = replies.decide(self._next.popleft() if self._next else script, conversation)
        if isinstance(reply, Error):
            return _refusal(reply)
        streamed = conversation.body.get("stream")
        media_type = "text/event-stream" if streamed else "application/json"
        if isinstance(reply, Stall):
            opening = wire.events(conversation, Text(""))[0] if streamed else b"{"
            return StreamingResponse(self._stalled(opening), media_type=media_type)
        if streamed:
            return Response(b"".join(wire.events(conversation, reply)), media_type=media_type)
        return JSONResponse(wire.whole(conversation, reply))

    async def _wait(self, event: asyncio.Event, request: Request) -> None:
        endings = [
            asyncio.ensure_future(end) for end in (event.wait(), request.receive(), self._closing.wait())
        ]
        self.held += 1
        try:
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            if not endings[0].done():
                raise ClientDisconnect
        finally:
            self.held -= 1
            for ending in endings:
                ending.cancel()

    async def _stalled(self, opening: bytes) -> AsyncIterator[bytes]:
        yield opening
        self.held += 1
        try:
            await self._closing.wait()
        finally:
            self.held -= 1


def _refusal(error: Error) -> Response:
    headers = {} if error.retry_after_s is None else {"retry-after": f"{error.retry_after_s:g}"}
    return JSONResponse(wire.failure(error), error.status, headers)
