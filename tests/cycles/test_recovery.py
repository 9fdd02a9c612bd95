from contextlib import suppress

import pytest

from patchgate_contracts.base import Refused
from patchgate_contracts.facts import CommentRef
from patchgate_contracts.publishing import AnswerCommand, PostReview, WithdrawRequestedChanges
from patchgate_contracts.report import Usage
from patchgate_contracts.runs import CancelRun, RunHandedBack
from patchgate_cycles.core import actor, runs
from tests.cycles.samples import head
from tests.cycles.story import CONTINUE, ID, REQUEST, RETRY, Story


def test_a_failed_run_is_retried_once_and_then_the_cycle_stalls_at_no_cost():
    story = Story().open().crash()
    assert (story.pr.round.state, story.runs_queued) == ("queued", 2)
    story.crash().ci("passed").wait(100_000)
    assert (story.pr.round.state, story.cycle, story.runs_queued) == ("failed", ("active", 0), 2)
    assert "The sandbox crashed" in story.issue.attention
    assert story.push("b").runs_queued == 3


def test_a_lost_runner_is_a_failure_and_its_late_result_no_verdict():
    story = Story().open()
    lost = story.claim()
    assert story.wait(59).act(lambda turn: runs.renew(turn, lost.id))
    assert story.wait(59).runs_queued == 1
    story.wait(1).finish(run=lost)
    assert (story.runs_queued, story.all(PostReview), story.all(CancelRun)) == (
        2,
        [],
        [CancelRun(run_id=lost.id)],
    )


def test_a_runner_that_renews_for_ever_is_stopped_after_the_timeout():
    story = Story(run_timeout_s=100).open()
    run = story.claim()
    held = [story.wait(50).act(lambda turn: runs.renew(turn, run.id)) for _ in range(10)]
    assert (held[1], held[-1], story.runs_queued) == (True, False, 2)


def test_a_report_on_another_commit_is_a_failure():
    story = Story().open()
    story.finish(run=story.claim().model_copy(update={"head": head("b")}))
    assert (story.all(PostReview), story.runs_queued) == ([], 2)


def test_a_run_that_is_handed_back_counts_as_no_failure_however_often():
    story = Story().open()
    for handed_back in range(1, 4):
        story.hear(RunHandedBack(issue_id=ID, run_id=story.claim().id, retry_in_s=30))
        assert (story.runs_queued, story.wait(30).runs_queued) == (handed_back, handed_back + 1)
    assert story.crash().review().cycle == ("approved", 0)


def test_what_the_model_cost_before_a_run_was_handed_back_counts_for_the_issue():
    story, usage = Story().open(), Usage(requests=3, cost_usd=1.5)
    story.hear(RunHandedBack(issue_id=ID, run_id=story.claim().id, usage=usage))
    assert story.issue.cost_usd == 1.5


def test_a_post_waits_out_an_outage_of_any_length_at_no_cost():
    story = Story().open().finish().wait(1_000_000)
    assert (story.cycle, story.gate, len(story.all(PostReview))) == (("active", 0), "pending", 1)
    assert story.answer().status == "approved"


def test_each_refused_post_spends_one_attempt_and_names_the_remedy():
    story = Story().open().finish().refuse().refuse()
    assert (story.cycle, story.pr.round.state) == (("active", 1), "failed")
    assert "Read & write" in story.pr.reason
    assert story.steer(RETRY).refuse().steer(RETRY).refuse().cycle == ("exhausted", 3)


def test_a_refused_post_spends_nothing_in_comment_mode():
    assert Story(mode="comment").open().finish().refuse().cycle == ("active", 0)


def test_requested_changes_that_a_refusal_charged_are_not_charged_again():
    story = Story().open().finish("changes_requested").refuse().steer(RETRY).answer()
    assert (story.cycle, story.status) == (("active", 1), "changes_requested")


@pytest.mark.parametrize(("attempts", "posts"), [(2, 2), (1, 1)])
def test_accepting_the_permission_reposts_while_attempts_are_left(attempts, posts):
    story = Story(max_attempts=attempts).open().finish().refuse()
    story.act(actor.permissions_accepted)
    assert (len(story.all(PostReview)), story.runs_queued) == (posts, 1)


def test_a_permission_that_overtakes_the_refusal_still_reposts_once():
    story = Story().open().finish()
    story.act(actor.permissions_accepted)
    assert len(story.refuse().refuse().all(PostReview)) == 2


