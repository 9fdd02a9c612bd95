"""CI that is green too soon, and CI that fails after an approval."""

import pytest

from patchgate_contracts.publishing import CancelPost, PostReview
from tests.cycles.samples import WART
from tests.cycles.story import REQUEST, Story


def test_where_no_check_is_required_green_must_last_from_the_push():
    story = Story().open(ci="none").wait(5).ci("passed", open_ended=True)
    assert (story.wait(14).runs_queued, story.gate) == (0, "pending")
    assert "green so far" in story.pr.reason
    assert story.ci("pending", open_ended=True).wait(60).runs_queued == 0
    assert story.ci("passed", open_ended=True).runs_queued == 1
    assert story.push("b", ci="none").ci("passed", open_ended=True).wait(20).runs_queued == 2


def test_ci_that_fails_after_an_approval_withdraws_it_until_it_passes_and_nothing_is_run_again():
    low = WART.model_copy(update={"severity": "low"})
    story = Story().open().review(findings=[low]).ci("failed")

    assert [order.round_id for order in story.all(CancelPost)] == [story.pr.round.id]
    assert (story.gate, story.status, story.pr.round.withdrawn) == ("pending", "tests_failed", True)
    assert "withdrawn until CI passes" in story.ci("pending").pr.reason

    story.ci("passed").answer()

    first, again = story.all(PostReview)
    assert again.round_id != first.round_id
    assert (again.report.verdict, again.report.findings[0].carried) == ("approved", True)
    assert (story.gate, story.status, story.runs_queued) == ("success", "approved", 1)
    assert story.ci("failed").all(CancelPost)[-1].round_id == again.round_id


@pytest.mark.parametrize("unfinished", ["pending", "none"])
def test_no_deadline_brings_a_withdrawn_approval_back(unfinished):
    story = Story(ci_deadline_s=60).open().review().ci("failed").ci(unfinished).wait(600)
    assert (story.gate, len(story.all(PostReview))) == ("pending", 1)
    assert "withdrawn until CI passes" in story.pr.reason
    assert story.ci("passed").answer().gate == "success"


def test_an_approval_that_crosses_the_failure_is_withdrawn_too():
    story = Story().open().finish().ci("failed").answer()
    assert (story.gate, len(story.all(CancelPost))) == ("pending", 1)


def test_a_head_that_comes_back_does_not_get_its_withdrawn_approval_for_nothing():
    story = Story().open().review().ci("failed").push("b", ci="pending").push("a", ci="failed")
    assert story.gate == "pending"
    assert story.ci("passed").answer().gate == "success"


def test_an_objection_outranks_the_return_of_an_approval():
    story = Story().open().review().ci("failed").person("changes_requested").ci("passed")
    assert len(story.all(PostReview)) == 1


@pytest.mark.parametrize(
    "approved",
    [
        lambda: Story(wait_for_ci=False).open().review().ci("failed"),
        lambda: Story().open(ci="failed").steer(REQUEST).review(),
    ],
    ids=["CI is not waited for", "a person asked in spite of it"],
)
def test_failing_ci_that_was_knowingly_passed_over_withdraws_nothing(approved):
    story = approved()
    assert (story.gate, story.all(CancelPost)) == ("success", [])


def test_a_request_passes_over_only_the_checks_that_were_failing():
    story = Story().open(ci="pending").ci("failed", failing=["docs", "lint"]).steer(REQUEST).review()
    assert story.ci("failed", failing=["lint"]).gate == "success"
    assert story.ci("failed", failing=["build", "lint"]).gate == "pending"


@pytest.mark.parametrize(
    "overtake",
    [
        lambda story: story.steer(REQUEST),
        lambda story: story.steer(REQUEST).change(draft=True).ci("pending").change(draft=False),
        lambda story: story.person("changes_requested").ci("pending").person(None),
    ],
    ids=["a second round is under way", "that round was cancelled", "an objection came and went"],
)
def test_failing_ci_withdraws_the_approval_of_an_earlier_cycle_too(overtake):
    story = Story().open().review()
    approval = story.pr.round.id
    assert [order.round_id for order in overtake(story).ci("failed").all(CancelPost)] == [approval]
