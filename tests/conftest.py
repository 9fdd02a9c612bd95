import gc
import os
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from patchgate.main import collect_less_garbage
from tests.support.compose import ON_COMPOSE, compose_stack
from tests.support.environment import forget_own_settings
from tests.support.nats import Nats, in_background
from tests.support.up import embedded_stack

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

forget_own_settings("PATCHGATE_GITHUB_FIXTURES", "PATCHGATE_TEST_")
# No test may depend on what this machine's home folder holds.
os.environ["PATCHGATE_FIND_TOOLCHAINS"] = "false"
collect_less_garbage()

# Workers take files in this order, so that none is left alone with a long one at the end. The two Compose
# deployments are kept apart, since they mostly wait, and for the same image.
SLOWEST_FIRST = ("compose/test_deployment", "reviewer", "compose", "e2e", "sandbox", "dashboard", "cli", "")


def pytest_collection_modifyitems(config, items):
    if config.args_source != config.ArgsSource.ARGS and not (config.option.markexpr or config.option.keyword):
        for item in (each for each in items if each.get_closest_marker("long")):
            item.add_marker(pytest.mark.skip(reason="it takes long. Run it with: scripts/test -m long"))

    def place(item):
        name = item.nodeid.removeprefix("tests/")
        return [name.startswith(each) for each in SLOWEST_FIRST].index(True)

    items.sort(key=place)


def pytest_collection_finish():
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def every_suite_is_quick(monkeypatch):
    """Else the machine's load would decide whether a model's first prompt has the tests' results."""
    monkeypatch.setattr("patchgate_runner.stages.model_review.stage.QUICK_S", 200)


@pytest.fixture(autouse=True)
def less_of_the_same(request, monkeypatch):
    """Most stories' tests fail every time or never, so more repeats and variations would show nothing new."""
    if not request.node.get_closest_marker("in_full"):
        monkeypatch.setattr("patchgate_runner.execution.repeats.LEAST_REPEATS", 1)
        monkeypatch.setattr("patchgate_runner.execution.repeats.MOST_REPEATS", 1)
        monkeypatch.setattr("patchgate_runner.execution.varied._MOST_TRIALS", 300)


@pytest.fixture
async def nats(tmp_path_factory):
    server = Nats(tmp_path_factory.mktemp("nats"))
    await server.start()
    await server.provision()
    yield server
    await server.kill()


@pytest.fixture
async def start(nats):
    """Starts a service or a peer, and stops it when the test ends."""
    async with AsyncExitStack() as stack:
        yield lambda service: stack.enter_async_context(in_background(service))


@pytest.fixture(scope="session")
def github_fixtures():
    """A folder with GitHub's OpenAPI description and sample webhooks."""
    folder = os.environ.get("PATCHGATE_GITHUB_FIXTURES")
    if not folder:
        pytest.skip("PATCHGATE_GITHUB_FIXTURES does not name a folder with GitHub's samples")
    return Path(folder)


@pytest.fixture(scope="module")
def stack_options():
    """A module overrides this to give `embedded_stack` its `environment`, or `app=True`."""
    return {}


@pytest.fixture(scope="module")
async def deployed(tmp_path_factory, stack_options):
    deploy = compose_stack if ON_COMPOSE else embedded_stack
    async with deploy(tmp_path_factory.mktemp("stack"), **stack_options) as running:
        yield running


@pytest.fixture
async def stack(deployed):
    async with deployed.story():
        yield deployed
