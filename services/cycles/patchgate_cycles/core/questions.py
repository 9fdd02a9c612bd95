"""People's questions to the reviewer. Each gets a run of its own, and one reply or one refusal."""

from typing import Literal

from patchgate_contracts import runs as contract
from patchgate_contracts.facts import PersonsCommand
from patchgate_contracts.publishing import AnswerCommand
from patchgate_contracts.questions import Inquiry, Reply, Standing
from patchgate_cycles.core import findings, forks, outages, rounds, runs
from patchgate_cycles.core.eligibility import unreviewable
from patchgate_cycles.core.state import Asked, Issue, Mark, PullRequest, Run
from patchgate_cycles.core.turn import Turn

MOST_WAITING = 10
# Of the other open findings, which only give the model its bearings.
FINDINGS_BYTES = 30_000


def ask(turn: Turn, pr: PullRequest, command: PersonsCommand) -> None:
    assert command.comment and command.question
    # The first word after `ask` may be a finding's id, or only the question's first word.
    finding_id = (command.finding_id or "").rstrip("`.,:")
    about = next((each for each in (command.finding_id, finding_id) if each in pr.marks), None)
    issue, asked = turn.issue, Asked(pr.number, command.comment, command.question, about)
    if reason := _obstacle(issue, pr):
        if command.wants_an_answer:
            _refuse(turn, asked, reason)
    elif reason := _limit(issue):
        _refuse(turn, asked, reason)
    elif len(issue.questions) >= MOST_WAITING:
        _refuse(turn, asked, f"{MOST_WAITING} questions are waiting already. Ask again after their answers.")
    else:
        issue.questions.append(asked)
        turn.note("question_asked", command.question.text, pr, command.actor)
        _tell(turn, asked)


def follow(turn: Turn) -> None:
    """Refuses what can no longer be answered, and keeps a run for the oldest of the rest."""
    issue = turn.issue
    for asked in list(issue.questions):
        started = asked.run is not None and asked.run.state == "running"
        if reason := _obstacle(issue, issue.pull_requests[asked.number]) or (
            None if started else _limit(issue)
        ):
            _give_up(turn, asked, reason)
    for asked in issue.questions[:1]:
        if asked.run is None:
            _queue_run(turn, asked, 0)
        rounds.wake_for(turn, asked.run)


def present_run(issue: Issue) -> Run | None:
    return issue.questions[0].run if issue.questions else None


def claim(turn: Turn, run_id: str, claim_id: str) -> contract.Run | None:
    run = present_run(turn.issue)
    if run is None or run.id != run_id or run.claim not in (None, claim_id):
        return None
    issue, asked = turn.issue, turn.issue.questions[0]
    pr = issue.pull_requests[asked.number]
    if run.state == "queued":
        run.commit = pr.facts.head.sha
        turn.start_run(run, claim_id)
    run.lease_until = turn.after(turn.lease_s)
    usual = findings.assignment(turn, pr)
    left = {"max_issue_cost_usd": max(0, issue.policy.max_issue_cost_usd - issue.cost_usd)}
    assignment = {
        "policy": usual.policy.model_copy(update=left),
        "inquiry": _inquiry(turn, pr, asked),
        "open_findings": findings.fitted(usual.open_findings, FINDINGS_BYTES),
        "dismissed_findings": [],
    }
    return contract.Run(
        id=run.id,
        issue_id=issue.id,
        cycle_id=run.cycle_id or run.id,
        round_id="",
        project=issue.record.project,
        number=pr.number,
        head=pr.facts.head,
        assignment=usual.model_copy(update=assignment),
        lease_s=turn.lease_s,
    )


def is_running(issue: Issue, run_id: str) -> bool:
    run = present_run(issue)
    return run is not None and run.id == run_id and run.state == "running"


def renew(turn: Turn, run_id: str) -> bool:
    if held := is_running(turn.issue, run_id):
        _running(turn)[1].lease_until = turn.after(turn.lease_s)
    return held


def finish(turn: Turn, message: contract.RunAnswered) -> None:
    if not is_running(turn.issue, message.run_id):
        return runs.bill_late(turn, message.run_id, message.usage)
    (asked, run), issue, reply = _running(turn), turn.issue, message.reply
    runs.bill(turn, run, message.usage)
    turn.end_run(run, "finished")
    issue.questions.remove(asked)
    issue.questions_answered += 1
    pr = issue.pull_requests[asked.number]
    turn.note("question_answered", reply.text, pr)
    if reply.standing == "withdrawn":
        reply = reply.model_copy(update={"standing": _withdraw(turn, pr, asked)})
    return _tell(turn, asked, reply=reply)


