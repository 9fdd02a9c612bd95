"""What the `patchgate` check says of a pull request's head."""

from patchgate_contracts.publishing import ShowGate
from patchgate_cycles.core.eligibility import conclusion, objection
from patchgate_cycles.core.state import Gate, Issue, PullRequest
from patchgate_cycles.core.turn import Turn

# One wording for each wait, since every change of wording costs a call to GitHub.
_PENDING = {"ci": "Waiting for CI to pass.", "admission": "Waiting for a person to approve the review."}


def show(turn: Turn, pr: PullRequest) -> None:
    gate = decide(turn.issue, pr)
    if gate is None or gate == pr.gate:
        return
    pr.gate = gate
    order = ShowGate(
        project=turn.issue.record.project,
        number=pr.number,
        issue_id=turn.issue.id,
        serial=turn.next_serial(),
        head=gate.head,
        state=gate.state,
        reason=gate.reason,
        only_if_required=gate.only_if_required,
    )
    turn.send(order, pr)


def decide(issue: Issue, pr: PullRequest) -> Gate | None:
    """None leaves the check as it is."""
    assert pr.hold
    head, enabled = pr.facts.head, issue.policy.automatic_review_enabled
    if not pr.ready:
        # Nothing is owed to a draft or a closed pull request, but a check must not spin for ever, nor
        # go on passing a commit that now has another base.
        shown = pr.gate
        if shown and shown.head.sha == head.sha and (shown.state == "pending" or shown.head != head):
            return None if pr.live else Gate(head, "action_required", pr.hold.reason, only_if_required=True)
        return None
    if issue.policy.mode == "comment":
        return Gate(head, "neutral", "In comment mode, reviews advise and people decide.", not enabled)
    if reason := objection(pr):
        return Gate(head, "action_required", reason, only_if_required=not enabled)
    return _by_round(issue, pr) or _without_verdict(issue, pr)


def _by_round(issue: Issue, pr: PullRequest) -> Gate | None:
    head, current = pr.facts.head, pr.current
    if pr.live:
        return Gate(head, "pending", "The review is under way.")
    if current is None or current.suspended or pr.facts.fork:
        return None
    result, reason = pr.posted, conclusion(issue, pr, current)
    if result is None or result.held:
        return Gate(head, "action_required", reason)
    if result.verdict == "changes_requested":
        return Gate(head, "failure", reason)
    if result.verdict == "approved":
        return Gate(head, "success", reason)
    return Gate(head, "neutral", reason) if result.could_approve else None


def _without_verdict(issue: Issue, pr: PullRequest) -> Gate:
    assert pr.hold
    head, quiet = pr.facts.head, not issue.policy.automatic_review_enabled
    if pr.here.waived:
        return Gate(head, "neutral", "A person continued with human review.", quiet)
    if pr.hold.kind in _PENDING:
        return Gate(head, "pending", _PENDING[pr.hold.kind])
    if pr.approved_by_a_person:
        return Gate(head, "neutral", "A person approved this commit.", quiet)
    remedy = "To pass this check, approve this commit or comment /patchgate continue."
    return Gate(head, "action_required", f"{pr.hold.reason} {remedy}", only_if_required=True)
