"""Tokens, and links that log a browser in."""

from fastapi import Request

from patchgate_contracts.answers import LoginLink
from patchgate_contracts.base import Page
from patchgate_contracts.workspace import (
    CreateLoginCode,
    CreateToken,
    Identity,
    ListTokens,
    NewToken,
    RevokeToken,
    Token,
)
from patchgate_gateway.api.guard import EVERY_ROLE, Call, guarded, only
from patchgate_gateway.api.parameters import Paging
from patchgate_gateway.inputs import TokenOrder

router = guarded("tokens")


@router.get("/me", openapi_extra=EVERY_ROLE)
async def get_identity(call: Call) -> Identity:
    """Who is calling, and their role in each project."""
    return call.token


@router.post("/tokens", status_code=201)
async def create_token(call: Call, order: TokenOrder) -> NewToken:
    return await call.ask(CreateToken(**order.given()))


@router.get("/tokens", openapi_extra=only("admin"))
async def list_tokens(call: Call, paging: Paging) -> Page[Token]:
    return await call.ask(ListTokens(**dict(paging)))


@router.delete("/tokens/{id}", status_code=204)
async def revoke_token(call: Call, id: str) -> None:
    """Takes effect at once, for its sessions and open streams too."""
    await call.ask(RevokeToken(token_id=id))


@router.post("/login-links", status_code=201, openapi_extra=only("admin", "viewer"))
async def create_login_link(call: Call, request: Request) -> LoginLink:
    """The link works once, within half an hour."""
    code = await call.ask(CreateLoginCode(secret=call.access.secret))
    address = call.gateway.settings.public_url or str(request.base_url)
    return LoginLink(url=f"{address.rstrip('/')}/login?code={code.secret}")
