"""The read-only git endpoint. It passes fetches through to GitHub, so that runners need no credentials."""

import base64
import secrets
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2
import jwt
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from patchgate_contracts.base import Refused
from patchgate_contracts.runs import GrantSource, Source
from patchgate_publisher.core.answers import Trouble
from patchgate_publisher.github.client import GitHub
from patchgate_publisher.jobs.kinds import Reconcile
from patchgate_publisher.jobs.queue import put
from patchgate_publisher.jobs.workers import Workers
from patchgate_publisher.records import access_to
from patchgate_publisher.settings import Settings
from patchgate_publisher.tables import Repository, SigningKey
from patchgate_runtime.errors import Outage
from patchgate_runtime.http import bind, serving
from patchgate_runtime.store import Store
from patchgate_runtime.transaction import Transaction

MAX_REQUEST_BYTES = 10_000_000
# GitHub can take long to count the objects of a large repository, but sends keep-alives meanwhile.
SILENCE_S = 120
_FETCHES = {("GET", "info/refs", "service=git-upload-pack"), ("POST", "git-upload-pack", "")}
_ASKING = ("accept", "accept-encoding", "content-encoding", "content-type", "git-protocol", "user-agent")
_ANSWERING = ("cache-control", "content-encoding", "content-type")


class GitEndpoint:
    def __init__(self, store: Store, workers: Workers, github: GitHub, settings: Settings) -> None:
        self._store, self._workers, self._github, self._settings = store, workers, github, settings

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._key = await self._workers.transact(_signing_key)
        host = self._settings.git_host
        listener = bind(host, self._settings.git_port, "PATCHGATE_GIT_HOST and PATCHGATE_GIT_PORT")
        host = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        self._url = (self._settings.git_url or f"http://{host}:{listener.getsockname()[1]}").rstrip("/")
        route = Route("/{repository_id:int}.git/{call:path}", self._serve, methods=["GET", "POST"])
        async with serving(Starlette(routes=[route]), listener):
            yield

    async def grant(self, request: GrantSource) -> Source:
        repository = await self._store.read(lambda session: session.get(Repository, request.project))
        if repository is None:
            raise Refused("not_found", f"The publisher knows no project {request.project}.")
        if not repository.reachable or repository.id is None:
            raise Refused("unavailable", repository.problem or f"{repository.name} has not been found yet.")
        expiry = time.time() + self._settings.git_ticket_s
        claims = {"sub": repository.project, "repository": repository.id, "exp": expiry}
        ticket = jwt.encode(claims, self._key, "HS256")
        return Source(url=f"{self._url}/{repository.id}.git", ticket=ticket, repository_id=repository.id)

    async def _serve(self, request: Request) -> Response:
        try:
            repository = await self._admitted(request)
            if (request.method, request.path_params["call"], request.url.query) not in _FETCHES:
                raise HTTPException(403, "This endpoint is read-only: it serves git fetch and nothing else.")
            return await self._passed_on(request, repository)
        except (Trouble, Outage, httpx2.HTTPError) as error:
            raise HTTPException(503, f"The source is out of reach for now. {error}") from None

    async def _admitted(self, request: Request) -> Repository:
        ticket = request.headers.get("authorization", "").partition(" ")[2]
        try:
            claims = jwt.decode(ticket, self._key, ["HS256"], {"require": ["exp"]})
        except jwt.PyJWTError:
            raise HTTPException(401, "The ticket is missing, forged or expired. Ask for a new one.") from None
        repository = await self._store.read(lambda session: session.get(Repository, claims["sub"]))
        if (
            repository is None
            or not repository.id == claims["repository"] == request.path_params["repository_id"]
        ):
            raise HTTPException(403, "The ticket is for another repository.")
        return repository

    async def _passed_on(self, request: Request, repository: Repository) -> Response:
        credentials, client = self._github.credentials, self._github.transport.client
        access = access_to(repository)
        token = await credentials.token(access, "source")
        login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        headers = {"accept-encoding": "identity", "authorization": f"Basic {login}"}
        headers |= {name: request.headers[name] for name in _ASKING if name in request.headers}
        asked = client.build_request(
            request.method,
            f"{repository.clone_url}/{request.path_params['call']}",
            params=request.url.query,
            headers=headers,
            content=await _body(request),
            timeout=httpx2.Timeout(self._settings.github_timeout_s, read=SILENCE_S),
        )
        answer = await client.send(asked, stream=True)
        while answer.status_code in (401, 403, 404) and credentials.is_untried(token):
            await answer.aclose()
            await credentials.outwaited(token)
            answer = await client.send(asked, stream=True)
        try:
            if answer.history or answer.status_code in (401, 403, 404):
                credentials.discard(access, "source")
                await self._workers.transact(lambda tx: put(tx, repository.project, Reconcile(locate=True)))
            if answer.status_code != 200:
                raise _failure(answer, renewable=credentials.is_app)
        except BaseException:
            await answer.aclose()
            raise
        credentials.accepted(token)
        kept = {name: answer.headers[name] for name in _ANSWERING if name in answer.headers}
        return StreamingResponse(_streamed(answer), headers=kept)


def _failure(answer: httpx2.Response, *, renewable: bool) -> HTTPException:
    """503 has the runner hand its run back, which costs nothing. Anything else fails the run."""
    status = answer.status_code
    if (
        status >= 500
        or status in (408, 429)
        or "retry-after" in answer.headers
        or (status == 401 and renewable)
    ):
        return HTTPException(503, f"GitHub answered {status}. Try again shortly.")
    return HTTPException(403, f"GitHub refused the fetch with {status}. Grant patchgate Contents: Read.")


async def _body(request: Request) -> bytes:
    """Held whole, so that it can follow a redirect. It names commits, and holds no code."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise HTTPException(413, f"A fetch request may take {MAX_REQUEST_BYTES:,} bytes.")
    return bytes(body)


async def _streamed(answer: httpx2.Response) -> AsyncIterator[bytes]:
    try:
        async for chunk in answer.aiter_raw():
            yield chunk
    finally:
        await answer.aclose()


def _signing_key(tx: Transaction) -> str:
    """Kept in the database, so that every replica accepts every other's tickets."""
    key = tx.session.get(SigningKey, "tickets") or SigningKey(purpose="tickets", secret=secrets.token_hex(32))
    tx.session.add(key)
    return key.secret
