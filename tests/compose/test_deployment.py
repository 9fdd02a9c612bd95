"""One Compose deployment, used and operated as docs/deployment.md says. Mock GitHub, scripted model."""

import json

import pytest

from patchgate_contracts.base import SERVICES
from tests.e2e import test_review as stories
from tests.support.compose import compose_stack, until_ready
from tests.support.docker import docker
from tests.support.waiting import until

pytestmark = [pytest.mark.timeout(1200), pytest.mark.long]

test_a_broken_test_is_named = stories.test_a_broken_test_is_named_and_its_fix_is_approved
test_the_agent_works = stories.test_the_agent_reads_a_file_runs_a_command_and_comments_on_the_right_line


@pytest.fixture(scope="module")
async def deployed(tmp_path_factory):
    async with compose_stack(tmp_path_factory.mktemp("compose"), app=True) as running:
        yield running


async def containers(compose):
    return json.loads(docker("inspect", *(await compose("ps", "--quiet")).decode().split()))


async def test_each_secret_reaches_only_the_service_that_needs_it(stack):
    compose = stack.deployment
    seen = {}
    for name in SERVICES:
        look = "env; cat /run/secrets/* /run/mock-github/* 2>/dev/null; true"
        seen[name] = (await compose("exec", "-T", name, "sh", "-c", look)).decode()

    def holders(secret):
        return [name for name in SERVICES if secret in seen[name]]

    assert holders(stack.admin_token) == ["policy"]
    assert holders(stack.github.webhooks.secret) == ["gateway"]
    assert holders("PRIVATE KEY") == ["publisher"]
    assert holders(stack.model.environment["OPENAI_API_KEY"]) == ["runner"]
    assert holders("operator") == []
    assert all(holders(f"//{name}:") == [name] for name in SERVICES)


async def test_a_service_cannot_read_anothers_tables(stack):
    query = """
import json, psycopg
url = json.load(open("/run/secrets/environment.json"))["PATCHGATE_DATABASE_URL"]
with psycopg.connect(url) as database:
    print("own:", database.execute("SELECT count(*) FROM cycles.inbox").fetchone())
    database.execute("SELECT count(*) FROM publisher.inbox")
"""
    answer = (await stack.deployment("exec", "-T", "cycles", "python3", "-c", query, check=False)).decode()
    assert "own:" in answer and "permission denied for schema publisher" in answer


async def test_only_the_gateway_and_nats_are_published_and_on_loopback(stack):
    published = {
        (each["Config"]["Labels"]["com.docker.compose.service"], binding["HostIp"])
        for each in await containers(stack.deployment)
        for bindings in (each["HostConfig"]["PortBindings"] or {}).values()
        for binding in bindings
    }
    assert published == {("gateway", "127.0.0.1"), ("nats", "127.0.0.1")}


async def test_a_review_in_flight_survives_an_orderly_replacement_of_every_container(stack):
    compose = stack.deployment
    stack.hold_reviewer()
    pr = (await stack.project()).open()
    await stack.reviewer_is_held()
    before = [each["Id"] for each in await containers(compose)]

    await compose("stop")
    endings = docker("inspect", "--format={{.Name}}={{.State.ExitCode}}", *before).split()
    assert [each for each in endings if not each.endswith("=0")] == []
    await compose("down")
    stack.release_reviewer()
    await compose("up", "--wait")

    assert (await pr.next_review()).state == "APPROVED"


async def test_nats_is_restarted_when_the_cycles_service_asks(stack):
    compose = stack.deployment
    nats = (await compose("ps", "--quiet", "nats")).decode().strip()
    await compose("exec", "-T", "cycles", "sh", "-c", 'echo stuck > "$PATCHGATE_NATS_RESTART_FILE"')

    await until(lambda: docker("inspect", "--format={{.RestartCount}}", nats) == "1", "a restart")
    await until_ready(stack)
    assert (await (await stack.project()).open().next_review()).state == "APPROVED"


async def test_the_demo_leaves_an_installation_with_projects_alone(stack):
    await stack.project()
    said = (await stack.deployment("run", "--rm", "--no-deps", "-T", "demo", check=False)).decode()
    assert "-p patchgate-demo --profile demo down --volumes" in said
    assert await stack.deployment("exec", "-T", "publisher", "ls", "/run/mock-github") == b""


async def test_a_backup_is_restored_on_empty_volumes_and_served_by_replicas(stack):
    compose = stack.deployment
    project = await stack.project()
    known = project.open()
    await known.next_review()
    await known.reaches(status="approved")
    leaked = await stack.api.call("POST", "/tokens", {"name": "leaked", "role": "admin"})
    dump = await compose("exec", "-T", "postgres", "pg_dump", "--format=custom")
    saved = await compose("run", "--rm", "-T", "secrets", "show")
    await stack.api.call("DELETE", f"/tokens/{leaked['id']}")
    # The backup will not know of this approval, which must not outlast its commit.
    later = project.open()
    forgotten = await later.next_review()
    await stack.settle()

    await compose("down", "--volumes", "--timeout=0")
    later.push()
    await compose("run", "--rm", "-T", "secrets", "restore", stdin=saved)
    await compose("up", "--wait", "postgres")
    restore = ["pg_restore", "--dbname=patchgate", "--clean", "--if-exists", "--single-transaction"]
    await compose("exec", "-T", "postgres", *restore, stdin=dump)
    await compose("up", "--wait", *(f"--scale={name}=2" for name in SERVICES if name != "gateway"))
    await until_ready(stack)

    for secret in (leaked["secret"], stack.admin_token):
        assert (
            await stack.api.get("/projects", headers={"Authorization": f"Bearer {secret}"})
        ).status_code == 401
    stack.admin_token = (await compose.operators_secrets())["PATCHGATE_ADMIN_TOKEN"]
    stack.api.headers["Authorization"] = f"Bearer {stack.admin_token}"
    await known.reaches(status="approved")
    assert (await later.next_review()).commit_id == later.head
    await until(lambda: forgotten.state == "DISMISSED", "the forgotten approval to be dismissed")
    known.push()
    assert (await known.next_review()).commit_id == known.head
