"""Approvals for tasks, reviews and merges. Each freezes its input, and a person approves that or nothing."""

from typing import Any

from pydantic import RootModel

from patchgate_contracts.base import Refused
from patchgate_contracts.policy import Task, digest
from patchgate_contracts.publishing import MergeFinished, MergePullRequest
from patchgate_contracts.steering import DecideApproval, SetReviewLoop
from patchgate_contracts.views import Approval, ApprovalKind, ApprovalState, ReviewLoop
from patchgate_cycles.core import deliveries, findings
from patchgate_cycles.core.state import Hold, Issue, PullRequest
from patchgate_cycles.core.turn import MAX_REASON_CHARS, Turn, pull_request

LIFETIME_S = 86_400

_Input = RootModel[dict[str, Any]]


def input_of(issue: Issue, kind: ApprovalKind, pr: PullRequest | None = None) -> dict[str, Any]:
    """What an approval of this kind would cover, as things stand now."""
    record = issue.record
    frozen: dict[str, Any] = {"kind": kind, "issue": record.id, "project": record.project}
    if pr is None:
        return frozen | (record.task.model_dump() if record.task else {})
    policy = record.policy.sha256 if record.policy else None
    return frozen | {"number": pr.number, **pr.facts.head.model_dump(), "policy": policy}


def hash_of(issue: Issue, kind: ApprovalKind, pr: PullRequest | None = None) -> str:
    return digest(_Input(input_of(issue, kind, pr)))


def ask_for_task(turn: Turn) -> None:
    """Asks once, and again only if the task is no longer what was asked about before it has started."""
    issue, agent = turn.issue, turn.issue.agent
    if (
        issue.record.task is None
        or agent.cancelled
        or agent.task in ("sent", "done")
        or agent.asked_hash == hash_of(issue, "task")
    ):
        return
    if outdated := issue.pending("task"):
        _close(turn, outdated, "expired", "The task changed.")
    agent.task, agent.approved_hash, agent.may_start, agent.unanswered = None, None, False, False
    asked = _ask(turn, "task", _describe(issue.record.task, issue.record.repository))
    # An approval that came with the task covers it only as it was created.
    actor = None if agent.asked_hash else issue.record.preapproved_by
    agent.asked_hash = asked.input_hash
    if actor:
        consent = DecideApproval(approval_id=asked.id, approve=True, input_hash=asked.input_hash, actor=actor)
        decide(turn, consent, asked)


def admit(turn: Turn, pr: PullRequest) -> Hold | None:
    """Asks for a review's approval where the policy wants one and nothing stands in for it."""
    issue = turn.issue
    if issue.policy.admission == "auto" or issue.loop.enabled or _has_free_review(issue, pr):
        return None
    if pr.here.admitted and pr.here.admitted == hash_of(issue, "review", pr):
        return None
    if pr.here.declined:
        return Hold("declined", "The review of this commit was not approved. Push, or request a review.")
    if not issue.pending("review", pr.number):
        what = f"A read-only review of #{pr.number} at {pr.facts.head.sha[:7]} will run"
        _ask(turn, "review", f"{what}, and its findings will be posted on the pull request.", pr)
    return Hold("admission", "Waiting for a person to approve the review.")


def keep_current(turn: Turn, pr: PullRequest) -> None:
    """Expires the approvals that are no longer needed, and asks for a merge that has become possible."""
    issue = turn.issue
    review = issue.pending("review", pr.number)
    if review and pr.hold and pr.hold.kind not in ("admission", "ci"):
        _close(turn, review, "expired", f"It is no longer needed. {pr.hold.reason}")
    if issue.loop.auto_merge and _is_clean(pr) and not (pr.facts.merge_obstacle or issue.record.archived_by):
        if not pr.here.merge_asked:
            pr.here.merge_asked = True
            head = pr.facts.head
            _ask(
                turn,
                "merge",
                f"#{pr.number} will be merged into {head.base} at {head.sha[:7]}, and no other.",
                pr,
            )
    elif merge := issue.pending("merge", pr.number):
        pr.here.merge_asked = False
        _close(turn, merge, "expired", "The pull request is no longer ready to be merged.")


def merge_trouble(issue: Issue, pr: PullRequest) -> str | None:
    """Why a merge that was wanted will not happen without a person."""
    if pr.here.merge_refusal or not (issue.loop.auto_merge and _is_clean(pr)):
        return pr.here.merge_refusal
    if "merge" in pr.here.unanswered:
        return (
            "Nobody decided on its merge within a day. Merge it on GitHub, or switch auto-merge off and on."
        )
    return pr.facts.merge_obstacle and f"It is ready, but no merge is offered. {pr.facts.merge_obstacle}"


def expire_for(turn: Turn, pr: PullRequest | None, reason: str) -> None:
    number = pr.number if pr else None
    for approval in [each for each in turn.issue.approvals if each.input.get("number") == number]:
        _close(turn, approval, "expired", reason)


def expire_old(turn: Turn) -> None:
    for approval in [each for each in turn.issue.approvals if each.expires_at <= turn.now]:
        _decline(turn, approval, "expired", "Nobody decided within a day.")
        if pr := _subject(turn.issue, approval):
            pr.here.unanswered = sorted({*pr.here.unanswered, approval.kind})
        else:
            turn.issue.agent.unanswered = True


