"""What becomes of a check's finding in the rounds after it."""

import pytest

from tests.reviewer.repository import (
    BROKEN_PRICES,
    EMPTY_TEST,
    PRICES,
    SHOP,
    TESTS,
    Repository,
    configuration,
    outcome,
)

PATH = "tests/test_prices.py"
WITHOUT_THE_TEST = {PATH: TESTS.replace(EMPTY_TEST, "")}
MENDED = {"prices.py": f"{PRICES}# Mended.\n"}


async def first_round(tmp_path, base=SHOP, change=None):
    repository = Repository(tmp_path, base)
    repository.commit(change or {"prices.py": BROKEN_PRICES})
    report = await repository.review()
    assert report.verdict == "changes_requested"
    return repository, report


def ids(report):
    return [finding.id for finding in report.findings]


async def test_a_fix_loop_raises_each_finding_once_and_ends_approved(tmp_path):
    repository, first = await first_round(tmp_path)

    repository.commit({"prices.py": "# Prices.\n" + BROKEN_PRICES.replace("sum(prices)", "sum(prices) + 1")})
    second = await repository.review(first)
    repository.commit(MENDED)
    third = await repository.review(second)

    new = [
        finding.test
        for report in (first, second, third)
        for finding in report.findings
        if not finding.carried
    ]
    assert [test.rpartition("::")[2] for test in new] == ["test_empty", "test_total"]
    assert second.verdict == "changes_requested" and set(ids(first)) < set(ids(second))
    assert (third.verdict, third.fixed) == ("approved", ids(second))


async def test_deleting_the_failing_test_does_not_clear_its_finding_but_a_fix_does(tmp_path):
    repository, first = await first_round(tmp_path)

    repository.commit(WITHOUT_THE_TEST)
    second = await repository.review(first)
    repository.commit(MENDED)
    third = await repository.review(second)

    [finding] = second.findings
    assert (finding.id, finding.severity, finding.carried) == (ids(first)[0], "high", True)
    assert (second.verdict, second.fixed) == ("changes_requested", [])
    assert (outcome(third), third.fixed, len(third.removed_tests)) == ("held", ids(first), 1)


WRONG = "\n    def test_three(self):\n        self.assertEqual(prices.total([3]), 4)\n"
RIGHT = "\n    def test_one_price(self):\n        self.assertEqual(prices.total([7]), 7)\n"
UNRELATED = "\n    def test_mean(self):\n        self.assertEqual(prices.average([2]), 2)\n"


async def test_correcting_and_renaming_ones_own_test_clears_its_finding(tmp_path):
    repository, first = await first_round(tmp_path, change={PATH: TESTS + WRONG})

    repository.commit({PATH: TESTS + RIGHT})
    second = await repository.review(first)

    assert (second.verdict, second.fixed) == ("approved", ids(first))


@pytest.mark.parametrize(
    ("beside", "instead"),
    [
        ("", ""),
        (RIGHT, ""),
        ("", UNRELATED),
        ("", "\n    def test_three(self):\n        prices.total([3])\n"),
    ],
    ids=["alone", "beside another", "for an unrelated one", "emptied"],
)
async def test_dropping_ones_own_failing_test_holds_this_round_and_the_next(tmp_path, beside, instead):
    repository, first = await first_round(tmp_path, change={PATH: TESTS + WRONG + beside})

    repository.commit({PATH: TESTS + beside + instead, "README": "A shop\n"})
    second = await repository.review(first)
    repository.commit({"README": "The shop\n"})
    third = await repository.review(second)

    assert [outcome(report) for report in (second, third)] == ["held", "held"]
    assert "test_three" in third.removed_tests[0].title


