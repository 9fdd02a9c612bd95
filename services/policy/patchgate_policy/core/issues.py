"""Issues: creating and editing them, and freezing their policy."""

from datetime import datetime
from typing import Any

from patchgate_contracts.base import Refused
from patchgate_contracts.facts import IssueChanged, IssueClosed
from patchgate_contracts.policy import IssueKind, IssueRecord, Policy, Snapshot
from patchgate_contracts.workspace import CreateIssue, UpdateIssue
from patchgate_policy.core import projects
from patchgate_policy.core.edits import edited
from patchgate_policy.core.state import IssueState, Outcome, ProjectState, Reviewer

EDITABLE = ("title", "body", "automatic_review_enabled")


def create(project: ProjectState, request: CreateIssue, now: datetime) -> Outcome:
    projects.require_active(project)
    task = request.task
    project, issue = numbered(
        project,
        "task",
        now,
        title=_title(request.title),
        body=request.body,
        task=task,
        preapproved_by=request.preapproved_by,
        automatic_review_enabled=task.review_after_publish if task else request.automatic_review_enabled,
    )
    return Outcome(project, issue=issue, messages=(IssueChanged(issue=issue.record),))


def update(project: ProjectState, issue: IssueState, request: UpdateIssue) -> Outcome:
    """Edits an issue. A policy that it has frozen stays as it is."""
    wanted = edited(issue.record, request.changes, EDITABLE)
    changes = {name: getattr(wanted, name) for name in EDITABLE} | {"title": _title(wanted.title)}
    return _announced(project, issue, revised(issue, **changes))


def follows_project(issue: IssueState) -> bool:
    """Whether the issue is told at once that its project was renamed, archived or unarchived.

    A closed one catches up when its pull request is reopened. A task that has none is reopened by a reply.
    """
    return not issue.closed or issue.record.policy is None


def follow_project(project: ProjectState, issue: IssueState) -> Outcome:
    after = revised(issue, repository=project.repository, archived_by=project.archived_by)
    return _announced(project, issue, after)


def hear_closed(issue: IssueState, message: IssueClosed) -> IssueState:
    if message.serial <= issue.closed_serial:
        return issue
    return issue.model_copy(update={"closed": message.closed, "closed_serial": message.serial})


def numbered(
    project: ProjectState, kind: IssueKind, now: datetime, **fields: Any
) -> tuple[ProjectState, IssueState]:
    count = project.issue_count + 1
    record = IssueRecord(
        id=f"{project.key}-{count}",
        project=project.key,
        repository=project.repository,
        kind=kind,
        created_at=now,
        **fields,
    )
    return project.model_copy(update={"issue_count": count}), IssueState(record=record)


def snapshot(project: ProjectState, record: IssueRecord, reviewer: Reviewer) -> Snapshot:
    """The settings that would govern this issue if they were frozen now."""
    settings, override = project.settings, record.automatic_review_enabled
    effective: dict[str, Any] = {}
    if override is not None:
        effective["automatic_review_enabled"] = override
    if settings.reviewer_provider is None:
        effective["reviewer_provider"], effective["reviewer_model"] = reviewer
    if (
        override
        and record.task
        and record.task.review_after_publish
        and not settings.automatic_review_enabled
    ):
        # Approving a task asked for one review, which must not turn into a gate that the project never chose.
        effective |= {"mode": "comment", "admission": "approval"}
    # Validating makes each number its declared type, so that 20 and 20.0 hash alike.
    return Snapshot.of(Policy.model_validate(dict(settings) | effective))


def revised(issue: IssueState, **changes: Any) -> IssueState:
    record = issue.record
    if all(getattr(record, name) == value for name, value in changes.items()):
        return issue
    record = record.model_copy(update=changes | {"revision": record.revision + 1})
    return issue.model_copy(update={"record": record})


def _announced(project: ProjectState, before: IssueState, after: IssueState) -> Outcome:
    messages = () if after is before else (IssueChanged(issue=after.record),)
    return Outcome(project, issue=after, messages=messages)


def _title(typed: str) -> str:
    if title := " ".join(typed.split()):
        return title
    raise Refused("invalid", "title: it is empty. Say in a few words what the issue is about.")
