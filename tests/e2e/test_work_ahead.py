"""What a runner with one slot does while CI is pending. Mock GitHub, scripted model."""

import pytest

from tests.support.compose import ON_COMPOSE
from tests.support.setup_server import SetupServer
from tests.support.stack import CART
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(ON_COMPOSE, reason="Setup calls a server on this machine's loopback")

FILES = {
    "cart.py": CART,
    "prepare.py": "",
    ".patchgate.toml": 'setup = ["python3 prepare.py"]\n[[checks]]\nname = "cart"\nrun = "python3 cart.py"\n',
}


@pytest.fixture(scope="module")
async def server():
    async with SetupServer().serving() as running:
        yield running


@pytest.fixture(scope="module")
def stack_options(server):
    return {"environment": {"PATCHGATE_SETUP_HOSTS": server.host, "PATCHGATE_RUNNER_SLOTS": "1"}}


async def being_worked_on(stack, server, name):
    """A pull request whose CI is pending, and whose setup has begun and waits for the test."""
    project = await stack.project(FILES, wait_for_ci=True)
    project.repo.require_checks("build")
    server.held.add(name)
    pr = project.open({"prepare.py": server.script(name)})
    await server.keeps_waiting(name)
    return pr


async def test_nothing_shows_until_ci_passes_and_then_the_run_takes_the_work_over(stack, server):
    asked = len(stack.model.requests)
    pr = await being_worked_on(stack, server, "kept")
    runs = f"/issues/{(await pr.issue())['id']}/runs"
    assert (await pr.reaches(reason="Waiting for CI"))["round"] is None
    assert await stack.api.items(runs) == [] and len(stack.model.requests) == asked

    pr.finish_ci("build")
    await pr.reaches(round="running")
    server.held.clear()

    assert (await pr.next_review()).state == "APPROVED"
    assert server.calls.count("kept") == 1 and len(await stack.api.items(runs)) == 1


@pytest.mark.long
async def test_a_check_that_hangs_in_work_ahead_leaves_the_model_its_time(stack):
    project = await stack.project(FILES, wait_for_ci=True, run_timeout_s=20)
    project.repo.require_checks("build")
    begun = stack.deployment.log.count("Working ahead on")
    pr = project.open({"cart.py": f"{CART}__import__('signal').pause()\n"})
    await until(lambda: stack.deployment.log.count("Working ahead on") > begun, "the work ahead")

    pr.finish_ci("build")

    assert "time cap" in (await pr.next_review()).body
    assert len(await stack.api.items(f"/issues/{(await pr.issue())['id']}/runs")) == 1


async def test_a_run_takes_the_only_slot_at_once_and_a_push_or_closing_ends_the_work(stack, server):
    pr = await being_worked_on(stack, server, "first")

    await (await stack.project()).open().next_review()

    await server.keeps_waiting("first")
    assert server.calls.count("first") == 2

    server.held.add("second")
    pr.push({"prepare.py": server.script("second")})
    await server.keeps_waiting("second")

    pr.close()
    await server.keeps_waiting()
    assert pr.our_reviews == []
