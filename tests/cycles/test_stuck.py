"""What is stuck keeps asking for a person, and each has a way out."""

from functools import partial

import pytest

from patchgate_contracts.base import Refused
from patchgate_contracts.policy import ModelChoice
from patchgate_cycles.core import controls, sessions
from tests.cycles.story import REQUEST, Story, published, task

WEEK_S = 7 * 86_400
NEWER = ModelChoice(provider="openai", model="newer")


def cancel(story):
    story.act(partial(sessions.cancel, actor="ann"))
    return story


def retry_with_model(story):
    story.act(lambda turn: controls.retry_with_model(turn, turn.issue.pull_requests[1], NEWER, "ann"))
    return story


def gave_up():
    story = published().review("changes_requested")
    story.take_work()
    return story.end_work("done")


@pytest.mark.parametrize(
    ("stuck", "words", "act"),
    [
        (task, "Nobody decided on this task", cancel),
        (lambda: Story(admission="approval").open(), "on its review", lambda s: s.steer(REQUEST)),
        (
            lambda: published().loop(auto_merge=True).review(),
            "on its merge",
            lambda s: s.loop(auto_merge=False),
        ),
        (gave_up, "without changing anything", lambda s: s.remark("Try again.")),
        (
            lambda: published(mode="comment").review("commented", held=["A test was removed."]),
            "A test was removed",
            lambda s: s.comment("continue"),
        ),
    ],
    ids=["task", "review", "merge", "agent changed nothing", "held in comment mode"],
)
def test_a_task_keeps_asking_for_a_person_until_one_acts(stuck, words, act):
    story = stuck().wait(WEEK_S)
    assert words in story.issue.attention
    act(story)
    assert story.issue.attention is None


def test_cancelling_a_task_expires_its_card_or_stops_its_agent():
    waiting, working = cancel(task()), task().decide()
    working.take_work()
    cancel(working).end_work()

    assert (waiting.status, waiting.cards("task"), waiting.issue.cancellable) == (
        "cancelled",
        ["expired"],
        False,
    )
    assert (working.status, working.take_work(), working.noted("agent_finished")) == ("cancelled", None, [])
    with pytest.raises(Refused, match="nothing to cancel"):
        cancel(waiting)


def test_a_cancelled_tasks_pull_request_is_still_reviewed_but_reaches_no_agent():
    story = cancel(published()).review("changes_requested").ci("failed").remark("Fix it.")
    assert (story.gate, story.take_work(), story.issue.attention) == ("failure", None, None)
    assert story.change(state="closed").status == "cancelled"


def test_no_merge_is_offered_that_patchgate_may_not_make_and_the_issue_says_why():
    story = Story().open(merge_obstacle="Grant Contents: Read & write.").loop(auto_merge=True).review()
    assert story.cards("merge") == [] and "Grant Contents" in story.issue.attention
    assert story.change(merge_obstacle=None).cards("merge") == ["pending"]


@pytest.mark.parametrize(
    "unusable",
    [
        lambda s: s.crash().crash(),
        lambda s: s.outage(),
        lambda s: s.review("commented", findings=[], complete=False),
    ],
    ids=["failed", "outage", "incomplete"],
)
def test_a_round_is_retried_with_the_present_model_and_the_frozen_policy_stays(unusable):
    story = retry_with_model(unusable(Story(reviewer_provider="anthropic", reviewer_model="retired").open()))
    run = story.claim()

    assert (run.assignment.policy.reviewer_provider, run.assignment.policy.reviewer_model) == (
        "openai",
        "newer",
    )
    assert "openai:newer" in story.noted("review_queued")[-1].reason
    story.finish(run=run).answer().push("b")
    assert story.issue.policy.reviewer_model == story.claim().assignment.policy.reviewer_model == "retired"


def test_a_verdict_that_the_frozen_model_gave_cannot_be_retried_with_another():
    with pytest.raises(Refused, match="has not failed"):
        retry_with_model(Story().open().review("changes_requested"))
