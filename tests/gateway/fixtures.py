"""Fixtures for tests of the API and of its commands. One installation serves a whole module."""

import pytest

from tests.gateway.installation import Installation
from tests.policy.neighbours import Repository


@pytest.fixture(scope="module")
async def site(tmp_path_factory):
    async with Installation.running(tmp_path_factory.mktemp("site")) as installation:
        yield installation


@pytest.fixture
async def repo(site):
    repository = Repository(site)
    await repository.add(wait_for_ci=False)
    return repository
