"""What operators and monitors see."""

import asyncio

import httpx2
from prometheus_client.parser import text_string_to_metric_families

from patchgate_contracts.operations import Diagnosis
from patchgate_contracts.steering import Changed
from patchgate_gateway.changes import MAX_UNREAD, Changes
from tests.gateway.installation import answered, bearer, gateway_service
from tests.policy.neighbours import ADMIN_TOKEN, policy_service
from tests.support.nats import in_background
from tests.support.waiting import until


def samples(response):
    families = text_string_to_metric_families(response.text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def client_of(gateway):
    address = f"http://127.0.0.1:{gateway.settings.port}"
    return httpx2.AsyncClient(base_url=address, headers=bearer(ADMIN_TOKEN), timeout=90, trust_env=False)


async def test_readiness_needs_every_diagnosis_that_is_not_optional_and_keeps_details_to_itself(site):
    found = [Diagnosis(name="model", ok=False, detail="No key", optional=True)]

    async def examine(thorough):
        return found + [Diagnosis(name="GitHub", ok=True, detail="Asked")] * thorough

    site.runner.examine(examine)
    answered(await site.api.get(f"{site.url}/readyz"))
    found.append(Diagnosis(name="sandbox", ok=False, detail="Install bubblewrap"))
    assert answered(await site.api.get(f"{site.url}/readyz"), 503) == {
        "ready": False,
        "waiting_for": ["sandbox"],
    }
    details = {each["detail"] for each in (await site.get("/diagnoses"))["diagnoses"]}
    assert {"Install bubblewrap", "Asked", "SQLite"} <= details


async def test_metrics_count_requests_by_route_and_show_the_workspace(site, repo):
    await site.request_changes(await site.running_review(repo))
    await site.api.get("/issues/NONE-1")
    await site.api.get(f"{site.url}/made-up-by-a-stranger")
    await site.api.post(f"{site.url}/webhooks/github", headers={"X-GitHub-Event": "made_up"})
    response = await site.api.get(f"{site.url}/metrics")
    seen = samples(response)

    assert seen["patchgate_http_requests_total", "GET", "/api/v1/issues/{id}", "404"] == 1
    assert (
        sum(value for key, value in seen.items() if key[:2] == ("patchgate_webhooks_total", "unknown")) == 1
    )
    assert (
        seen["patchgate_issues", "changes_requested"]
        == seen["patchgate_reviews_30d", "changes_requested"]
        == 1
    )
    assert seen["patchgate_dead_letters",] == 0
    assert "made" not in response.text


async def test_a_message_that_was_given_up_on_is_listed_replayed_and_deleted(site):
    async def letters():
        return (await site.get("/dead-letters"))["items"]

    await site.publisher.bus.store("patchgate.v1.policy.pull_request_facts", b"{}", None, None)
    [first] = await until(letters)
    answered(await site.api.post(f"/dead-letters/{first['id']}/replay"), 204)
    [second] = await until(letters)
    assert second["id"] > first["id"]
    answered(await site.api.delete(f"/dead-letters/{second['id']}"), 204)
    assert (await site.get("/backlog"))["dead_letters"] == 0


async def test_a_gateway_alone_is_alive_but_not_ready_and_says_which_service_is_missing(nats, start):
    async with client_of(await start(gateway_service(nats))) as client:
        answered(await client.get("/healthz"))
        assert len(answered(await client.get("/readyz"), 503)["waiting_for"]) == 4
        assert "policy service" in answered(await client.get("/api/v1/issues"), 503)["detail"]
        assert [(await client.get(page)).status_code for page in ("/docs", "/redoc")] == [404, 404]


async def test_metrics_need_a_token_that_may_read(site):
    viewer, host = await site.token("viewer"), await site.token("host")

    async def status(secret):
        headers = bearer(secret) if secret else {"Authorization": ""}
        return (await site.api.get(f"{site.url}/metrics", headers=headers)).status_code

    secrets = (None, "made-up", host["secret"], viewer["secret"])
    assert [await status(each) for each in secrets] == [401, 401, 403, 200]
    answered(await site.api.delete(f"/tokens/{viewer['id']}"), 204)
    assert await status(viewer["secret"]) == 401


async def test_a_known_monitor_and_no_stranger_reads_metrics_in_an_outage(nats, start, tmp_path):
    async with client_of(await start(gateway_service(nats))) as client:
        async with in_background(policy_service(nats, tmp_path, admin_token=ADMIN_TOKEN)):
            assert (await client.get("/metrics")).is_success
        assert samples(await client.get("/metrics"))["patchgate_cycles_up",] == 0
        answered(await client.get("/metrics", headers=bearer("made-up")), 503)


async def test_a_write_that_cannot_be_shown_yet_says_that_it_is_saved(nats, start, tmp_path):
    await start(policy_service(nats, tmp_path, admin_token=ADMIN_TOKEN))
    async with client_of(await start(gateway_service(nats))) as client:
        project = answered(await client.post("/api/v1/projects", json={"key": "A", "repository": "a/b"}), 201)
        refused = answered(await client.post("/api/v1/issues", json={"project": "A", "title": "t"}), 503)
    assert "publisher service" in project["problem"]
    assert "A-1 is saved" in refused["detail"]


async def test_stopping_ends_open_streams_in_good_order(nats, start, tmp_path):
    await start(policy_service(nats, tmp_path, admin_token=ADMIN_TOKEN))
    gateway = gateway_service(nats)
    async with client_of(gateway) as client:
        async with in_background(gateway):
            response = await client.send(client.build_request("GET", "/api/v1/events"), stream=True)
            reading = asyncio.create_task(response.aread())
        assert (await reading).startswith(b": waiting")


async def test_a_reader_that_stalls_holds_a_bounded_number_of_notices():
    changes = Changes()
    with changes.subscribe() as subscription:
        for n in range(3 * MAX_UNREAD):
            changes.hear(Changed(issue_id=f"WEB-{n}"))
        unread = await subscription.wait(0)
    assert len(unread) <= MAX_UNREAD
    assert Changed() in unread
