"""`patchgate up` on a disk that fills up. Mock GitHub, scripted model."""

import json
import signal
from contextlib import ExitStack

import pytest

from tests.cli.test_up import patchgate
from tests.support.disk import NoDisk, small_disk
from tests.support.up import embedded_stack
from tests.support.waiting import until


@pytest.fixture(scope="module")
async def deployed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    with ExitStack() as mounted:
        try:
            disk = mounted.enter_context(small_disk(folder / "data"))
        except NoDisk as reason:
            pytest.skip(str(reason))
        async with embedded_stack(folder, {"PATCHGATE_RECONCILE_S": "2"}) as stack:
            stack.disk = disk
            yield stack


async def doctor(stack):
    """Its exit status and what fails. It finds the installation by the data folder, as in a user's shell."""
    up = stack.deployment
    status, out, _ = await patchgate(
        "doctor", "--json", PATCHGATE_DATA_DIR=up.data, PATCHGATE_TOKEN=up.admin_token
    )
    found = json.loads(out)["diagnoses"]
    return status, {each["name"]: each["detail"] for each in found if not (each["ok"] or each["optional"])}


@pytest.mark.long
async def test_doctor_names_a_full_disk_and_reviews_go_on_by_themselves_once_there_is_room(stack):
    project = await stack.project()
    await stack.settle()
    stack.disk.fill()
    # More than fits in what is left of the store's last page.
    pull_requests = [project.open() for _ in range(2)]
    for _ in range(20):
        pull_requests[0].push()

    await until(lambda: "JetStream stores nothing" in stack.deployment.log, "the bus to stop storing")
    status, failing = await doctor(stack)
    assert status == 1 and "is full" in failing["disk"]

    stack.disk.free()

    for pr in pull_requests:
        review = await pr.next_review()
        assert (review.state, review.commit_id) == ("APPROVED", pr.head)
    await until(lambda: stack.api.call("GET", f"{stack.url}/readyz"), "readiness")
    assert await doctor(stack) == (0, {})


async def test_doctor_fails_for_an_installation_that_runs_but_cannot_answer(stack):
    supervisor, bus = stack.deployment.process, stack.deployment.child("nats-server")
    supervisor.send_signal(signal.SIGSTOP)
    try:
        bus.kill()
        status, failing = await doctor(stack)
    finally:
        supervisor.send_signal(signal.SIGCONT)

    assert status == 1 and "not answering" in failing["gateway"]
    await until(lambda: stack.api.call("GET", f"{stack.url}/readyz"), "the bus to be back")
    await until(lambda: stack.api.call("GET", "/backlog"), "the streams")
