"""What a report's verdict means now, and taking back on GitHub the verdicts that no longer hold."""

from patchgate_contracts.publishing import WithdrawRequestedChanges
from patchgate_contracts.report import Report
from patchgate_contracts.verdict import decide
from patchgate_cycles.core import findings, rounds
from patchgate_cycles.core.eligibility import UNBLOCKED
from patchgate_cycles.core.state import PullRequest, Result
from patchgate_cycles.core.turn import Turn

HOLDS_SHOWN = 3
MAX_HOLD_CHARS = 500


def result_of(report: Report) -> Result:
    causes = [reason.splitlines()[0][:MAX_HOLD_CHARS].rstrip(" .:") + "." for reason in report.holds]
    if (more := len(causes) - HOLDS_SHOWN) > 0:
        causes[HOLDS_SHOWN:] = [f"The review has {more} more."]
    return Result(report.verdict, report.complete, report.could_approve, " ".join(causes) or None)


def keep_current(turn: Turn, pr: PullRequest) -> None:
    _follow_dismissals(turn, pr)
    current, result = pr.current, pr.posted
    if current and not current.in_flight and not (result and result.verdict == "approved"):
        withdraw_approvals(turn, pr, "A later review of this commit did not approve it.")


def withdraw_approvals(turn: Turn, pr: PullRequest, reason: str) -> None:
    for round_id in pr.approving_rounds:
        rounds.take_back(turn, pr, round_id, reason)
    if pr.approving_rounds:
        turn.note("approval_withdrawn", reason, pr)
    pr.approving_rounds = []


def withdraw_requested_changes(turn: Turn, pr: PullRequest, reason: str) -> None:
    if pr.blocking_rounds:
        order = WithdrawRequestedChanges(
            project=turn.issue.record.project, number=pr.number, round_ids=pr.blocking_rounds, reason=reason
        )
        turn.send(order, pr)
        pr.blocking_rounds = []


def note_hold(turn: Turn, pr: PullRequest, result: Result) -> None:
    if result.held and result.hold:
        turn.note("review_held", result.hold, pr)


def _follow_dismissals(turn: Turn, pr: PullRequest) -> None:
    """Decides a request for changes again without the dismissed findings. That never gives an approval."""
    current, result = pr.current, pr.posted
    if current is None or result is None:
        return
    # Most turns stop here, and never load the report.
    dismissals = any(mark.state == "irrelevant" for mark in pr.marks.values())
    if not (result.unblocked or (dismissals and result.verdict == "changes_requested")):
        return
    report = turn.report(current.id)
    if not (result.unblocked or findings.counts_dismissed(pr, report)):
        return
    verdict = decide(findings.undismissed(pr, report), turn.issue.policy.block_on, could_approve=False)
    if verdict == result.verdict:
        return
    result.verdict, result.unblocked = verdict, verdict != "changes_requested"
    pr.here.changes_requested = turn.issue.gated and not result.unblocked
    if result.unblocked:
        turn.note("review_unblocked", UNBLOCKED, pr)
        note_hold(turn, pr, result)
        withdraw_requested_changes(turn, pr, UNBLOCKED)
    else:
        turn.note("review_blocked_again", "A finding that blocks this commit is no longer dismissed.", pr)
