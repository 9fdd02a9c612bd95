"""Requests about issues, and news of their end."""

from patchgate_contracts.facts import IssueClosed
from patchgate_contracts.policy import IssueRecord
from patchgate_contracts.workspace import CreateIssue, UpdateIssue
from patchgate_policy.core import issues
from patchgate_policy.core.state import Outcome
from patchgate_policy.records import Ledger
from patchgate_runtime.transaction import Transaction


def create(tx: Transaction, request: CreateIssue) -> IssueRecord:
    ledger = Ledger(tx)
    return saved(
        ledger, issues.create(ledger.locked_project(ledger.key_of(request.project)), request, tx.now)
    )


def update(tx: Transaction, request: UpdateIssue) -> IssueRecord:
    ledger = Ledger(tx)
    return saved(ledger, issues.update(*ledger.locked_issue(request.issue_id), request))


def closed(tx: Transaction, message: IssueClosed) -> None:
    ledger = Ledger(tx)
    project, issue = ledger.locked_issue(message.issue_id)
    ledger.save(Outcome(project, issue=issues.hear_closed(issue, message)))


def saved(ledger: Ledger, outcome: Outcome) -> IssueRecord:
    assert outcome.issue
    ledger.save(outcome)
    return outcome.issue.record
