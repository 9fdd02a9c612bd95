"""While CI is pending, an idle runner may do the coming round's work that needs no model.

That only fills the runner's cache. It is no run: it has no row, no log, no result and no cost.
"""

from patchgate_contracts import runs as contract
from patchgate_cycles.core import findings
from patchgate_cycles.core.state import Ahead, Issue, PullRequest
from patchgate_cycles.core.turn import Turn


def follow(turn: Turn, pr: PullRequest) -> None:
    """Offers the work once for each wait, and calls it off when no round of that head will use it."""
    coming = _only_waits_for_ci(turn.issue, pr)
    if pr.ahead and not (pr.ahead.head == pr.facts.head and (coming or (pr.live and pr.live.run))):
        _call_off(turn, pr)
    if coming and not pr.ahead:
        pr.ahead = Ahead(turn.new_id("ahead"), pr.facts.head)
        turn.notices.append(contract.WorkAheadOffered(issue_id=turn.issue.id, run_id=pr.ahead.id))


def claim(turn: Turn, request: contract.ClaimWorkAhead, *, must_wait: bool) -> contract.WorkAhead:
    """The first runner to ask gets it, and may ask again, as after giving way to a run."""
    for pr in turn.issue.pull_requests.values():
        if pr.ahead and pr.ahead.id == request.run_id and pr.ahead.runner in (None, request.runner):
            if pr.live and not request.started:
                break
            if must_wait:
                return contract.WorkAhead(later=True)
            pr.ahead.runner = request.runner
            return contract.WorkAhead(run=_as_run(turn, pr, pr.ahead))
    return contract.WorkAhead()


def run_starts(turn: Turn, pr: PullRequest, runner: str) -> None:
    """The run takes over what its own runner has begun. Any other runner may stop."""
    if pr.ahead and pr.ahead.runner != runner:
        _call_off(turn, pr)


def _only_waits_for_ci(issue: Issue, pr: PullRequest) -> bool:
    # A hold for CI comes after every other but admission. With a current round, no run will follow it.
    waits = pr.hold is not None and pr.hold.kind == "ci" and pr.current is None
    return waits and pr.facts.ci.state != "failed" and issue.policy.admission == "auto"


def _call_off(turn: Turn, pr: PullRequest) -> None:
    assert pr.ahead
    turn.notices.append(contract.CancelRun(run_id=pr.ahead.id))
    pr.ahead = None


def _as_run(turn: Turn, pr: PullRequest, ahead: Ahead) -> contract.Run:
    assert pr.cycle
    assignment = findings.assignment(turn, pr)
    policy = assignment.policy.model_copy(update={"reviewer_provider": "checks", "reviewer_model": None})
    return contract.Run(
        id=ahead.id,
        issue_id=turn.issue.id,
        cycle_id=pr.cycle.id,
        round_id="",
        project=turn.issue.record.project,
        number=pr.number,
        head=ahead.head,
        assignment=assignment.model_copy(
            update={"policy": policy, "ci_passed": True, "model_follows": assignment.policy.has_model}
        ),
        lease_s=turn.lease_s,
    )
