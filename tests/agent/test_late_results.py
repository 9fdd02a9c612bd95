"""The model starts on the diff while slow tests run, and hears their results before its answer counts."""

import asyncio

import pytest

from patchgate_runner import memory
from patchgate_runner.core.stage import StageResult
from patchgate_runner.execution.recipes import RecipeSearch
from patchgate_runner.pipeline import STAGES
from patchgate_runner.stages.model_review import stage
from tests.reviewer.repository import PRICES, SHOP, TESTS, Repository, outcome
from tests.reviewer.test_runners import RUST
from tests.reviewer.toolchains import needs
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def the_model_is_first(monkeypatch, model, every_suite_is_quick):
    async def slow(context):
        await until(lambda: model.request_count, "the model's first request")
        return StageResult()

    monkeypatch.setattr(stage, "QUICK_S", 0)
    monkeypatch.setitem(STAGES, "slow", slow)


async def test_an_answer_that_came_before_a_behaviour_change_is_asked_for_again(repository, model):
    shop = repository(SHOP)
    tests = TESTS.replace("average([]), 0", "average([]), None")
    shop.commit({"prices.py": PRICES.replace("return 0", "return None"), "tests/test_prices.py": tests})

    report = await shop.review()

    first, last = model.requests[0].text, model.requests[-1].text
    assert "still running" in first and "to rule on" not in first.lower().partition("still running")[2]
    assert "Behaviour changes and removed tests, to rule on" in last and "test_empty" in last
    # The script gives no ruling, so what it said before the results does not let the change pass.
    assert outcome(report) == "held"


async def test_an_answer_stands_when_the_results_bring_no_news(repository, model):
    shop = repository(SHOP)
    shop.commit({"prices.py": f"{PRICES}# Sums.\n"})

    assert (outcome(await shop.review()), model.request_count) == ("approved", 1)


async def test_with_no_suite_the_model_starts_at_once_and_still_hears_of_an_undefined_name(
    repository, model, monkeypatch
):
    monkeypatch.setattr(stage, "QUICK_S", 1000)
    shop = repository({"prices.py": PRICES})
    shop.commit({"prices.py": f"{PRICES}\n\ndef tax():\n    return RATE\n"})

    report = await shop.review()

    assert "still running" in model.requests[0].text and "Undefined name `RATE`" in model.requests[-1].text
    assert [each.source for each in report.findings] == ["static_errors"]


async def test_the_model_does_not_wait_for_work_ahead_nor_is_that_work_done_twice(
    repository, model, monkeypatch
):
    begun, slow = [], STAGES["slow"]

    async def lacking(context):
        begun.append(context)
        return await slow(context) | StageResult(lacks=["a program"])

    monkeypatch.setitem(STAGES, "slow", lacking)
    monkeypatch.setattr(memory, "_SHORT_WAIT", 0)
    shop = repository(SHOP)
    shop.commit({"prices.py": f"{PRICES}# Sums.\n"})
    ahead = asyncio.create_task(Repository.review(shop, texts={"model_follows": True}))
    await until(lambda: begun, "the work ahead")

    assert (outcome(await shop.review()), outcome(await ahead), len(begun)) == ("approved", "approved", 1)


@needs("cargo")
async def test_the_model_does_not_wait_for_a_merge_base_whose_recipe_has_worked_before(
    repository, model, monkeypatch
):
    features = {"Cargo.toml": f"{RUST.base['Cargo.toml']}\n[features]\nextra = []\n"}
    shop = repository(
        {path: text for path, text in (RUST.base | features).items() if path != ".patchgate.toml"}
    )
    shop.commit({"README.md": "A shop.\n", RUST.code_path: f"{RUST.code}// Sums.\n"})
    await shop.review()
    asked, best = model.request_count, RecipeSearch.best

    async def after_the_model(search):
        await until(lambda: model.request_count > asked, "the model's first request")
        return await best(search)

    monkeypatch.setattr(RecipeSearch, "best", after_the_model)
    shop.commit_on_main({"NEWS.md": "Nothing.\n"})
    shop.git("rebase", "-q", "main")

    assert outcome(await shop.review()) == "approved"
    assert {"cargo", "cargo with features"} <= {
        line.removeprefix("Running ").partition("\n")[0] for line in shop.log
    }