def decide(turn: Turn, request: DecideApproval, stored: Approval) -> Approval:
    issue = turn.issue
    approval = next((each for each in issue.approvals if each.id == stored.id), None)
    if approval is None:
        state = turn.approvals.get(stored.id, stored).state
        raise Refused("conflict", f"This approval is already {state}. Only a pending one can be decided.")
    if not request.approve:
        return _decline(turn, approval, "rejected", f"{request.actor} rejected it.", request.actor)
    pr = _subject(issue, approval)
    if request.input_hash is None:
        raise Refused("invalid", "input_hash: missing. Send the hash of the input that you are approving.")
    if not request.input_hash.strip().lower() == approval.input_hash == hash_of(issue, approval.kind, pr):
        raise Refused("conflict", "input_hash: the input is not what you approved. Read the approval again.")
    decided = _close(turn, approval, "approved", f"{request.actor} approved it.", request.actor)
    if pr is None:
        issue.agent.approved_by = request.actor
        issue.agent.approved_hash, issue.agent.task, issue.agent.may_start = (
            approval.input_hash,
            "waiting",
            True,
        )
    elif approval.kind == "review":
        pr.here.admitted = approval.input_hash
        deliveries.a_person_acted(issue)
    else:
        order = MergePullRequest(
            project=issue.record.project,
            number=pr.number,
            issue_id=issue.id,
            approval_id=approval.id,
            head=pr.facts.head,
        )
        pr.here.merging = approval.id
        turn.send(order, pr)
    return decided


def merge_finished(turn: Turn, message: MergeFinished) -> None:
    for pr in turn.issue.pull_requests.values():
        if pr.here.merging == message.approval_id:
            pr.here.merging = None
            if message.refusal:
                pr.here.merge_refusal = f"The approved merge failed. {message.refusal}"[:MAX_REASON_CHARS]
                turn.note("merge_failed", message.refusal, pr)


def set_loop(turn: Turn, request: SetReviewLoop) -> ReviewLoop:
    before = turn.issue.loop
    loop = turn.issue.loop = ReviewLoop(
        enabled=before.enabled if request.enabled is None else request.enabled,
        auto_merge=before.auto_merge if request.auto_merge is None else request.auto_merge,
    )
    if loop.auto_merge and not before.auto_merge:
        for pr in turn.issue.pull_requests.values():
            pr.here.merge_asked, pr.here.merge_refusal = pr.here.merging is not None, None
            pr.here.unanswered = [kind for kind in pr.here.unanswered if kind != "merge"]
    if loop != before:
        enabled, merge = ("on" if switch else "off" for switch in (loop.enabled, loop.auto_merge))
        reason = f"The review loop is {enabled}, and asking to merge is {merge}."
        turn.note("loop_changed", reason, actor=request.actor)
    return loop


def _has_free_review(issue: Issue, pr: PullRequest) -> bool:
    """A task's approval covers one posted review, which is kept for the agent's branch once it has one."""
    task, agent = issue.record.task, issue.agent
    covered = task is not None and task.review_after_publish and agent.approved_hash is not None
    taken = agent.free_review_used or any(
        each.live and each.live.free for each in issue.pull_requests.values()
    )
    return covered and not taken and agent.branch in (None, pr.facts.branch)


def _is_clean(pr: PullRequest) -> bool:
    result = pr.posted
    reviewed = result is not None and not result.held and result.verdict != "changes_requested"
    unopposed = not pr.objections and not findings.has_open(pr)
    return (
        reviewed and unopposed and pr.ready and not pr.facts.fork and pr.facts.ci.state in ("passed", "none")
    )


def _describe(task: Task, repository: str) -> str:
    work = f"A coding agent will work on this prompt in {repository}."
    if not task.create_pull_request:
        work += " Its work stays on its host, and no pull request will be opened."
    else:
        work += " Its branch will be pushed, and a pull request opened."
    if not task.review_after_publish:
        return f"{work} No review will run."
    return f"{work} A read-only review will run once the pull request opens, and its findings will be posted."


def _subject(issue: Issue, approval: Approval) -> PullRequest | None:
    return None if approval.kind == "task" else pull_request(issue, approval.input["number"])


def _ask(turn: Turn, kind: ApprovalKind, description: str, pr: PullRequest | None = None) -> Approval:
    approval = Approval(
        id=turn.new_id("approval"),
        issue_id=turn.issue.id,
        kind=kind,
        state="pending",
        description=description,
        input=input_of(turn.issue, kind, pr),
        input_hash=hash_of(turn.issue, kind, pr),
        created_at=turn.now,
        expires_at=turn.after(LIFETIME_S),
    )
    turn.issue.approvals.append(approval)
    turn.approvals[approval.id] = approval
    turn.note("approval_requested", description, pr)
    return approval


def _decline(
    turn: Turn, approval: Approval, state: ApprovalState, why: str, by: str | None = None
) -> Approval:
    if approval.kind == "review" and (pr := _subject(turn.issue, approval)):
        pr.here.declined = True
    return _close(turn, approval, state, why, by)


def _close(turn: Turn, approval: Approval, state: ApprovalState, why: str, by: str | None = None) -> Approval:
    turn.issue.approvals.remove(approval)
    closed = turn.approvals[approval.id] = approval.model_copy(update={"state": state, "decided_by": by})
    reason = f"The {approval.kind} approval is {state}. {why}"
    turn.note(f"approval_{state}", reason, _subject(turn.issue, approval), by)
    return closed