def test_retry_reposts_a_stored_result_without_running_the_reviewer():
    story = Story().open().finish().refuse().steer(RETRY)
    first, second = story.all(PostReview)
    assert (second.round_id, second.report, story.runs_queued) == (first.round_id, first.report, 1)


def test_retry_reruns_a_round_that_failed_without_a_result():
    story = Story().open().crash().crash()
    failed = story.pr.round
    assert (story.steer(RETRY).crash().review().status, story.pr.round.id) == ("approved", failed.id)


def test_retry_after_a_posted_round_opens_a_new_one_on_the_same_budget():
    story = Story().open().review("changes_requested")
    posted = story.pr.round
    assert story.steer(RETRY).review("changes_requested").cycle == ("active", 2)
    assert story.pr.round.id != posted.id


def test_retry_never_reposts_a_result_for_a_head_that_has_moved():
    story = Story().open().finish().refuse().push("b", ci="pending").steer(RETRY)
    assert (len(story.all(PostReview)), story.pr.round.head) == (1, head("b"))


def test_the_threads_retry_reruns_reposts_and_leaves_a_posted_round_alone():
    story = Story().open().crash().crash()
    assert story.retry_from_thread() == "rerun"
    assert story.finish("commented").refuse().retry_from_thread() == "repost"
    assert (story.answer().retry_from_thread(), story.pr.round.state) == ("none", "posted")


STAGES = {
    "waiting for CI": (lambda s: s.push("b", ci="pending"), [CONTINUE, REQUEST]),
    "in flight": (lambda s: s, [CONTINUE]),
    "stalled": (lambda s: s.crash().crash(), [RETRY, CONTINUE, REQUEST]),
    "commented": (lambda s: s.review("commented"), [RETRY, CONTINUE, REQUEST]),
    "exhausted": (lambda s: s.review("changes_requested"), [CONTINUE, REQUEST]),
    "superseded": (lambda s: s.person("changes_requested"), [CONTINUE, REQUEST]),
    "approved": (lambda s: s.review(), [REQUEST]),
    "handed over": (lambda s: s.steer(CONTINUE), [REQUEST]),
    "closed": (lambda s: s.change(state="closed"), []),
}


@pytest.mark.parametrize("stage", STAGES)
def test_each_control_is_offered_exactly_when_it_applies_and_records_who_used_it(stage):
    reach, expected = STAGES[stage]
    accepted = []
    for action in (RETRY, CONTINUE, REQUEST):
        story = reach(Story(max_attempts=1).open())
        assert story.pr.actions == expected
        story.timeline.clear()
        with suppress(Refused):
            assert "ann" in [item.actor for item in story.steer(action).timeline]
            accepted.append(action)
    assert accepted == expected


@pytest.mark.parametrize("stage", ["in flight", "stalled", "exhausted", "superseded"])
def test_continue_approves_the_cycle_without_posting_an_approval(stage):
    story = STAGES[stage][0](Story(max_attempts=1).open())
    posts = story.all(PostReview)
    story.steer(CONTINUE)
    assert (story.pr.cycle.state, story.all(PostReview)) == ("approved", posts)
    assert story.pr.round.state != "queued"
    assert story.status == ("changes_requested" if stage == "superseded" else "approved")


def test_continue_withdraws_our_request_silences_later_pushes_and_leaves_them_to_people():
    story = Story().open().review("changes_requested").steer(CONTINUE).push("b")
    assert len(story.all(WithdrawRequestedChanges)) == 1
    assert (story.runs_queued, story.status) == (1, "ready_for_review")
    assert (story.person("changes_requested").person("approved").status, story.runs_queued) == ("approved", 1)


def test_a_command_is_acknowledged_or_refused_with_the_reason_and_never_obeyed_twice():
    story, comment = Story().open(), CommentRef(id=1000)
    assert "under way" in story.comment("retry")
    assert story.review("commented").comment("retry", comment=comment) is None
    story.review("commented").comment("retry", comment=comment)
    assert (story.runs_queued, len(story.all(AnswerCommand))) == (2, 2)


def test_continue_said_of_an_earlier_head_does_not_pass_the_next_one():
    story = Story().open()
    seen = story.facts[1]
    assert "moved" in story.push("b").comment("continue", facts=seen)
    assert story.gate == "pending"
