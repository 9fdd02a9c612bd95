"""The way of every request: log, faults, access, limits, the endpoint, and ETags."""

import asyncio
import hashlib
import inspect
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from pydantic_core import from_json, to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from patchgate_testkit.github import access, endpoints  # noqa: F401  (importing declares the routes)
from patchgate_testkit.github.faults import Fault
from patchgate_testkit.github.records import Call, Refusal, not_found
from patchgate_testkit.github.routing import Answer, Asked, Route, find_route

if TYPE_CHECKING:
    from patchgate_testkit.github.hub import GitHub


class Server:
    def __init__(self, hub: "GitHub") -> None:
        self.hub = hub
        self.closing = asyncio.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            asked, route = await self._read(Request(scope, receive))
        except ClientDisconnect:
            return
        call, faults = asked.call, self.hub.faults
        await faults.pause(call, after=False)
        fault = faults.fault_for(call)
        if fault is None or fault.after or str(fault.kind).endswith("_limit"):
            answer = await self._answer(asked, route, fault)
            await faults.pause(call, after=True)
        if fault:
            call.fault = f"{fault.kind} {'after' if fault.after else 'before'}"
            if isinstance(fault.kind, int):
                answer = Answer(fault.kind, Refusal(fault.kind, fault.message).body)
            elif fault.kind == "web_page":
                answer = Answer(200, b"<!DOCTYPE html>\n<h1>Back soon</h1>\n", {"content-type": "text/html"})
            elif fault.kind in ("drop", "silence"):
                await self._hang_up(fault, receive, send)
                return
        await self._respond(asked, answer)(scope, receive, send)

    async def _read(self, request: Request) -> tuple[Asked, Route | None]:
        hub, raw = self.hub, await request.body()
        path = re.sub(r"^/api/v3(?=/)|^/api(?=/graphql$)", "", request.scope["path"])
        if (by_id := re.match(r"/repositories/(\d+)", path)) and (
            repo := hub.repositories.get(int(by_id[1]))
        ):
            path = f"/repos/{repo.full_name}{path[by_id.end() :]}"
        route, names = find_route(request.method, path)
        call = Call(request.method, route.template if route else path, path, dict(request.query_params))
        if route and route.auth != "git":
            with suppress(ValueError):
                call.request = from_json(raw)
        hub.calls.append(call)
        hub.totals.update(("calls", f"{call.method} {call.route}"))
        url = str(request.base_url).rstrip("/") + request.scope["raw_path"].decode()
        return Asked(hub, call, names, request.headers, raw, url), route

    async def _answer(self, asked: Asked, route: Route | None, fault: Fault | None) -> Answer:
        try:
            if route is None:
                raise not_found()
            access.authenticate(asked, route)
            self._charge(asked, route, fault)
            access.authorise(asked, route)
            if asked.raw and asked.call.request is None and route.auth in ("token", "jwt"):
                raise Refusal(400, "Problems parsing JSON")
            result = route.handler(asked)
            result = await result if inspect.isawaitable(result) else result
        except Refusal as refusal:
            return Answer(refusal.status, refusal.body, refusal.headers)
        return result if isinstance(result, Answer) else Answer(route.status, result)

    def _charge(self, asked: Asked, route: Route, fault: Fault | None) -> None:
        limits = self.hub.limits
        quota = asked.token.quota if route.auth == "token" else f"{route.auth} {asked.call.login}"
        if fault and str(fault.kind).endswith("_limit"):
            limits.block(quota, fault.seconds, primary=fault.kind == "primary_limit", status=fault.status)
            raise limits.refusal(quota)
        if route.template != "/rate_limit":
            limits.check(quota)
            asked.call.counted = route.auth == "token"

    def _respond(self, asked: Asked, answer: Answer) -> Response:
        call, headers = asked.call, asked.answer_headers
        call.status = answer.status
        if answer.body is None or isinstance(answer.body, bytes):
            content = answer.body or b""
        else:
            call.answer, content = answer.body, to_json(answer.body)
            headers["content-type"] = "application/json; charset=utf-8"
        if call.method == "GET" and answer.status == 200:
            # An ETag holds for one token only.
            holder = asked.headers.get("authorization", "").encode()
            tag = f'"{hashlib.sha256(holder + content).hexdigest()}"'
            headers["etag"] = f"W/{tag}"
            if asked.headers.get("if-none-match", "").removeprefix("W/") == tag:
                call.status, call.counted, call.answer, content = 304, False, None, b""
                headers.pop("link", None)
        if call.counted:
            self.hub.limits.used[asked.token.quota] += 1
            self.hub.totals["counted"] += 1
        if hasattr(asked, "token"):
            state = self.hub.limits.state(asked.token.quota)
            headers |= {f"x-ratelimit-{name}": str(value) for name, value in state.items()}
        return Response(content, call.status, headers | answer.headers)

    async def _hang_up(self, fault: Fault, receive: Receive, send: Send) -> None:
        if fault.kind == "silence":
            waits = [asyncio.ensure_future(receive()), asyncio.ensure_future(self.closing.wait())]
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            for wait in waits:
                wait.cancel()
        # ASGI has no way to drop a connection, so this goes to uvicorn's transport.
        send.__self__.transport.abort()  # type: ignore[attr-defined]
        await receive()
