"""Processes of `patchgate up` die, and nothing is lost or doubled. Mock GitHub, scripted model."""

import shutil
import signal

import pytest

from patchgate_testkit import model as scripts
from tests.support.compose import ON_COMPOSE
from tests.support.up import alive
from tests.support.waiting import until

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(ON_COMPOSE, reason="these kill the processes of `patchgate up`"),
]


@pytest.fixture(scope="module")
def stack_options():
    quick = {"PATCHGATE_LEASE_S": "8", "PATCHGATE_JOB_LEASE_S": "4", "PATCHGATE_RECONCILE_S": "3"}
    return {"environment": {"PATCHGATE_RUNNER_SLOTS": "20", **quick}}


async def test_killed_whole_with_twenty_reviews_in_flight_it_posts_each_once(stack):
    up, project = stack.deployment, await stack.project()
    stack.hold_reviewer()
    pull_requests = [project.open() for _ in range(20)]
    await stack.reviewer_is_held(20)

    everything = up.descendants()
    await up.stop(signal.SIGKILL)
    await until(lambda: not alive(everything), "every child to die with it")
    stack.release_reviewer()
    await up.start()

    for pr in pull_requests:
        assert (await pr.next_review()).state == "APPROVED"


async def test_a_runner_that_dies_is_restarted_and_leaves_no_sandbox(stack):
    up = stack.deployment
    stack.model.script(scripts.shell("sleep 87654"), scripts.review())
    pr = (await stack.project()).open()
    sandboxed = await until(lambda: up.sandboxed("87654"), "the reviewer's command")

    stack.reviewer_approves()
    up.child("runner").kill()

    await until(lambda: not alive(sandboxed), "the sandbox to die with its runner")
    assert (await pr.next_review()).state == "APPROVED"
    assert "runner ended with status -9; restarting it" in up.log


async def test_orderly_stops_hand_the_run_back_without_counting(stack):
    up = stack.deployment
    stack.hold_reviewer()
    pr = (await stack.project()).open()
    for _ in range(2):
        await stack.reviewer_is_held()
        asked = stack.model.request_count
        up.child("runner").terminate()
        await until(lambda asked=asked: stack.model.request_count > asked, "the next runner to take the run")
    stack.release_reviewer()

    assert (await pr.next_review()).state == "APPROVED"
    assert "review_failed" not in [each["type"] for each in await pr.timeline()]


async def test_a_publisher_killed_after_its_post_posts_no_second_review(stack):
    posted = stack.github.faults.hold("POST", "/reviews", after=True)
    pr = (await stack.project()).open()
    await posted.reached()

    stack.deployment.child("publisher").kill()
    posted.release()

    await pr.next_review()
    await pr.reaches(cycle="approved")


async def test_with_the_bus_wiped_it_recovers_from_sql_and_github(stack):
    up, project = stack.deployment, await stack.project()
    await stack.api.call("PATCH", "/workspace", {"paused": True})
    queued = project.open()
    await queued.reaches(reason="pause")
    # Frozen, these two leave a queued run and an acknowledged webhook in the stream alone.
    frozen = [up.child("runner"), up.child("publisher")]
    for each in frozen:
        each.suspend()
    await stack.api.call("PATCH", "/workspace", {"paused": False})
    hinted = project.open()
    await stack.github.webhooks.delivered()

    bus = up.child("nats-server")
    bus.suspend()
    shutil.rmtree(up.data / "nats")
    for each in (bus, *frozen):
        each.kill()

    assert [(await pr.next_review()).state for pr in (queued, hinted)] == ["APPROVED"] * 2
