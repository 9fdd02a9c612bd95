"""What an issue says that it needs a person for, and what the monthly cap does to its runs."""

from functools import partial

from patchgate_contracts.needs import IssueNeeds
from patchgate_contracts.policy import Task
from patchgate_contracts.runs import RunQueued
from patchgate_cycles.core import spending
from tests.cycles.story import RETRY, Story, task
from tests.cycles.test_questions import ask, blocked, reply, told

MODEL = {"reviewer_provider": "anthropic", "reviewer_model": "any"}


def announced(story):
    return {need.id: need.reason for message in story.all(IssueNeeds) for need in message.needs}


def meets_the_cap(story):
    return story.act(partial(spending.defer, run_id=story.pr.round.run_id, cap_usd=50))


def test_a_need_is_announced_once_however_often_the_issue_changes_and_anew_when_it_returns():
    story = Story().open().crash().crash().change(title="Renamed").ci("passed").wait(3600)
    assert list(announced(story).values()) == [story.issue.attention]
    assert story.steer(RETRY).all(IssueNeeds)[-1].needs == []
    assert len(announced(story.crash().crash())) == 2


def test_a_second_pull_requests_need_is_not_hidden_by_the_firsts():
    story = Story().open(1).crash().crash().open(2).crash().crash()
    assert [reason[:3] for reason in announced(story).values()] == ["#1:", "#2:"]


def test_a_task_that_is_approved_as_it_is_created_never_needs_a_person():
    story = Story(task=Task(prompt="Add discounts"), preapproved_by="ann")
    assert story.all(IssueNeeds) == []
    assert [(each.state, each.decided_by) for each in story.memory.approvals.values()] == [
        ("approved", "ann")
    ]
    story.take_work()
    assert story.status == "in_progress"


def test_an_approval_that_expires_unanswered_is_a_new_need():
    first, second = announced(task().wait(2 * 86_400)).values()
    assert "waits for approval" in first and "Nobody decided" in second


def test_a_run_that_met_the_cap_starts_by_itself_with_the_next_month():
    story = Story(**MODEL).open()
    assert meets_the_cap(story) and "monthly cap of $50.00" in story.pr.reason
    assert story.gate == "pending"
    story.until_queued()
    assert (story.now.day, story.now.hour) == (1, 0) and "cap" not in story.pr.reason
    assert story.review().status == "approved"


def test_a_question_waits_at_the_cap_and_is_answered_once_that_is_raised():
    ask(story := blocked())
    assert story.act(partial(spending.defer, run_id=story.all(RunQueued)[-1].run_id, cap_usd=50))
    queued = story.runs_queued
    story.act(spending.release)
    assert story.noted("cap_reached") and story.runs_queued == queued + 1
    assert told(reply(story)) == ["It is."]


def test_a_run_without_a_model_ignores_the_cap():
    assert not meets_the_cap(Story().open())
