import pytest

from patchgate_contracts.facts import IssueClosed
from patchgate_contracts.publishing import ShowGate
from tests.cycles.story import CONTINUE, RETRY, Story, published, task


def test_the_first_matching_status_wins():
    story = published().review("changes_requested").ci("failed").person("changes_requested")
    assert story.status == "todo"
    story.take_work()
    assert story.status == "in_progress"
    assert story.end_work("done").status == "changes_requested"
    assert story.person(None).status == "tests_failed"
    assert story.ci("pending").status == "testing"
    assert story.ci("passed").status == "changes_requested"
    assert story.review("commented").status == "ready_for_review"
    assert story.steer(RETRY).status == "reviewing"
    assert story.review().status == "approved"


def test_our_request_for_changes_holds_the_status_until_a_later_review_of_that_head_is_posted():
    story = Story().open().review("changes_requested").steer(RETRY)
    assert story.status == story.crash().crash().status == "changes_requested"
    assert story.push("b").status == "reviewing"
    assert story.review("changes_requested").push("c").push("b").status == "changes_requested"
    assert story.steer(RETRY).review("commented").status == "ready_for_review"


def test_an_issue_is_approved_only_when_every_ready_pull_request_is():
    story = Story().open(1).review().open(2)
    assert story.status == "reviewing"
    assert story.review("changes_requested").status == "changes_requested"
    assert story.change(draft=True).status == "approved"


def test_in_gate_mode_the_cycle_decides_approval():
    assert Story().open().review("commented").person("approved").status == "ready_for_review"


@pytest.mark.parametrize("policy", [{"mode": "comment"}, {"automatic_review_enabled": False}])
def test_otherwise_peoples_approvals_of_the_present_head_decide(policy):
    story = Story(**policy).open().person("approved")
    assert story.status == "approved"
    assert story.push("b").status != "approved"


def test_an_issue_whose_pull_requests_are_all_closed_is_merged_if_any_merged():
    story = Story().open(1).change(state="closed")
    assert story.status == "cancelled"
    assert story.open(2).change(state="merged").status == "merged"
    assert [news.closed for news in sorted(story.all(IssueClosed), key=lambda n: n.serial)] == [
        True,
        False,
        True,
    ]


def test_a_task_with_no_pull_request_or_only_drafts_is_todo_or_in_progress():
    assert (task().status, Story().open(draft=True).status) == ("todo", "in_progress")


def test_the_timeline_has_every_transition_with_its_reason():
    story = published(max_attempts=2).review("changes_requested").agent_pushes("b").crash().crash()
    story.steer(RETRY).push("c").change(draft=True).change(draft=False).review("commented")
    story.push("d").review("changes_requested").push("e").review().person("changes_requested")
    moves = [item.type.removeprefix("review_") for item in story.timeline if item.type.startswith("review_")]
    assert moves == [
        *("queued", "started", "changes_requested", "fix_delivered"),
        *("queued", "started", "queued", "started", "failed"),
        *("queued", "superseded", "queued", "cancelled", "queued", "started", "commented"),
        *("queued", "started", "changes_requested", "exhausted"),
        *("queued", "started", "approved", "superseded"),
    ]
    assert all(item.reason for item in story.timeline)


@pytest.mark.parametrize(
    ("then", "state"),
    [
        (lambda s: s.review().person("changes_requested"), "action_required"),
        (lambda s: s.steer(CONTINUE).person("changes_requested"), "action_required"),
        (lambda s: s.crash().crash(), "action_required"),
        (lambda s: s.review("commented", complete=False), "action_required"),
        (lambda s: s.finish(), "pending"),
        (lambda s: s.review().push("b", ci="pending"), "pending"),
        (lambda s: s.review("changes_requested"), "failure"),
        (lambda s: s.review("changes_requested", complete=False), "failure"),
        (lambda s: s.review("changes_requested", held=["A test was removed."]), "failure"),
        (lambda s: s.review(), "success"),
        (lambda s: s.review("changes_requested").steer(CONTINUE), "neutral"),
        (lambda s: s.crash().crash().steer(CONTINUE), "neutral"),
        (lambda s: s.review("commented"), "neutral"),
    ],
)
def test_the_check_follows_the_first_rule_that_matches(then, state):
    assert then(Story().open()).gate == state


@pytest.mark.parametrize(
    ("then", "why"),
    [
        (lambda s: s.person("changes_requested").push("b"), "ann requested changes"),
        (lambda s: s.crash().crash().person("approved"), "The sandbox crashed"),
        (lambda s: s.review("commented", complete=False).person("approved"), "incomplete"),
    ],
    ids=["objection over a round in flight", "failure over an approval", "hold over a person's approval"],
)
def test_a_check_that_asks_for_action_outranks_the_rest_and_says_why(then, why):
    story = then(Story().open())
    assert story.gate == "action_required"
    assert why in story.all(ShowGate)[-1].reason


@pytest.mark.parametrize("lift", [lambda s: s.person("approved"), lambda s: s.comment("continue")])
@pytest.mark.parametrize(
    "unapprovable",
    [
        lambda: Story(automatic_review_enabled=False).open(),
        lambda: Story().open().steer(CONTINUE).push("b"),
        lambda: Story().open().review("commented", could_approve=False),
        lambda: Story(admission="approval").open().decide(approve=False),
    ],
    ids=["off", "after continue", "no model", "rejected"],
)
def test_a_head_that_we_will_not_approve_holds_only_a_required_check_until_a_person_lifts_it(
    unapprovable, lift
):
    story = unapprovable()
    assert story.gate == "action_if_required"
    lift(story)
    assert story.gate == "neutral"
    assert story.push("z").gate != "neutral"


def test_in_comment_mode_the_check_is_neutral_once_for_each_head():
    story = Story(mode="comment").open().review("changes_requested").person("changes_requested")
    assert [gate.state for gate in story.all(ShowGate)] == ["neutral"]


def test_a_plain_review_costs_two_updates_of_the_check_with_rising_serials():
    first, second = Story().open().review().change(title="Edited").all(ShowGate)
    assert first.serial < second.serial