def _withdraw(turn: Turn, pr: PullRequest, asked: Asked) -> Standing | None:
    """Unless a person has ruled on the finding meanwhile, or the code has moved on."""
    mark = pr.marks.get(asked.finding_id or "")
    if not (asked.finding_id and mark and mark.state == "open"):
        return None
    if not (mark.round_id == asked.finding_round and _is_of_this_head(pr, mark)):
        return "outdated"
    findings.withdraw(turn, pr, asked.finding_id)
    return "withdrawn"


def _is_of_this_head(pr: PullRequest, mark: Mark) -> bool:
    return any(each.id == mark.round_id and each.head == pr.facts.head for each in pr.rounds)


def interrupt(turn: Turn, message: contract.RunFailed | contract.RunHandedBack) -> None:
    """The run that `is_running` has ended without a reply."""
    asked, run = _running(turn)
    runs.bill(turn, run, message.usage)
    asked.run = None
    if isinstance(message, contract.RunFailed):
        turn.end_run(run, "failed", message.reason)
        return _count_failure(turn, asked, message.reason)
    least_s = min(max(0, message.retry_in_s), runs.MAX_DELAY_S)
    if not message.outage:
        turn.end_run(run, "cancelled", "The runner handed the run back.")
        return _queue_run(turn, asked, least_s)
    outage = asked.outage = outages.met(turn, asked.outage, run, message, least_s, goes_on=True)
    if turn.now - outage.since >= outages.PATIENCE:
        return _give_up(turn, asked, f"{outage.cause} That has lasted an hour. Ask again later.")
    return _queue_run(turn, asked, (outage.retry_at - turn.now).total_seconds())


def give_up_if_overdue(turn: Turn) -> None:
    if (run := present_run(turn.issue)) and (reason := runs.overdue(turn, run)):
        asked = turn.issue.questions[0]
        rounds.cut_off(turn, asked, "failed", reason)
        _count_failure(turn, asked, reason)


def _obstacle(issue: Issue, pr: PullRequest) -> str | None:
    if reason := unreviewable(issue, pr) or forks.awaits_request(pr):
        return reason
    if not issue.policy.has_model:
        return "Answering takes a model, and this pull request is reviewed without one."
    return None


def _limit(issue: Issue) -> str | None:
    policy = issue.policy
    if issue.cost_usd >= policy.max_issue_cost_usd:
        reached = f"${policy.max_issue_cost_usd:.2f} in cost (max_issue_cost_usd)"
    elif issue.questions_answered >= policy.max_issue_rounds:
        # A model with no known price never reaches the other limit.
        reached = f"{policy.max_issue_rounds} answers (max_issue_rounds)"
    else:
        return None
    return f"No more questions are answered, since {issue.id} has reached its limit of {reached}."


def _inquiry(turn: Turn, pr: PullRequest, asked: Asked) -> Inquiry:
    mark = pr.marks.get(asked.finding_id or "")
    if mark is None:
        return Inquiry(question=asked.question)
    [finding] = findings.select(pr, turn.report, lambda each: each is mark)
    state: Literal["current", "outdated", "closed"] = "closed"
    if mark.state == "open":
        state = "current" if _is_of_this_head(pr, mark) else "outdated"
    asked.finding_round = mark.round_id if state == "current" else None
    return Inquiry(question=asked.question, finding=finding, finding_is=state)


def _running(turn: Turn) -> tuple[Asked, Run]:
    asked = turn.issue.questions[0]
    assert asked.run
    return asked, asked.run


def _queue_run(turn: Turn, asked: Asked, delay_s: float) -> None:
    cycle = turn.issue.pull_requests[asked.number].cycle
    run = asked.run = Run(turn.new_id("run"), "answer", turn.after(delay_s), number=asked.number)
    run.cycle_id, turn.runs[run.id] = cycle.id if cycle else None, run


def _count_failure(turn: Turn, asked: Asked, reason: str) -> None:
    asked.failures, asked.outage = asked.failures + 1, None
    if asked.failures >= runs.TRIES:
        _give_up(turn, asked, f"The reviewer could not answer: {reason.rstrip('.')}. Ask again to retry.")


def _give_up(turn: Turn, asked: Asked, reason: str) -> None:
    rounds.cut_off(turn, asked, "cancelled", reason)
    turn.issue.questions.remove(asked)
    _refuse(turn, asked, reason)


def _refuse(turn: Turn, asked: Asked, reason: str) -> None:
    turn.note("question_refused", reason, turn.issue.pull_requests[asked.number], asked.question.author)
    _tell(turn, asked, refusal=reason)


def _tell(turn: Turn, asked: Asked, *, reply: Reply | None = None, refusal: str | None = None) -> None:
    order = AnswerCommand(
        project=turn.issue.record.project,
        number=asked.number,
        comment=asked.comment,
        reply=reply,
        refusal=refusal,
        pending=not (reply or refusal),
    )
    turn.send(order, turn.issue.pull_requests[asked.number])
