import pytest

from patchgate_contracts.publishing import CancelPost, PostReview, PostStale, WithdrawRequestedChanges
from patchgate_contracts.report import Usage
from patchgate_contracts.runs import CancelRun
from patchgate_cycles.core import runs
from patchgate_cycles.formats import ISSUE
from tests.cycles.samples import BUG, head
from tests.cycles.story import ID, RETRY, Story


def test_a_cycle_has_one_live_run_which_only_one_runner_gets():
    story = Story().open()
    run = story.claim()
    assert story.ci("pending").ci("passed").runs_queued == 1
    assert story.act(lambda turn: runs.claim(turn, run.id, "another runner")) is None


@pytest.mark.parametrize(
    ("verdict", "cycle"),
    [("approved", ("approved", 0)), ("commented", ("active", 0)), ("changes_requested", ("active", 1))],
)
def test_a_verdict_counts_once_and_only_when_it_is_on_github(verdict, cycle):
    story = Story().open().finish(verdict)
    assert story.cycle == ("active", 0)
    assert story.answer().answer().cycle == cycle
    assert len(story.noted(f"review_{verdict}")) == 1


def test_three_requests_for_changes_exhaust_a_cycle():
    story = Story().open()
    story.review("changes_requested").push("b").review("changes_requested").push("c").review(
        "changes_requested"
    )
    assert story.cycle == ("exhausted", 3)
    assert [post.footnotes[0][:14] for post in story.all(PostReview)] == [
        f"Attempt {n} of 3" for n in (1, 2, 3)
    ]
    assert "exhausted" in story.issue.attention


def test_comment_mode_spends_nothing_and_blocks_nothing():
    story = Story(mode="comment").open().review("changes_requested")
    assert (story.cycle, story.status, story.all(PostReview)[0].mode) == (
        ("active", 0),
        "ready_for_review",
        "comment",
    )


def test_a_push_in_flight_kills_the_run_spends_nothing_and_drops_its_late_result():
    story = Story().open()
    run, cycle = story.claim(), story.pr.cycle
    story.push("b").finish("changes_requested", run=run, usage=Usage(cost_usd=2))
    assert story.all(CancelRun) == [CancelRun(run_id=run.id)]
    assert (story.pr.cycle, story.pr.round.head, story.all(PostReview)) == (cycle, head("b"), [])
    assert [item.reason for item in story.noted("review_superseded")] == ["new_push"]
    assert story.issue.cost_usd == 2


def test_retargeting_moves_the_head_as_a_push_does():
    story = Story().open().review().change(head=head("a", base="release"))
    assert (story.status, story.gate, story.runs_queued) == ("reviewing", "pending", 2)


@pytest.mark.parametrize("kind", ["task", "tracking"])
@pytest.mark.parametrize("verdict", ["approved", "commented", "changes_requested"])
def test_the_budget_is_the_same_whether_a_push_or_the_posts_answer_arrives_first(kind, verdict):
    def outcome(story):
        return story.cycle, story.status, story.gate, story.findings, story.pr.round.head

    answer_first = Story(kind).open().finish(verdict).answer().push("b")
    push_first = Story(kind).open().finish(verdict).push("b").answer()
    assert outcome(push_first) == outcome(answer_first)
    assert push_first.status == "reviewing"


def test_an_approval_that_raced_a_push_is_taken_back():
    assert len(Story().open().finish("approved").push("b").answer().all(CancelPost)) == 1


@pytest.mark.parametrize("stale_first", [True, False])
def test_a_post_that_a_push_made_stale_spends_nothing(stale_first):
    story = Story().open().finish("changes_requested")
    story.answer(PostStale).push("b") if stale_first else story.push("b").answer(PostStale)
    assert (story.cycle, story.runs_queued, story.pr.round.head) == (("active", 0), 2, head("b"))


def test_a_post_that_stays_unanswered_after_a_push_is_cancelled_and_its_late_answer_dropped():
    story = Story().open().finish("approved").push("b").wait(15)
    assert (len(story.all(CancelPost)), story.pr.round.head) == (1, head("b"))
    assert (story.answer().cycle, story.status) == (("active", 0), "reviewing")


def test_a_stale_post_whose_head_came_back_is_posted_again_without_a_second_run():
    story = Story().open().finish().answer(PostStale).wait(5).answer()
    assert (story.status, story.runs_queued, len(story.all(PostReview))) == ("approved", 1, 2)


def test_a_push_after_requested_changes_goes_on_with_the_attempts_left():
    story = Story().open().review("changes_requested")
    cycle = story.pr.cycle
    assert story.push("b").pr.cycle == cycle


def test_on_a_tracking_issue_a_push_after_requested_changes_supersedes_the_cycle():
    story = Story("tracking").open().review("changes_requested").push("b")
    assert (story.cycle, [item.reason for item in story.noted("review_superseded")]) == (
        ("active", 0),
        ["new_push"],
    )


