"""Notifications to a local receiver, and the monthly cap, on the real stack."""

import json
from subprocess import PIPE

import pytest
from fastapi import FastAPI, Request, Response

from patchgate_runtime.http import bind, serving
from tests.host.hosts import Task, patchgate
from tests.support.compose import ON_COMPOSE
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(ON_COMPOSE, reason="containers cannot reach a receiver on loopback")

PASSWORD = "the-receivers-password"


@pytest.fixture(scope="module")
def stack_options():
    return {"environment": {"PATCHGATE_MODEL_PRICE": "1000,1000"}}


class Receiver:
    def __init__(self, port):
        self.address = f"json://127.0.0.1:{port}/{PASSWORD}"
        self.is_down, self.refused, self.got = False, 0, []

    async def take(self, request: Request):
        if self.is_down:
            self.refused += 1
        else:
            self.got.append(await request.json())
        return Response(status_code=503 if self.is_down else 200)

    async def gets(self, count):
        await until(lambda: len(self.got) >= count, f"{count} notifications")
        return self.got[count - 1]


@pytest.fixture
async def receiver():
    socket, app = bind("127.0.0.1", 0, "the port"), FastAPI()
    listening = Receiver(socket.getsockname()[1])
    app.post(f"/{PASSWORD}")(listening.take)
    async with serving(app, socket):
        yield listening


async def run(stack, *arguments):
    process = await patchgate(stack, stack.admin_token, *arguments, stdout=PIPE)
    output, _ = await process.communicate()
    assert process.returncode == 0
    return output.decode()


async def test_each_need_is_sent_once_across_a_restart_and_a_receiver_that_is_down_delays_no_review(
    stack, receiver
):
    up, project = stack.deployment, await stack.project(notify=[receiver.address])
    first = await Task.create(project)
    told = await receiver.gets(1)
    assert told["title"].startswith(f"{first.id} in {project.repo.full_name} needs a person")
    assert told["message"].splitlines() == ["A task waits for approval.", f"{stack.url}/issues/{first.id}"]

    receiver.is_down = True
    second = await Task.create(project)
    await until(lambda: receiver.refused, "a try")
    pr = project.open()
    assert (await pr.next_review()).state == "APPROVED"
    diagnoses = (await stack.api.get("/diagnoses")).text
    assert "Sending to json:// fails" in diagnoses
    assert PASSWORD not in f"{diagnoses} {up.log} {await pr.issue()} {await stack.api.items('/projects')}"

    await up.stop()
    receiver.is_down = False
    await up.start()
    await receiver.gets(2)
    third = await Task.create(project)
    await receiver.gets(3)
    assert [each["title"].split()[0] for each in receiver.got] == [first.id, second.id, third.id]


async def test_a_task_that_is_created_approved_notifies_nobody(stack, receiver):
    project = await stack.project(notify=[receiver.address])
    created = json.loads(await run(stack, "tasks", "create", project.key, "Add tax", "--approve", "--json"))
    assert (created["approval"]["state"], created["approval"]["decided_by"]) == ("approved", "admin")
    # One moment for both, so there was none in which it waited.
    timeline = await stack.api.items(f"/issues/{created['issue']['id']}/timeline")
    at = {each["type"]: each["at"] for each in timeline}
    assert at["approval_requested"] == at["approval_approved"]

    waiting = await Task.create(project)
    assert (await receiver.gets(1))["title"].split()[0] == waiting.id
    await run(stack, "tasks", "cancel", created["issue"]["id"])


async def test_at_the_monthly_cap_model_runs_wait_and_say_why_until_it_is_raised(stack, receiver):
    await stack.api.call("PATCH", "/workspace", {"defaults": {"notify": [receiver.address]}})
    project, without_a_model = await stack.project(), await stack.project(reviewer_provider="checks")
    await project.open().next_review()
    assert "of a cap of $0.01" in await run(stack, "cap", "0.01")

    asked, pr = stack.model.request_count, project.open()
    await pr.reaches(round="queued", reason="monthly cap of $0.01")
    await without_a_model.open().next_review()
    await until(lambda: pr.gate and "monthly cap" in str(pr.gate), "the check to say why")
    assert stack.model.request_count == asked
    told = await receiver.gets(1)
    assert "monthly cap" in told["title"] and told["message"].endswith("/settings")

    await stack.api.call("PATCH", "/workspace", {"max_monthly_cost_usd": None})
    assert (await pr.next_review()).state == "APPROVED"
    assert (await stack.api.call("GET", "/attention"))["troubles"] == []
