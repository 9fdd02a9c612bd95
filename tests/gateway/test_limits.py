"""Each limit on input, just past it and at its worst below it, on a gateway capped at 512 MiB."""

import asyncio
import hashlib
import hmac
import json
import os
import resource
import sys
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from patchgate_gateway.api.guard import MAX_BODY_BYTES as API_BYTES
from patchgate_gateway.api.hosts import MAX_CHUNK_BYTES
from patchgate_gateway.dashboard.forms import MAX_FORM_BYTES
from patchgate_gateway.webhooks import MAX_BODY_BYTES as WEBHOOK_BYTES
from patchgate_gateway.webhooks import MAX_JSON_MARKS
from tests.gateway.installation import answered, bearer
from tests.policy.neighbours import ADMIN_TOKEN
from tests.support.cluster import Member
from tests.support.nats import free_port
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap and the peak are read as on Linux")

CAP = 512 * 2**20
SECRET = "a-webhook-secret-for-tests"
EVENT = b'{"repository": {"full_name": "a/b"}, "pull_request": {"number": 1}, "more": %s}'
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture(scope="module")
async def capped(site):
    """A second gateway of the installation, as a process of its own."""
    port = free_port()
    settings = {"PATCHGATE_NATS_URL": site.nats.url("gateway"), "PATCHGATE_PORT": str(port)}
    environment = {**os.environ, **settings, "GITHUB_WEBHOOK_SECRET": SECRET}
    command = [sys.executable, "-m", "patchgate", "serve", "gateway"]
    gateway = Member("capped", site.folder, command, environment, "ready\n")
    await gateway.start()
    resource.prlimit(gateway.pid, resource.RLIMIT_DATA, (CAP, CAP))
    options = {"headers": bearer(ADMIN_TOKEN), "timeout": 90, "trust_env": False}
    async with httpx2.AsyncClient(base_url=f"http://127.0.0.1:{port}", **options) as client:
        client.pid = gateway.pid
        yield client
    await gateway.kill()


@pytest.fixture
async def client(capped):
    yield capped
    answered(await capped.get("/api/v1/projects"))
    peak_kib = int(Path(f"/proc/{capped.pid}/status").read_text().split("VmHWM:")[1].split()[0])
    assert peak_kib * 1024 < CAP


def deliver(client, body):
    signature = hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()
    headers = {"X-GitHub-Event": "pull_request", "X-Hub-Signature-256": f"sha256={signature}"}
    return client.post("/webhooks/github", content=body, headers=headers)


def filled(template, unit, size):
    return template.replace(b"*", unit * ((size - len(template) + 1) // len(unit))).ljust(size)


def with_most_values(unit, marks, extra=0):
    """The costliest values up to their limit, and then a string that takes four bytes a character."""
    values = unit * ((MAX_JSON_MARKS - 20) // marks + extra)
    return filled(EVENT % ('[%b"😀*"]'.encode() % values), b"x", WEBHOOK_BYTES)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (lambda: filled(b"payload=" + EVENT % b'"*"', b"%41", WEBHOOK_BYTES), 202),
        (lambda: filled(b"payload=" + EVENT % b'"*"', b"=", WEBHOOK_BYTES), 202),
        (lambda: filled(b"payload=" + EVENT % b'"*"', b"%41", WEBHOOK_BYTES + 1), 413),
        (lambda: with_most_values(b'{"":{"":{"":{}}}},', 8), 202),
        (lambda: with_most_values(b"[[[[[[[0]]]]]]],", 8), 202),
        (lambda: with_most_values(b"{},", 2, extra=10), 413),
        (lambda: filled(EVENT % b"[*0]", b"{},", WEBHOOK_BYTES), 413),
        (lambda: filled(b"payload=" + EVENT % b"[*0]", b"%5B]%2C", WEBHOOK_BYTES), 413),
        (lambda: filled(EVENT % b"1*", b"0", WEBHOOK_BYTES), 400),
    ],
    ids=[
        "escapes",
        "equals",
        "form past",
        "objects",
        "lists",
        "values past",
        "all values",
        "escaped",
        "digits",
    ],
)
async def test_a_signed_webhook(client, body, status):
    answered(await deliver(client, body()), status)


async def test_many_large_unsigned_webhooks_at_once_do_not_keep_out_an_ordinary_one(client):
    head = f"POST /webhooks/github HTTP/1.1\r\nHost: x\r\nContent-Length: {WEBHOOK_BYTES}\r\n\r\n".encode()
    all_but_the_end, senders = head + bytes(WEBHOOK_BYTES - 1), []
    for _ in range(24):
        senders.append(await asyncio.open_connection("127.0.0.1", client.base_url.port))
        senders[-1][1].write(all_but_the_end)
        with suppress(ConnectionError):
            await senders[-1][1].drain()

    assert b" 503 " in await senders[-1][0].readline()
    answered(await deliver(client, EVENT % b"0"), 202)

    for _, writer in senders:
        writer.close()

    async def takes_a_large_one():
        return answered(await deliver(client, filled(EVENT % b'"*"', b"x", WEBHOOK_BYTES)), 202)

    await until(takes_a_large_one)


@pytest.mark.parametrize("start", [b"GET /", b"GET / HTTP/1.1\r\nName: ", b"GET / HTTP/1.1\r\n"])
async def test_an_address_or_headers_without_end_are_cut_off(client, start):
    _, writer = await asyncio.open_connection("127.0.0.1", client.base_url.port)
    writer.write(start)
    with pytest.raises(ConnectionError):
        for _ in range(32):
            writer.write(b"a:b\r\n" * 200_000 if start.endswith(b"\n") else b"a" * 1_000_000)
            await writer.drain()
    writer.close()


async def test_the_longest_token_and_parameters(client):
    answered(await client.get("/api/v1/issues", headers=bearer("x" * 60_000)), 401)
    answered(await client.get("/api/v1/issues?" + "limit=1&" * 7500), 422)
    answered(await client.get("/api/v1/issues/" + "x" * 500), 404)
    answered(await client.get("/api/v1/issues/" + "x" * 501), 422)


async def test_a_body_for_the_api(client, site):
    host = bearer((await site.token("host"))["secret"])
    for path, limit in (("host/claim", API_BYTES), ("host/runs/x/progress", MAX_CHUNK_BYTES)):
        unknown_fields = json.dumps({f"{n:x}": 0 for n in range(limit // 12)}).encode()
        wrong_items = filled(b'{"projects": [*0], "text": 0}', b"{},", limit)
        for body, status in ((unknown_fields, 422), (wrong_items, 422), (wrong_items + b" ", 413)):
            answered(await client.post(f"/api/v1/{path}", content=body, headers=host), status)


async def test_a_form_from_someone_who_is_not_signed_in(client):
    for body, status in (
        (filled(b"token=*", b"%41", MAX_FORM_BYTES), 401),
        (filled(b"token=*", b"%01", MAX_FORM_BYTES), 422),
        (filled(b"*", b"a=&", MAX_FORM_BYTES), 422),
        (filled(b"token=*", b"x", MAX_FORM_BYTES + 1), 422),
    ):
        assert (await client.post("/login", content=body, headers=FORM)).status_code == status