async def test_a_fix_after_a_force_push_clears_it_on_a_runner_that_never_saw_the_old_commit(tmp_path):
    base = {**SHOP, "prices.py": BROKEN_PRICES, **WITHOUT_THE_TEST}
    _, first = await first_round(tmp_path / "one", base, {PATH: TESTS})

    elsewhere = Repository(tmp_path / "other", base)
    elsewhere.commit({PATH: TESTS.replace("test_empty", "test_no_prices"), **MENDED})
    second = await elsewhere.review(first)

    assert (second.verdict, second.fixed) == ("approved", ids(first))


async def test_dismissing_one_unnamed_failure_does_not_mute_the_check(tmp_path):
    base = {"wrong": "", **configuration("! grep . wrong")}
    repository, first = await first_round(tmp_path, base, {"wrong": "the tax\n"})

    repository.commit({"README": "A shop\n"})
    same = await repository.review(first, dismissed=first.findings)
    repository.commit({"wrong": "the tax\nthe tip\n"})
    another = await repository.review(same, dismissed=first.findings)

    assert (same.findings, outcome(same), outcome(another)) == ([], "held", "changes_requested")


@pytest.mark.parametrize("dismissed", [False, True], ids=["open", "dismissed"])
async def test_a_finding_that_names_its_test_with_dots_is_known_again(tmp_path, dismissed):
    repository, first = await first_round(tmp_path)
    as_stored = {"id": "stored", "test": "tests.test_prices.Prices.test_empty", "tests": []}
    first = first.model_copy(update={"findings": [first.findings[0].model_copy(update=as_stored)]})

    second = await repository.review(first, dismissed=first.findings * dismissed)
    repository.commit(MENDED)
    third = await repository.review(first)

    assert (ids(second), third.fixed) == ([] if dismissed else ["stored"], ["stored"])


async def test_a_check_that_stops_running_the_test_does_not_clear_it(tmp_path):
    base = {**SHOP, "verify": "python3 -m unittest discover\n", **configuration("sh verify")}
    repository, first = await first_round(tmp_path, base)

    repository.commit({"verify": "python3 -m unittest discover -k total\n"})
    second = await repository.review(first)

    assert (second.verdict, ids(second), second.fixed) == ("changes_requested", ids(first), [])


async def test_taking_back_the_code_clears_the_finding_even_if_the_test_goes_too(tmp_path):
    repository, first = await first_round(tmp_path)

    repository.commit({"prices.py": PRICES, **WITHOUT_THE_TEST})
    second = await repository.review(first)

    assert (second.findings, second.fixed) == ([], ids(first))


async def test_a_finding_stays_open_while_its_check_cannot_run(tmp_path):
    repository, first = await first_round(tmp_path, {**SHOP, **configuration("python3 -m unittest discover")})

    repository.commit(MENDED)
    repository.commit_on_main(configuration("no-such-program"))
    second = await repository.review(first)

    assert (second.verdict, second.complete, ids(second)) == ("changes_requested", False, ids(first))


async def test_a_finding_stays_open_while_its_test_does_not_load(tmp_path):
    repository, first = await first_round(tmp_path)

    repository.commit({"prices.py": "import absent\n"})
    second = await repository.review(first)

    assert second.fixed == [] and [finding.carried for finding in second.findings] == [False, True]


async def test_a_dismissed_finding_is_not_raised_again_by_the_check_or_the_audit(tmp_path):
    repository, first = await first_round(tmp_path)

    second = await repository.review(first, dismissed=first.findings)
    repository.commit(WITHOUT_THE_TEST)
    third = await repository.review(second, dismissed=first.findings)

    assert [(report.findings, report.fixed) for report in (second, third)] == [([], []), ([], [])]


async def test_without_a_model_the_agents_earlier_findings_stay_open(tmp_path):
    repository, first = await first_round(tmp_path)
    agents = first.findings[0].model_copy(update={"id": "other", "source": "agent", "check": None})

    repository.commit(MENDED)
    second = await repository.review(first.model_copy(update={"findings": [agents]}))

    assert (second.verdict, ids(second), second.findings[0].carried) == ("changes_requested", ["other"], True)
