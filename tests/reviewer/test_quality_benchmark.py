"""bench/quality, on a small repository and with the scripted model."""

import asyncio
import os
import re
import sys
from pathlib import Path

from patchgate_testkit.model import ScriptedModel
from tests.reviewer.repository import BROKEN_PRICES, EMPTY_TEST, PRICES, SHOP, TESTS, Repository

BENCHMARK = Path(__file__).parents[2] / "bench/quality"


def fixed_shop(tmp_path, fix):
    untested = {"prices.py": BROKEN_PRICES, "tests/test_prices.py": TESTS.replace(EMPTY_TEST, "")}
    repository = Repository(tmp_path, SHOP | untested)
    repository.commit(fix)
    repository.git("commit", "-q", "--amend", "-m", "Fix the average of no prices")
    return repository


async def quality(*args, environment=None):
    process = await asyncio.create_subprocess_exec(
        sys.executable, BENCHMARK, *args, env=os.environ | (environment or {}), stdout=asyncio.subprocess.PIPE
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


async def test_a_fix_makes_three_cases_and_a_models_cost_is_reported(tmp_path):
    repository = fixed_shop(tmp_path, SHOP)
    async with ScriptedModel().serving() as model:
        status, output = await quality(
            repository.path, "--model", "anthropic:claude-sonnet-5-5", environment=model.environment
        )

    assert (status, output.count("1/1 100%"), model.request_count) == (0, 3, 3)
    assert float(re.search(r"tokens in and \d+ out\. Cost in all: \$([\d.]+\d)", output)[1]) > 0


async def test_a_fix_whose_test_does_not_need_it_is_counted_as_missed(tmp_path):
    idle = TESTS.replace("average([])", "average([0])")
    repository = fixed_shop(tmp_path, {"prices.py": PRICES, "tests/test_prices.py": idle})

    status, output = await quality(f"{repository.path}:work")

    assert status == 1
    assert sorted(re.findall(r"^Missed: \S+ \S+ (.+?):", output, re.M)) == [
        "fix and test reverted",
        "fix reverted",
    ]
