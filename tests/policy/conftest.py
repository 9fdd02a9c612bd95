import pytest

from tests.policy.neighbours import Repository, Surroundings


@pytest.fixture(scope="module")
async def around(tmp_path_factory):
    async with Surroundings.running(tmp_path_factory.mktemp("policy")) as surroundings:
        yield surroundings


@pytest.fixture
def repo(around):
    return Repository(around)