@pytest.mark.parametrize(
    "end",
    [
        lambda s: s.review("approved"),
        lambda s: s.review("changes_requested"),
        lambda s: s.person("changes_requested"),
    ],
    ids=["approved", "exhausted", "superseded"],
)
def test_a_push_after_a_cycle_has_ended_starts_a_fresh_one(end):
    story = end(Story(max_attempts=1).open())
    ended = story.pr.cycle
    assert (story.push("b").cycle, story.pr.round.state) == (("active", 0), "queued")
    assert story.pr.cycle.id != ended.id


def test_a_head_that_comes_back_within_a_cycle_keeps_its_verdict_and_findings():
    story = Story().open().review("changes_requested").push("b").review("commented").push("a")
    assert (story.runs_queued, story.cycle, story.gate) == (2, ("active", 1), "failure")
    assert story.findings == {"bug": "open", "wart": "resolved"}


def test_a_second_round_that_is_cancelled_leaves_the_first_to_speak_for_the_head():
    story = Story().open().review("changes_requested").steer(RETRY).change(draft=True).change(draft=False)
    assert (story.runs_queued, story.gate) == (2, "failure")


def test_an_approved_head_that_comes_back_is_reviewed_again():
    story = Story().open().review().push("b", ci="pending").push("a")
    assert (story.status, story.runs_queued) == ("reviewing", 2)


@pytest.mark.parametrize("withdrawal", [{"state": "closed"}, {"state": "merged"}, {"draft": True}])
def test_closing_merging_or_drafting_cancels_at_no_cost_and_reopening_evaluates_again(withdrawal):
    story = Story().open()
    story.claim()
    story.change(**withdrawal)
    assert (story.pr.round.state, story.cycle, len(story.all(CancelRun))) == ("cancelled", ("active", 0), 1)
    assert (len(story.noted("review_cancelled")), story.gate) == (1, "action_if_required")
    assert story.change(state="open", draft=False).runs_queued == 2


def test_a_push_to_a_draft_does_not_inherit_its_approval():
    story = Story().open().review().change(draft=True).push("b", ci="none").change(draft=False)
    assert (story.status, story.cycle) == ("ready_for_review", ("active", 0))


def test_a_persons_objection_supersedes_an_approved_cycle():
    story = Story().open().review().person("changes_requested")
    assert (story.cycle, story.status, story.runs_queued) == (("superseded", 0), "changes_requested", 1)
    assert [(item.reason, item.actor) for item in story.noted("review_superseded")] == [
        ("human_review", "ann")
    ]


def test_a_persons_objection_supersedes_an_active_cycle_and_kills_its_run():
    story = Story().open()
    run = story.claim()
    assert (story.person("changes_requested").cycle, story.pr.round.state) == (("superseded", 0), "cancelled")
    assert story.all(CancelRun) == [CancelRun(run_id=run.id)]


def test_a_persons_objection_cancels_even_a_round_that_is_being_posted():
    story = Story().open().finish("changes_requested").person("changes_requested").answer()
    assert (story.cycle, story.pr.round.state, len(story.all(CancelPost))) == (
        ("superseded", 0),
        "cancelled",
        1,
    )
    assert story.push("b").claim().assignment.open_findings == [BUG]


def test_an_objection_stands_across_pushes_supersedes_once_and_outranks_the_result():
    story = Story().open().person("changes_requested").push("b").review("approved")
    assert (story.cycle, story.status, story.gate) == (
        ("approved", 0),
        "changes_requested",
        "action_required",
    )
    assert len(story.noted("review_superseded")) == 1
    assert (story.person("approved").status, story.runs_queued) == ("approved", 2)


def test_an_objection_to_an_earlier_commit_that_is_seen_late_leaves_the_push_its_review():
    story = Story().open().push("b").person("changes_requested", commit="a")
    assert (story.cycle, story.pr.round.state, story.pr.round.head) == (("active", 0), "queued", head("b"))


def test_a_commit_under_objection_is_not_reviewed_when_it_comes_back():
    story = Story().open().person("changes_requested").push("b", ci="pending").push("a")
    assert (story.runs_queued, "ann requested changes" in story.pr.reason) == (1, True)


def test_lifting_the_last_objection_without_a_push_starts_a_fresh_cycle():
    story = Story().open().person("changes_requested").person("changes_requested", "bob")
    assert story.person("approved").cycle == ("superseded", 0)
    assert (story.person(None, "bob").cycle, story.runs_queued) == (("active", 0), 2)


def test_requested_changes_are_withdrawn_only_by_a_later_complete_round():
    story = Story().open().review("changes_requested").push("b").review("commented", complete=False)
    assert story.all(WithdrawRequestedChanges) == []
    [withdrawal] = story.push("c").review("commented").all(WithdrawRequestedChanges)
    assert withdrawal.round_ids == [story.all(PostReview)[0].round_id]


def test_an_issues_state_stops_growing_however_many_rounds_it_has():
    story, sizes = Story(max_issue_rounds=1000).open(), []
    for n in range(240):
        story.claim()
        story.push(f"cancelled {n}").review("commented", findings=[BUG.model_copy(update={"id": f"{n:04}"})])
        sizes.append(len(ISSUE.dump(story.push(str(n)).memory.issues[ID])))
    assert sizes[-1] < sizes[120] * 1.01
