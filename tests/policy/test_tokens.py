"""Tokens, sessions and login codes."""

import asyncio
import time

import pytest
from sqlalchemy import update

from patchgate_contracts.workspace import (
    Authenticate,
    CloseSession,
    CreateLoginCode,
    CreateToken,
    ListTokens,
    OpenSession,
    RevokeToken,
)
from patchgate_policy.settings import Settings
from patchgate_policy.tables import GrantRow
from patchgate_runtime.errors import SetupError
from patchgate_runtime.redaction import redact
from patchgate_runtime.settings import load
from tests.policy.neighbours import ADMIN_TOKEN, policy_service, refusal
from tests.support.nats import Peer, in_background


async def secret_of(around, request):
    return (await around.ask(request)).secret


async def is_refused(around, secret):
    return await refusal(around.ask(Authenticate(secret=secret)), "unauthorized")


@pytest.mark.parametrize(("role", "prefix"), [("admin", "pga_"), ("viewer", "pgv_"), ("host", "pgh_")])
async def test_a_token_shows_its_role_and_is_stored_only_as_a_hash(around, role, prefix):
    token = await around.ask(CreateToken(name=f"the {role} of this test", role=role))
    assert token.secret.startswith(prefix)
    assert redact(token.secret) == "[redacted]"
    assert (await around.ask(Authenticate(secret=token.secret))).role == role

    stored = b"".join(path.read_bytes() for path in around.folder.glob("policy.db*"))
    assert token.name.encode() in stored
    assert token.secret.encode() not in stored
    assert ADMIN_TOKEN.encode() not in stored


async def test_revoking_a_token_ends_it_and_its_sessions_and_codes_at_once(around):
    token = await around.ask(CreateToken(name="li", role="viewer"))
    session = await secret_of(around, OpenSession(secret=token.secret))
    code = await secret_of(around, CreateLoginCode(secret=token.secret))
    assert (await around.ask(Authenticate(secret=session))).id == token.id

    await around.ask(RevokeToken(token_id=token.id))
    assert await is_refused(around, token.secret)
    assert await is_refused(around, session)
    assert await refusal(around.ask(OpenSession(secret=code)), "unauthorized")


async def test_a_login_code_opens_one_session_and_is_no_token(around):
    code = await secret_of(around, CreateLoginCode(secret=ADMIN_TOKEN))
    assert await is_refused(around, code)
    tries = await asyncio.gather(
        *(around.ask(OpenSession(secret=code)) for _ in range(4)), return_exceptions=True
    )
    [session] = [each.secret for each in tries if not isinstance(each, Exception)]
    assert (code[:4], session[:4]) == ("pgl_", "pgs_")

    assert await refusal(around.ask(OpenSession(secret=session)), "unauthorized")
    await around.ask(CloseSession(secret=session))
    assert await is_refused(around, session)


async def test_sessions_and_codes_expire(around):
    session = await secret_of(around, OpenSession(secret=ADMIN_TOKEN))
    code = await secret_of(around, CreateLoginCode(secret=ADMIN_TOKEN))
    age = update(GrantRow).values(expires_at=GrantRow.expires_at - 15 * 86_400)
    await around.policy.store.transact(lambda tx: tx.session.exec(age))
    assert await is_refused(around, session)
    assert "expired" in await refusal(around.ask(OpenSession(secret=code)), "unauthorized")


async def test_a_host_cannot_log_in(around):
    host = await secret_of(around, CreateToken(name="laptop", role="host"))
    assert await refusal(around.ask(OpenSession(secret=host)), "forbidden")


async def test_tokens_are_listed_in_pages(around):
    made = [(await around.ask(CreateToken(name=f"n{n}", role="viewer"))).id for n in range(4)]
    page = await around.ask(ListTokens(after=made[0], limit=2))
    last = await around.ask(ListTokens(after=page.next, limit=2))
    assert ([token.id for token in page.items + last.items], last.next) == (made[1:], None)


async def test_the_admin_token_is_generated_once_and_replaced_by_the_environments(nats, start, tmp_path):
    ask, path = (await start(Peer("gateway", nats))).bus.ask, tmp_path / "admin-token"
    async with in_background(policy_service(nats, tmp_path)):
        generated = path.read_text().strip()
        session = (await ask(OpenSession(secret=generated))).secret
    assert path.stat().st_mode & 0o777 == 0o600

    async with in_background(policy_service(nats, tmp_path)):
        admin = await ask(Authenticate(secret=session))
        assert "PATCHGATE_ADMIN_TOKEN" in await refusal(ask(RevokeToken(token_id=admin.id)), "conflict")
    async with in_background(policy_service(nats, tmp_path, admin_token=ADMIN_TOKEN)):
        assert (await ask(Authenticate(secret=ADMIN_TOKEN))).role == "admin"
        for old in (generated, session):
            assert await refusal(ask(Authenticate(secret=old)), "unauthorized")


async def test_a_restore_ends_only_what_was_made_before_it_at_every_later_start(nats, start, tmp_path):
    ask = (await start(Peer("gateway", nats))).bus.ask

    async def a_token_and_a_session():
        made = (CreateToken(name="n", role="viewer"), OpenSession(secret=ADMIN_TOKEN))
        return [Authenticate(secret=(await ask(request)).secret) for request in made]

    async with in_background(policy_service(nats, tmp_path, admin_token=ADMIN_TOKEN)):
        before, restored_at, after = await a_token_and_a_session(), time.time(), await a_token_and_a_session()
    async with in_background(
        policy_service(nats, tmp_path, admin_token=ADMIN_TOKEN, restored_at=restored_at)
    ):
        assert all([await refusal(ask(each), "unauthorized") for each in before])
        assert [(await ask(each)).role for each in after] == ["viewer", "admin"]


def test_a_wrong_model_stops_the_service_with_its_remedy(monkeypatch):
    monkeypatch.setenv("PATCHGATE_MODEL", "gpt")
    with pytest.raises(SetupError, match=r"PATCHGATE_MODEL.*provider:model"):
        load(Settings)
