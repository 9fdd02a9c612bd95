import pytest

from patchgate_contracts.base import Refused
from patchgate_contracts.facts import IssueChanged
from patchgate_contracts.policy import Task
from patchgate_contracts.publishing import MergeFinished, MergePullRequest, OpenPullRequest
from tests.cycles.samples import head, record
from tests.cycles.story import ID, PROMPT, REQUEST, Story, published, task

DAY_S = 86_400


def test_nothing_starts_before_a_task_is_approved_or_after_it_is_rejected():
    story = task()
    assert (story.take_work(), story.issue.attention) == (None, "A task waits for approval.")
    assert (story.decide(approve=False).take_work(), story.cards("task")) == (None, ["rejected"])
    with pytest.raises(Refused, match="already rejected"):
        story.decide()


@pytest.mark.parametrize("input_hash", [None, "0" * 64])
def test_approving_needs_the_hash_of_the_frozen_input(input_hash):
    story = task()
    with pytest.raises(Refused, match="input_hash"):
        story.decide(input_hash=input_hash)
    assert (story.cards("task"), story.take_work()) == (["pending"], None)


def test_an_approval_expires_after_a_day_even_if_its_timer_is_late():
    assert task().wait(DAY_S).cards("task") == ["expired"]
    story = task()
    story.now = story.issue.approvals[0].expires_at
    with pytest.raises(Refused, match="already expired"):
        story.decide()


def test_a_task_that_changes_after_its_approval_is_asked_about_again():
    story = task().decide().hear(IssueChanged(issue=record(task=Task(prompt="Something else"), revision=2)))
    assert (story.take_work(), story.cards("task")) == (None, ["approved", "pending"])


def test_the_hash_is_checked_again_at_the_start():
    story = task().decide()
    story.memory.issues[ID].record = record(task=Task(prompt="Changed in storage"))
    assert story.take_work() is None


def test_a_tasks_card_promises_the_review_and_hashes_both_flags():
    flags = [{}, {"create_pull_request": False}, {"review_after_publish": False}]
    cards = [Story(task=Task(prompt=PROMPT, **each)).issue.approvals[0] for each in flags]
    assert len({card.input_hash for card in cards}) == 3
    assert "read-only review will run once the pull request opens" in cards[0].description
    assert "findings will be posted" in cards[0].description
    assert "No review" in cards[2].description


def test_one_approval_covers_the_coding_run_the_pull_request_and_one_review():
    story = published(mode="comment", admission="approval").review("changes_requested")
    assert (len(story.all(OpenPullRequest)), story.cards("review")) == (1, [])
    assert (story.push("b").runs_queued, story.cards("review")) == (1, ["pending"])
    assert story.decide().runs_queued == 2


def test_a_cancelled_or_failed_round_does_not_use_up_the_tasks_review():
    story = published(admission="approval").push("b").crash().crash().push("c")
    assert (story.pr.round.state, story.cards("review")) == ("queued", [])


def test_other_peoples_pull_requests_wait_for_their_own_approval():
    assert Story("tracking", admission="approval").open().cards("review") == ["pending"]
    assert published(admission="approval").open(2, branch="web-1-docs").cards("review") == ["pending"]


def test_an_enabled_review_loop_or_a_request_stands_in_for_the_approval():
    story = Story(admission="approval").open().loop(enabled=True).review().push("b")
    assert (story.runs_queued, story.cards("review")) == (2, ["expired"])
    assert Story(admission="approval").open().steer(REQUEST).cards("review") == ["expired"]


@pytest.mark.parametrize("decline", [lambda s: s.decide(approve=False), lambda s: s.wait(DAY_S)])
def test_after_a_rejection_or_expiry_no_approval_is_asked_for_until_a_push(decline):
    story = decline(Story(admission="approval").open()).ci("pending").ci("passed")
    assert (len(story.cards("review")), story.runs_queued) == (1, 0)
    assert story.push("b").cards("review")[1:] == ["pending"]


def test_an_approval_does_not_carry_over_to_the_next_head():
    story = Story(admission="approval").open().push("b").ci("pending").decide().push("c")
    assert (story.cards("review"), story.runs_queued) == (["expired", "approved", "pending"], 0)


def test_a_clean_review_asks_for_a_merge_and_only_a_person_merges_that_commit():
    story = Story().loop(auto_merge=True).open().review()
    assert (story.cards("merge"), story.all(MergePullRequest)) == (["pending"], [])
    assert [order.head for order in story.decide().ci("passed").all(MergePullRequest)] == [head("a")]
    assert story.cards("merge") == ["approved"]


@pytest.mark.parametrize(
    "unclean",
    [
        lambda s: s.review("commented"),
        lambda s: s.review("commented", findings=[], complete=False),
        lambda s: s.ci("pending").review(),
        lambda s: s.person("changes_requested").push("b").review(),
    ],
    ids=["open finding", "incomplete", "ci", "objection"],
)
def test_no_merge_is_asked_for_after_a_review_that_is_not_clean(unclean):
    assert unclean(Story().loop(auto_merge=True).open()).cards("merge") == []


@pytest.mark.parametrize(
    "spoil",
    [
        lambda s: s.push("b"),
        lambda s: s.person("changes_requested"),
        lambda s: s.ci("failed"),
        lambda s: s.loop(auto_merge=False),
    ],
    ids=["push", "objection", "ci", "switched off"],
)
def test_a_push_or_anything_else_that_spoils_the_head_voids_its_merge_approval(spoil):
    story = spoil(Story().open().review().loop(auto_merge=True))
    with pytest.raises(Refused, match="already expired"):
        story.decide()
    assert story.all(MergePullRequest) == []


def test_a_refused_merge_needs_a_person_who_can_ask_again():
    story = Story().loop(auto_merge=True).open().review().decide()
    [order] = story.all(MergePullRequest)
    story.hear(MergeFinished(issue_id=ID, approval_id=order.approval_id, refusal="It conflicts."))
    assert "It conflicts." in story.issue.attention
    assert story.loop(auto_merge=False).loop(auto_merge=True).cards("merge") == ["approved", "pending"]
