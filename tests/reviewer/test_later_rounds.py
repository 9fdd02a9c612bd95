"""What becomes of a check's finding in the rounds after it."""

from tests.reviewer.repository import (
    BROKEN_PRICES,
    EMPTY_TEST,
    PRICES,
    SHOP,
    TESTS,
    Repository,
    configuration,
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
    assert [test.rpartition(".")[2] for test in new] == ["test_empty", "test_total"]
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
    assert (third.verdict, third.fixed) == ("approved", ids(first))


async def test_deleting_a_test_that_the_change_itself_added_does_not_clear_it_either(tmp_path):
    base = {**SHOP, "prices.py": BROKEN_PRICES, **WITHOUT_THE_TEST}
    repository, first = await first_round(tmp_path, base, {PATH: TESTS, "README": "Averages\n"})

    repository.commit(WITHOUT_THE_TEST)
    second = await repository.review(first)
    repository.commit(MENDED)
    third = await repository.review(second)

    assert (second.verdict, ids(second), second.findings[0].carried) == (
        "changes_requested",
        ids(first),
        True,
    )
    assert (third.verdict, third.fixed) == ("approved", ids(first))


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
