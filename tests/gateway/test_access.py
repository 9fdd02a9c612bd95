"""Who may call what. The routes are read from OpenAPI, so that a new one is tested too."""

import re

import pytest

from patchgate_contracts.workspace import OpenSession
from tests.gateway.installation import answered, bearer

FOR_HOSTS_ALONE = {"POST /host/claim", "POST /host/runs/{id}/progress", "POST /host/runs/{id}/finish"}
FOR_WAITING = {
    "GET /projects",
    "GET /projects/{key}",
    "GET /projects/{key}/pull-requests/{number}",
    "GET /issues",
    "GET /issues/{id}",
    "GET /threads/{id}/pr/review",
    "GET /events",
    "GET /me",
}


@pytest.fixture(scope="module")
async def routes(site):
    paths = (await site.get(f"{site.url}/openapi.json"))["paths"]
    under_api = {path.removeprefix("/api/v1"): methods for path, methods in paths.items() if "/api/" in path}
    found = {f"{method.upper()} {path}" for path, methods in under_api.items() for method in methods}
    assert len(found) > 40
    return found


async def open_to(site, routes, authorization, refused_with):
    admitted = set()
    for route in routes:
        method, path = re.sub(r"{\w+}", "1", route).split()
        async with site.api.stream(method, path, headers=authorization) as response:
            assert response.status_code < 500, route
            if response.status_code != refused_with:
                admitted.add(route)
    return admitted


@pytest.mark.parametrize("header", ["", "Bearer unknöwn".encode()])
async def test_nothing_is_open_without_a_valid_token(site, routes, header):
    assert await open_to(site, routes, {"Authorization": header}, 401) == set()


async def test_a_viewer_only_reads_and_signs_in(site, routes):
    viewer = bearer((await site.token("viewer"))["secret"])
    reading = {route for route in routes if route.startswith("GET")}
    assert await open_to(site, routes, viewer, 403) == reading - {"GET /tokens"} | {"POST /login-links"}


async def test_a_host_decides_nothing_and_reads_only_what_waiting_needs(site, routes):
    host = bearer((await site.token("host"))["secret"])
    assert await open_to(site, routes, host, 403) == FOR_HOSTS_ALONE | FOR_WAITING


async def test_an_admin_does_everything_but_a_hosts_work(site, routes):
    assert await open_to(site, routes, {}, 403) == routes - FOR_HOSTS_ALONE


async def test_revoking_a_token_refuses_its_next_call_and_ends_its_stream(site, repo):
    token = await site.token("viewer")
    assert token["secret"] not in (await site.api.get("/tokens")).text
    async with site.api.stream("GET", "/events", headers=bearer(token["secret"])) as events:
        answered(await site.api.delete(f"/tokens/{token['id']}"), 204)
        issue = await repo.new_issue()
        assert issue.id.encode() not in await events.aread()
    answered(await site.api.get("/issues", headers=bearer(token["secret"])), 401)


async def test_a_login_link_carries_a_code_that_opens_a_session(site):
    link = answered(await site.api.post("/login-links"), 201)["url"]
    assert link.startswith(f"{site.url}/login?code=pgl_")
    code = link.rpartition("=")[2]
    answered(await site.api.get("/issues", headers=bearer(code)), 401)
    assert (await site.ask(OpenSession(secret=code))).secret.startswith("pgs_")
