"""A pull request's findings from round to round: which are open, fixed or dismissed."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from patchgate_contracts.base import Refused
from patchgate_contracts.publishing import ResolveFindings
from patchgate_contracts.report import SEVERITIES, Finding, Report
from patchgate_contracts.runs import Assignment
from patchgate_contracts.views import FindingState, WorstFinding
from patchgate_cycles.core.state import Issue, Mark, PullRequest
from patchgate_cycles.core.turn import Reports, Turn

F = TypeVar("F", bound=Finding)

REMEMBERED = {"resolved": 100, "irrelevant": 500}
OPEN_BYTES = 600_000
DISMISSED_BYTES = 100_000
WITHDRAWN_BYTES = 30_000
MAX_BODY_CHARS = 30_000
MAX_TITLE_CHARS = 200


def absorb(turn: Turn, pr: PullRequest, round_id: str) -> int:
    """Makes this round's findings the open ones, and says how many others that closes."""
    report = turn.report(round_id)
    present, fixed, closed = {finding.id for finding in report.findings}, set(report.fixed), 0
    for finding_id, mark in pr.marks.items():
        if mark.state == "open" and finding_id not in present and (report.complete or finding_id in fixed):
            mark.state = "resolved"
            closed += 1
    for finding in report.findings:
        known = pr.marks.get(finding.id)
        # A withdrawal does not hold against a later round's reproduction.
        proven = known and known.withdrawn and finding.proof == "reproduced" and known.round_id != round_id
        if known and known.state == "irrelevant" and not proven:
            known.round_id, known.severity = round_id, finding.severity
        else:
            pr.marks[finding.id] = Mark(round_id, finding.severity)
    for closed_as, most in REMEMBERED.items():
        for finding_id in [key for key, mark in pr.marks.items() if mark.state == closed_as][:-most]:
            del pr.marks[finding_id]
    pr.last_posted = round_id
    return closed


def absorb_new(turn: Turn, pr: PullRequest, round_id: str) -> None:
    new = [finding for finding in turn.report(round_id).findings if finding.id not in pr.marks]
    turn.count(pr, "findings", len(new))
    turn.count(pr, "reproduced", sum(finding.proof == "reproduced" for finding in new))
    turn.count(pr, "fixed", absorb(turn, pr, round_id))


def counts_dismissed(pr: PullRequest, report: Report) -> bool:
    return any(_is_dismissed(pr, finding.id) for finding in report.findings)


def undismissed(pr: PullRequest, report: Report) -> list[Finding]:
    return [finding for finding in report.findings if not _is_dismissed(pr, finding.id)]


def counting(pr: PullRequest, round_id: str) -> list[str]:
    """The ids of that round's findings, but for the dismissed ones."""
    return [key for key, mark in pr.marks.items() if mark.round_id == round_id and mark.state != "irrelevant"]


def has_open(pr: PullRequest) -> bool:
    """Whether a medium or high finding is open."""
    return any(mark.state == "open" and mark.severity != "low" for mark in pr.marks.values())


def note_worst(turn: Turn, pr: PullRequest) -> None:
    """Keeps the worst open finding's title at hand, so that a list loads no report."""
    ranked = (
        key
        for severity in SEVERITIES
        for key, mark in pr.marks.items()
        if (mark.state, mark.severity) == ("open", severity)
    )
    if (key := next(ranked, None)) is None:
        pr.worst = None
    elif not pr.worst or (pr.worst.id, pr.worst.round_id) != (key, pr.marks[key].round_id):
        mark = pr.marks[key]
        [finding] = select(pr, turn.report, lambda each: each is mark)
        title = finding.title[:MAX_TITLE_CHARS]
        pr.worst = WorstFinding(id=key, round_id=mark.round_id, severity=mark.severity, title=title)


def owner(issue: Issue, finding_id: str, number: int | None) -> PullRequest:
    owners = [
        pr for pr in issue.pull_requests.values() if finding_id in pr.marks and number in (None, pr.number)
    ]
    if not owners:
        raise Refused(
            "not_found", f"{issue.id} has no posted finding {finding_id}. Its latest round lists them."
        )
    if len(owners) > 1:
        raise Refused("invalid", f"number: several pull requests have the finding {finding_id}. Choose one.")
    return owners[0]


def triage(turn: Turn, pr: PullRequest, finding_id: str, state: FindingState, actor: str) -> None:
    pr.marks[finding_id].withdrawn = False
    if pr.marks[finding_id].state != state:
        finding = _mark_as(turn, pr, finding_id, state, f"{actor} marked this finding as {state}.")
        turn.note("finding_triaged", f"{actor} marked a finding as {state}: {finding.title}", pr, actor)


