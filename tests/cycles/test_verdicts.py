"""Held reviews, dismissals that change a verdict, and approvals that are taken back."""

import pytest

from patchgate_contracts.publishing import CancelPost, PostReview, ShowGate, WithdrawRequestedChanges
from patchgate_cycles.core import views
from tests.cycles.samples import BUG, WART
from tests.cycles.story import ID, REQUEST, RETRY, Story, published
from tests.cycles.test_findings import triage

CAUSE = "The tests check passed no test. Fix its command."
HOLD = {"held": [f"{CAUSE}\ncollected 0 items"], "could_approve": False}


def held(story):
    return story.review("commented", findings=[], **HOLD)


def test_a_held_review_asks_for_a_person_with_its_cause_and_spends_nothing():
    story = held(Story().open().loop(auto_merge=True))

    assert (story.gate, story.status, story.cycle) == ("action_required", "ready_for_review", ("active", 0))
    for said in (story.all(ShowGate)[-1].reason, story.issue.attention, story.noted("review_held")[0].reason):
        assert CAUSE in said and "collected" not in said
    assert story.pr.round.held
    assert story.cards("merge") == []


def test_continue_lifts_a_hold_and_a_persons_approval_does_not():
    story = held(Story().open()).person("approved")
    assert story.gate == "action_required"
    assert story.comment("continue") is None
    assert (story.gate, story.status, story.issue.attention) == ("neutral", "approved", None)


def test_a_hold_in_comment_mode_stops_nothing_but_the_merge():
    story = held(Story(mode="comment").open().loop(auto_merge=True))
    assert (story.gate, story.issue.attention, story.cards("merge")) == ("neutral", None, [])


def test_many_long_reasons_still_give_a_short_one():
    story = Story().open().review("commented", findings=[], held=["x" * 5000] * 40)
    assert len(story.pr.reason) < 2000 and "37 more" in story.pr.reason


def test_a_complete_round_that_is_held_withdraws_the_request_for_changes():
    story = held(Story().open().review("changes_requested").push("b"))
    assert (len(story.all(WithdrawRequestedChanges)), story.gate) == (1, "action_required")


@pytest.mark.parametrize(("ci", "passed"), [("passed", True), ("none", False), ("failed", False)])
def test_the_reviewer_is_told_whether_ci_passed(ci, passed):
    assert Story(wait_for_ci=False).open(ci=ci).claim().assignment.ci_passed is passed


def test_dismissing_the_only_blocking_finding_unblocks_at_once_without_approving():
    story = published().review("changes_requested")
    assert story.status == "todo"

    story.comment("dismiss", finding_id="bug")

    assert (story.gate, story.status, story.cycle) == ("neutral", "ready_for_review", ("active", 1))
    [withdrawal], [post] = story.all(WithdrawRequestedChanges), story.all(PostReview)
    assert withdrawal.round_ids == [post.round_id]
    assert story.take_work() is None
    shown = views.round_view(story.memory.issues[ID].pull_requests[1], story.memory.reports.get)
    assert (shown.verdict, shown.report.verdict, shown.report.findings) == ("commented", "commented", [])


def test_undoing_the_dismissal_blocks_again_and_the_fix_reaches_the_agent():
    story = triage(published().loop(auto_merge=True).review("changes_requested"), "irrelevant")
    assert story.cards("merge") == ["pending"]

    triage(story, "open")

    assert (story.gate, story.cycle, story.cards("merge")) == ("failure", ("active", 1), ["expired"])
    assert BUG.title in story.take_work().message


@pytest.mark.parametrize(("block_on", "gate"), [("high", "neutral"), ("medium", "failure")])
def test_what_is_left_after_a_dismissal_is_judged_by_the_policy(block_on, gate):
    story = published(block_on=block_on).review("changes_requested", findings=[BUG, WART])
    assert triage(story, "irrelevant").gate == gate
    assert (story.take_work() is None) == (gate == "neutral")


def test_a_dismissal_uncovers_the_hold_that_the_finding_outranked():
    story = Story().open().review("changes_requested", **HOLD)
    assert (story.gate, story.issue.attention) == ("failure", None)
    assert triage(story, "irrelevant").gate == "action_required"
    assert CAUSE in story.issue.attention


def test_a_dismissal_passes_no_commit_that_the_review_could_not_have_approved():
    story = Story().open().review("changes_requested", could_approve=False)
    assert triage(story, "irrelevant").gate == "action_if_required"


def test_a_dismissal_ends_an_exhausted_cycles_need_for_a_person():
    story = published(max_attempts=1).review("changes_requested")
    assert story.issue.attention
    assert (triage(story, "irrelevant").gate, story.issue.attention) == ("neutral", None)


def test_a_dismissal_counts_for_a_review_that_is_being_posted_and_for_a_head_that_comes_back():
    story = Story().open().review("changes_requested").push("b").finish("changes_requested")
    assert triage(story, "irrelevant").answer().gate == "neutral"
    assert story.push("a").gate == "neutral"


@pytest.mark.parametrize(
    "second",
    [
        lambda s: s.review("commented"),
        lambda s: s.review("changes_requested"),
        held,
        lambda s: s.crash().crash(),
    ],
    ids=["comments", "requests changes", "is held", "fails"],
)
def test_a_requested_review_that_does_not_approve_withdraws_the_earlier_approvals(second):
    story = Story().open().review().steer(REQUEST).review().steer(REQUEST)
    approvals = [post.round_id for post in story.all(PostReview)]
    assert story.all(CancelPost) == []

    second(story)

    assert [order.round_id for order in story.all(CancelPost)] == approvals
    assert story.status != "approved"


def test_a_fix_message_says_what_is_left_and_what_the_agent_may_do():
    story = published().review("changes_requested").steer(RETRY).review("changes_requested")
    message = story.take_work().message
    for words in ("Attempts left: 1 of 3", "Do not weaken", "change nothing and say why"):
        assert words in message
