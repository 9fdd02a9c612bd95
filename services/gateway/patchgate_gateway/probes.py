"""What supervisors and monitors read without a token."""

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST

from patchgate_gateway.backend import Gateway
from patchgate_gateway.metrics import Metrics


def router(gateway: Gateway, metrics: Metrics) -> APIRouter:
    probes = APIRouter(tags=["probes"], generate_unique_id_function=lambda route: route.name)

    @probes.get("/healthz")
    async def healthz() -> Response:
        """200 while this process answers."""
        return JSONResponse({"ok": True})

    @probes.get("/readyz")
    async def readyz() -> Response:
        """200 once a review could run, else 503. The details need a token, and are at /api/v1/diagnoses."""
        found = await gateway.diagnose(thorough=False)
        failing = [each.name for each in found.diagnoses if not (each.ok or each.optional)]
        return JSONResponse({"ready": found.ready, "waiting_for": failing}, 200 if found.ready else 503)

    @probes.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        return Response(await metrics.render(), media_type=CONTENT_TYPE_LATEST)

    return probes
