"""The dashboard: pages rendered on the server, and kept live by server-sent events."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from patchgate_contracts.base import Refused
from patchgate_gateway.backend import Gateway
from patchgate_gateway.dashboard.pages import (
    events,
    insights,
    login,
    overview,
    projects,
    settings,
    steering,
    tasks,
    thread,
)
from patchgate_gateway.dashboard.rendering import problem_page

PAGES = (login, overview, thread, steering, tasks, insights, settings, projects, events)


def mount(app: FastAPI, gateway: Gateway) -> None:
    app.state.dashboard = gateway
    for page in PAGES:
        app.include_router(page.router, include_in_schema=False)
    app.mount("/static", _Assets(directory=Path(__file__).parent / "static"))
    not_found = app.router.default

    async def unknown_address(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if "text/html" in request.headers.get("accept", "") and not scope["path"].startswith("/api/"):
            answer = problem_page(request, Refused("not_found", "There is no page at this address."))
            await answer(scope, receive, send)
        else:
            await not_found(scope, receive, send)

    app.router.default = unknown_address


class _Assets(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        # Checked at each use, so that an upgrade never pairs new pages with old styles.
        response = super().file_response(*arguments, **options)
        response.headers["Cache-Control"] = "no-cache"
        return response
