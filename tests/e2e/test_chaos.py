"""A short run of bench/chaos."""

import pytest

from tests.support.chaos import run_chaos

pytestmark = pytest.mark.long


@pytest.mark.timeout(600)
async def test_killing_every_kind_of_member_loses_and_doubles_nothing(tmp_path):
    result = await run_chaos(
        tmp_path, pull_requests=24, seed=1, per_second=1.5, kill_every_s=0.5, faults=["kills"]
    )

    assert result.violations == []
    assert set(result.kills) == {"gateway", "policy", "cycles", "runner", "publisher", "nats", "database"}
    assert result.reviews >= 24
