from patchgate_contracts.publishing import PostReview, ResolveFindings
from patchgate_cycles.core import findings
from tests.cycles.samples import BUG, WART, sha
from tests.cycles.story import Story


def triage(story, state):
    story.act(
        lambda turn: findings.triage(turn, findings.owner(turn.issue, "bug", None), "bug", state, "ann")
    )
    return story


def test_a_later_round_is_given_the_open_findings_and_the_last_reviewed_head_across_cycles():
    story = Story("tracking").open().review("changes_requested", findings=[BUG, WART]).push("b").push("c")
    given = story.claim().assignment
    assert (given.open_findings, given.last_head, given.last_merge_base) == (
        [BUG, WART],
        sha("a"),
        sha("base"),
    )


def test_a_result_that_was_never_posted_leaves_no_findings():
    given = Story().open().finish("changes_requested").refuse().push("b").claim().assignment
    assert (given.open_findings, given.last_head) == ([], None)


def test_an_incomplete_round_closes_only_what_it_saw_fixed():
    story = Story().open().review("changes_requested", findings=[BUG, WART]).push("b")
    story.review("commented", complete=False, findings=[], fixed=["wart"])
    assert story.findings == {"bug": "open", "wart": "resolved"}


def test_a_dismissed_finding_stops_counting_and_its_thread_is_resolved():
    story = Story().open().review("changes_requested")
    assert "not one of" in story.comment("dismiss", finding_id="unknown")
    assert story.comment("dismiss", finding_id="bug") is None
    given = story.push("b").claim().assignment
    assert (given.open_findings, given.dismissed_findings) == ([], [BUG])
    assert [order.finding_ids for order in story.all(ResolveFindings)] == [["bug"]]


def test_a_finding_dismissed_during_a_run_does_not_decide_that_runs_verdict():
    story = Story().open().review("changes_requested").push("b")
    run = story.claim()
    triage(story, "irrelevant").finish("changes_requested", run=run)
    assert (len(story.all(PostReview)), story.review().cycle) == (1, ("approved", 1))


def test_a_finding_marked_resolved_is_checked_by_the_next_round_and_a_dismissal_can_be_undone():
    story = triage(Story().open().review("changes_requested"), "resolved")
    assert story.findings == {"bug": "resolved"}
    assert story.push("b").claim().assignment.open_findings == [BUG]
    triage(story, "irrelevant").review()
    assert triage(story, "open").push("c").claim().assignment.open_findings == [BUG]
