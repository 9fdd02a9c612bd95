"""Mock GitHub's answers fit GitHub's OpenAPI description, for every operation in it."""

from dataclasses import replace

import pytest

from tests.support.openapi import OpenApi
from tests.testkit.github_client import R, a_world, as_app, at


@pytest.fixture
async def world(tmp_path):
    async with a_world(tmp_path) as world:
        yield world


@pytest.fixture
def openapi(github_fixtures):
    return OpenApi(github_fixtures)


async def call_as_app(world, app):
    world.github.send_webhooks(f"{world.github.url}/hook")
    world.pr.label("bug")
    await world.github.webhooks.delivered()
    delivery = f"/app/hook/deliveries/{world.github.webhooks.deliveries[0].id}"
    await world.post(f"{delivery}/attempts", headers=as_app(app))
    await world.github.webhooks.delivered()
    world.github.send_webhooks(None)
    for path in ("/app", "/app/installations", f"{R}/installation", "/app/hook/deliveries", delivery):
        await world.get(path, headers=as_app(app))
    world.github.manifests["code"] = {"owner": "acme"}
    await world.post("/app-manifests/code/conversions")


async def write(world):
    pull, head = f"{R}/pulls/1", world.pr.head
    review = f"{pull}/reviews/{(await world.review('APPROVE', comments=[at(5)])).json()['id']}"
    await world.put(review, json={"body": "Edited"})
    await world.put(f"{review}/dismissals", json={"message": "Stale"})
    await world.post(f"{pull}/comments/{world.pr.review_comments[0].id}/replies", json={"body": "Fixed"})
    draft = await world.post(f"{pull}/reviews", json={})
    await world.delete(f"{pull}/reviews/{draft.json()['id']}")
    comment = (await world.post(f"{R}/issues/1/comments", json={"body": "Hello"})).json()["url"]
    await world.patch(comment, json={"body": "Edited"})
    await world.post(f"{comment}/reactions", json={"content": "eyes"})
    run = (await world.post(f"{R}/check-runs", json={"name": "patchgate", "head_sha": head})).json()["url"]
    await world.patch(run, json={"conclusion": "success", "output": {"title": "Fine", "summary": "Fine"}})
    await world.post(f"{R}/statuses/{head}", json={"state": "success"})
    return review


async def test_every_described_operation_is_served_and_conforms(world, openapi):
    repo, app = world.repo, world.github.install_app()
    app.accept_permissions(contents="write", statuses="write", administration="read")
    repo.require_checks("patchgate")
    repo.require_checks("patchgate", ruleset=True, app_id=app.id)
    fork = repo.open_pull_request("theirs", {"b": "1"}, fork=True, author="eve")
    fork.delete_fork()
    fork.finish_ci("patchgate")
    repo.commit("release", {"c": "1"})
    await world.get("/user")
    await call_as_app(world, app)
    world.headers.update(await world.as_installation(app, repositories=["web"]))
    review = await write(world)
    for path in (
        *(
            "/rate_limit",
            "/installation/repositories",
            R,
            f"{R}/pulls",
            f"{R}/pulls/2",
            review,
            f"{review}/comments",
        ),
        *(f"{R}/pulls/1{part}" for part in ("", "/comments", "/files", "/reviews")),
        *(
            f"{R}/commits/{world.pr.head}/{part}"
            for part in ("pulls", "check-runs", "check-suites", "status")
        ),
        *(
            f"{R}/branches/main",
            f"{R}/branches/main/protection/required_status_checks",
            f"{R}/rules/branches/main",
        ),
        *(f"{R}/collaborators/eve/permission", f"{R}/compare/release...fix", f"{R}/issues/1/comments"),
    ):
        await world.get(path)
    await world.put(f"{R}/pulls/1/merge", json={"sha": world.pr.head})
    await world.get(f"{R}/pulls/1")
    fork.retarget("release")
    later = await world.put(f"{R}/pulls/2/merge-async", json={"sha": fork.head})
    await world.get(f"{R}/pulls/2/merge-async/{later.json()['details']['uuid']}")
    await world.delete("/installation/token")

    calls = [call for call in world.github.calls if call.path != "/hook"]
    assert [call for call in calls if call.status >= 300] == []
    assert {(call.method, call.route) for call in calls} == openapi.operations.keys()
    assert openapi.problems(calls) == []


async def test_refusals_conform(world, openapi):
    world.github.faults.fail("GET", "/files", 503)
    await world.get(f"{R}/pulls/1/files")
    await world.get(f"{R}/pulls/9")
    await world.review(comments=[at(20)])
    await world.post(f"{R}/issues/1/comments", json={"body": " "})
    await world.put(f"{R}/pulls/1/merge", json={"sha": "0" * 40})
    await world.get("/app")
    world.repo.rename("site")
    await world.get(R)
    assert [call.status for call in world.github.calls] == [503, 404, 422, 422, 409, 401, 301]
    assert openapi.problems(world.github.calls) == []


async def test_a_wrong_request_or_answer_is_noticed(world, openapi):
    await world.review()
    [call] = world.github.calls
    for spoiled, problem in (
        ({"request": {"event": "APPROVED"}}, "request at $.event"),
        ({"request": {"commit": "abc"}}, "unknown field commit"),
        ({"query": {"perpage": "1"}}, "unknown query parameter"),
        ({"answer": call.answer | {"id": None}}, "answer 200 at $.id"),
        ({"status": 201}, "answer 201 is not described"),
        ({"route": "/invented"}, "no such operation"),
    ):
        [found] = openapi.problems([replace(call, **spoiled)])
        assert problem in found
