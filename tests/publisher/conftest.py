import pytest

from tests.publisher.world import opened


@pytest.fixture
async def world(nats, tmp_path):
    async with opened(nats, tmp_path) as world:
        yield world