def withdraw(turn: Turn, pr: PullRequest, finding_id: str) -> None:
    """The reviewer's reply says so in the thread, which therefore needs no other."""
    pr.marks[finding_id].withdrawn = True
    finding = _mark_as(turn, pr, finding_id, "irrelevant", None)
    turn.note("finding_withdrawn", f"The reviewer showed this to be wrong: {finding.title}", pr)


def _mark_as(
    turn: Turn, pr: PullRequest, finding_id: str, state: FindingState, reason: str | None
) -> Finding:
    mark, project = pr.marks[finding_id], turn.issue.record.project
    turn.count(pr, "dismissed", (state == "irrelevant") - (mark.state == "irrelevant"))
    mark.state = state
    if state == "irrelevant" and pr.with_run:
        pr.with_run.dismissal_missed = True
    if state != "open":
        turn.send(
            ResolveFindings(project=project, number=pr.number, finding_ids=[finding_id], reason=reason), pr
        )
    return select(pr, turn.report, lambda each: each is mark)[0]


def select(pr: PullRequest, reports: Reports, wanted: Callable[[Mark], bool]) -> list[Finding]:
    marks = {finding_id: mark for finding_id, mark in pr.marks.items() if wanted(mark)}
    texts = {
        (round_id, finding.id): finding
        for round_id in {mark.round_id for mark in marks.values()}
        for finding in reports(round_id).findings
    }
    return [texts[mark.round_id, finding_id] for finding_id, mark in marks.items()]


def assignment(turn: Turn, pr: PullRequest) -> Assignment:
    def needs_ruling(mark: Mark) -> bool:
        # A person's word that a finding is resolved is checked by the next round, like any other fix.
        return mark.state == "open" or (mark.state == "resolved" and mark.round_id == pr.last_posted)

    record = turn.issue.record
    last = turn.report(pr.last_posted) if pr.last_posted else None
    is_task, policy = record.kind == "task", turn.issue.policy
    if pr.latest and (choice := pr.latest.model):
        policy = policy.model_copy(
            update={"reviewer_provider": choice.provider, "reviewer_model": choice.model}
        )
    return Assignment(
        policy=policy,
        title=pr.facts.title,
        body=pr.facts.body[:MAX_BODY_CHARS],
        issue_title=record.title if is_task else "",
        issue_body=(record.task.prompt if record.task else record.body)[:MAX_BODY_CHARS] if is_task else "",
        linked_issues=[] if is_task else pr.facts.linked_issues,
        ci_passed=pr.facts.ci.state == "passed",
        untrusted=pr.facts.fork,
        last_head=last.head if last else None,
        last_merge_base=last.merge_base if last else None,
        last_complete=last.complete if last else True,
        open_findings=fitted(select(pr, turn.report, needs_ruling), OPEN_BYTES),
        dismissed_findings=fitted(
            select(pr, turn.report, lambda m: m.state == "irrelevant" and not m.withdrawn), DISMISSED_BYTES
        ),
        withdrawn_findings=fitted(select(pr, turn.report, lambda m: m.withdrawn), WITHDRAWN_BYTES),
    )


def fitted(findings: Sequence[F], budget_bytes: int) -> list[F]:
    """Shortens prose, and then leaves out the last findings, until the rest fit into one message."""
    kept = list(findings)
    for most in (4000, 1000, 200, 0):
        if sum(map(_size, kept)) <= budget_bytes:
            return kept
        kept = [_shortened(finding, most) for finding in kept]
    for count, finding in enumerate(kept):
        budget_bytes -= _size(finding)
        if budget_bytes < 0:
            return kept[:count]
    return kept


def _shortened(finding: F, most: int) -> F:
    cut: dict[str, object] = {
        name: getattr(finding, name)[:most] for name in ("detail", "evidence", "before", "after")
    }
    if most < 1000:
        cut |= {"code": []}
    # Half a suggestion or half a reproduction is worse than none.
    if len(finding.suggestion or "") > most:
        cut |= {"suggestion": None, "suggestion_verified": False}
    if not most and _size(finding) > 4000:
        cut |= {"reproduction": None}
    return finding.model_copy(update=cut)


def _size(finding: Finding) -> int:
    return len(finding.model_dump_json().encode())


def _is_dismissed(pr: PullRequest, finding_id: str) -> bool:
    return finding_id in pr.marks and pr.marks[finding_id].state == "irrelevant"
