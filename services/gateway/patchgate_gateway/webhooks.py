"""GitHub's webhooks: checked, turned into hints, and stored before they are acknowledged."""

import binascii
import hashlib
import hmac
import re

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic_core import from_json
from starlette.requests import ClientDisconnect

from patchgate_gateway.normalise import Ignored, normalise
from patchgate_runtime import telemetry
from patchgate_runtime.bus import Bus
from patchgate_runtime.errors import Outage

MAX_BODY_BYTES = 25 * 2**20
# Parsed, each value can take two hundred bytes. Counting the marks `{[,:` bounds them beforehand.
MAX_JSON_MARKS = 1_000_000
_DELIVERY_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)
_TOO_LARGE = "The body is over 25 MB, which GitHub never sends."
_BAD_SIGNATURE = "The signature is missing or wrong. Give the webhook the secret in GITHUB_WEBHOOK_SECRET."


def router(bus: Bus, secret: str | None) -> APIRouter:
    routes = APIRouter()

    @routes.post("/webhooks/github", status_code=202, tags=["webhooks"])
    async def receive_webhook(request: Request) -> JSONResponse:
        """202 once the event is stored; 200, with the reason, for one that needs no action."""
        if not secret:
            raise HTTPException(403, "Webhooks are refused until GITHUB_WEBHOOK_SECRET is set.")
        body = await _signed_body(request, secret)
        hint = normalise(request.headers.get("x-github-event", "").lower(), _payload(body))
        if isinstance(hint, Ignored):
            return JSONResponse({"ignored": hint.reason})
        delivery = request.headers.get("x-github-delivery", "")
        if not _DELIVERY_ID.fullmatch(delivery):
            # A hint that is stored twice does no harm, and one that is taken for a repeat would be lost.
            delivery = ""
        try:
            with telemetry.span("webhook", kind=hint.kind, delivery=delivery):
                await bus.publish(hint, message_id=delivery or None)
        except Outage:
            reason = "The bus is down, so the event was not stored. The next reconcile will find the change."
            raise HTTPException(503, reason) from None
        return JSONResponse({"stored": hint.kind}, 202)

    return routes


async def _signed_body(request: Request, secret: str) -> bytearray:
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise HTTPException(413, _TOO_LARGE)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    given = request.headers.get("x-hub-signature-256", "").lower()
    if not hmac.compare_digest(expected.encode(), given.encode()):
        raise HTTPException(401, _BAD_SIGNATURE)
    return body


def _payload(body: bytes | bytearray) -> object:
    # A webhook whose content type is left at GitHub's default arrives as a form with one field.
    if body.startswith(b"payload="):
        # Quoted-printable differs only in its escape. urllib's decoder takes eighty bytes for each one read.
        escaped = body[len(b"payload=") :].replace(b"=", b"=3D").translate(bytes.maketrans(b"%+", b"= "))
        body = binascii.a2b_qp(escaped)
    if sum(map(body.count, b"{[,:")) > MAX_JSON_MARKS:
        raise HTTPException(413, "The body holds far more values than any event that patchgate uses.")
    try:
        return from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise HTTPException(400, f"The body is not JSON: {error}.") from None
