"""Stands between a program in the sandbox and the provider, for one conversation.

It adds the key, holds the program to one path, one model and its allowance, and takes the answer from the
model's own response. Code under review can reach it too, so nothing that it is sent is trusted.
"""

import asyncio
import json
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Generic

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from patchgate_runner.core.errors import ReviewFailed
from patchgate_runner.llm.answers import A, Question
from patchgate_runner.llm.briefing import prompt_file
from patchgate_runner.llm.budget import CHARS_PER_TOKEN, Allowance, CutShort
from patchgate_runner.llm.calls import CUT_OFF, SILENCE_S, CallFailed, call_model, refused
from patchgate_runner.llm.endpoints import Endpoint
from patchgate_runner.llm.prices import priced
from patchgate_runner.llm.quoting import read_answer
from patchgate_runner.llm.traffic import Heard, Json, hear, objection, with_message, with_short_results
from patchgate_runner.llm.truncation import PromptMeter
from patchgate_runner.sandbox.protocol import Log
from patchgate_runtime.errors import Outage
from patchgate_runtime.http import serving

MAX_REQUEST = 16_000_000
_PATHS = {"anthropic": "/v1/messages", "openai": "/v1/responses"}
_PASSED_ON = ("anthropic-version", "anthropic-beta", "openai-beta", "user-agent")


class Proxy(Generic[A]):
    def __init__(self, endpoint: Endpoint, question: Question[A], allowance: Allowance, log: Log) -> None:
        self._endpoint, self._question, self._allowance, self._log = endpoint, question, allowance, log
        # The answer, or why there will be none.
        self.result: asyncio.Future[A] = asyncio.get_running_loop().create_future()
        self.refused: str | None = None
        self._asked = False
        # One request at a time, so that none is admitted before the last is paid for.
        self._turn = asyncio.Lock()
        self._exchanges: set[asyncio.Task[Response]] = set()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[Path]:
        with tempfile.TemporaryDirectory(prefix="patchgate-proxy-") as folder:
            path = Path(folder, "socket")
            listener = socket.socket(socket.AF_UNIX)
            listener.bind(str(path))
            listener.listen()
            async with serving(self, listener):
                try:
                    yield path
                finally:
                    for exchange in self._exchanges:
                        exchange.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = asyncio.create_task(self._exchange(Request(scope, receive)))
        self._exchanges.add(exchange)
        await asyncio.wait([exchange])
        self._exchanges.remove(exchange)
        response = _refusal("the review is over") if exchange.cancelled() else exchange.result()
        await response(scope, receive, send)

    async def _exchange(self, request: Request) -> Response:
        vendor, model = self._endpoint.vendor, self._endpoint.model
        path = _PATHS[vendor]
        if (request.method, request.url.path) != ("POST", path):
            return _refusal(f"only POST {path} is allowed")
        if not 0 < int(request.headers.get("content-length", 0)) <= MAX_REQUEST:
            return _refusal(f"a request must state its length, of at most {MAX_REQUEST:,} bytes")
        async with self._turn:
            try:
                raw = await request.body()
                body = json.loads(raw)
                reason = "the review is over" if self.result.done() else objection(body, vendor, model)
            except (ValueError, TypeError, AttributeError, RecursionError, ClientDisconnect):
                reason = "that is not a request for a model"
            if reason:
                self._log(f"The proxy refused a request: {reason}.")
                self.refused = reason
                return _refusal(reason)
            headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
            try:
                return await self._forward(body, raw, headers)
            except (CutShort, ReviewFailed, Outage) as ending:
                self.result.set_exception(ending)
                return _refusal("the review is over")

    async def _forward(self, body: Json, raw: bytes, headers: dict[str, str]) -> Response:
        endpoint, allowance = self._endpoint, self._allowance
        allowance.admit(len(raw))
        call = partial(self._call, {**body, "stream": True}, headers)
        stream, heard = await call_model(call, endpoint, allowance, self._log)
        self._pay(heard, len(raw))
        for tool_call in heard.tool_calls:
            self._log(f"model: {tool_call[:300]}")
        if heard.refusal is not None:
            raise refused(endpoint, heard.refusal)
        if heard.cut_off:
            raise ReviewFailed(CUT_OFF)
        # An answer counts only in a conversation that holds our own question.
        if self._question.nonce.encode() in raw:
            if not self._asked:
                # After this the program may shorten its own history.
                allowance.prompt_was_cut = PromptMeter().was_cut(
                    self._question.prompt, heard.read + heard.cache_read, 0
                )
            self._asked = True
            if answer := read_answer(heard.answer or "", self._question.answer_type):
                self.result.set_result(answer)
        return Response(stream, media_type="text/event-stream")

    def _pay(self, heard: Heard, size: int) -> None:
        read = heard.read or size // CHARS_PER_TOKEN
        self._allowance.spend(
            priced(self._endpoint, read, heard.written, heard.cache_read, heard.cache_written)
        )

    async def _call(self, body: Json, headers: dict[str, str], kept: int | None) -> tuple[bytes, Heard]:
        endpoint = self._endpoint
        if kept:
            body = with_short_results(body, kept)
        if self._allowance.hurried:
            body = with_message(body, endpoint.vendor, prompt_file("last_call"))
        if endpoint.vendor == "anthropic":
            url, key = f"{endpoint.url}/v1/messages?beta=true", {"x-api-key": endpoint.key}
        else:
            url, key = f"{endpoint.url}/responses", {"authorization": f"Bearer {endpoint.key}"}
        try:
            response = await _client(asyncio.get_running_loop()).post(url, json=body, headers=headers | key)
        except httpx2.HTTPError as error:
            raise CallFailed(None, str(error) or type(error).__name__) from None
        if response.status_code != 200:
            wait = response.headers.get("retry-after", "")
            raise CallFailed(response.status_code, response.text, float(wait) if wait.isdecimal() else None)
        heard = hear(endpoint.vendor, response.content)
        if heard.context_full:
            self._pay(heard, 0)
            raise CallFailed(200, "", known_cause="context")
        if heard.broken:
            raise CallFailed(529 if "overloaded" in heard.broken else 502, heard.broken)
        return response.content, heard


@lru_cache(maxsize=1)
def _client(_loop: asyncio.AbstractEventLoop) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        timeout=httpx2.Timeout(SILENCE_S, connect=15), limits=httpx2.Limits(keepalive_expiry=4)
    )


def _refusal(reason: str) -> Response:
    error = {"type": "invalid_request_error", "message": f"patchgate refused this request: {reason}."}
    return JSONResponse({"type": "error", "error": error}, 400)
