"""The columns of each kind of list."""

from __future__ import annotations

from typing import TYPE_CHECKING

from patchgate.output.display import Columns, when, words

if TYPE_CHECKING:
    from patchgate_contracts.hosts import Host
    from patchgate_contracts.operations import DeadLetter
    from patchgate_contracts.views import Approval, IssueView, RunView, TimelineItem
    from patchgate_contracts.workspace import ImportedProject, Project, Token

# The API gives these two reasons as codes, for scripts.
_SUPERSEDED = {"new_push": "A new commit was pushed.", "human_review": "A person requested changes."}

ISSUES: Columns[IssueView] = {
    "ID": lambda issue: issue.id,
    "Status": lambda issue: words(issue.status),
    "Title": lambda issue: issue.title,
    "Pull requests": lambda issue: " ".join(f"#{each.number}" for each in issue.pull_requests),
    "Needs a person": lambda issue: issue.attention,
}
TIMELINE: Columns[TimelineItem] = {
    "When": lambda item: when(item.at),
    "What": lambda item: words(item.type),
    "PR": lambda item: item.number and f"#{item.number}",
    "By": lambda item: item.actor,
    "Why": lambda item: _SUPERSEDED.get(item.reason, item.reason),
}
RUNS: Columns[RunView] = {
    "ID": lambda run: run.id,
    "Kind": lambda run: run.kind,
    "Commit": lambda run: run.commit and run.commit[:7],
    "State": lambda run: run.state,
    "Verdict": lambda run: run.verdict and words(run.verdict),
    "Started": lambda run: when(run.started_at),
    "Cost": lambda run: None if run.usage.cost_usd is None else f"${run.usage.cost_usd:.2f}",
    "Error": lambda run: run.error,
}
APPROVALS: Columns[Approval] = {
    "ID": lambda card: card.id,
    "Issue": lambda card: card.issue_id,
    "Kind": lambda card: card.kind,
    "State": lambda card: card.state,
    "Effect": lambda card: card.description,
}
PROJECTS: Columns[Project] = {
    "Key": lambda project: project.key,
    "Repository": lambda project: project.repository,
    "Review": lambda project: (
        "archived" if project.archived else "on" if project.automatic_review_enabled else "off"
    ),
    "Mode": lambda project: project.mode,
    "Problem": lambda project: project.problem or project.model_problem or " ".join(project.refused) or None,
}
IMPORTED: Columns[ImportedProject] = {
    "Key": lambda each: each.key,
    "Repository": lambda each: each.repository,
    "Not added": lambda each: each.skipped,
}
TOKENS: Columns[Token] = {
    "ID": lambda token: token.id,
    "Name": lambda token: token.name,
    "Role": lambda token: token.role,
    "Created": lambda token: when(token.created_at),
    "Projects": lambda token: "all" if token.projects is None else ",".join(token.projects) or "none",
    "Expires": lambda token: token.expires_at and when(token.expires_at),
    "State": lambda token: "revoked" if token.revoked else "expired" if token.expired else "active",
}
HOSTS: Columns[Host] = {
    "ID": lambda host: host.id,
    "Name": lambda host: host.name,
    "State": lambda host: "banned" if host.banned else "online" if host.online else "offline",
    "Agent": lambda host: " ".join(filter(None, (host.agent, host.model))),
    "Projects": lambda host: " ".join(host.projects),
    "Seen": lambda host: when(host.seen_at),
}
DEAD_LETTERS: Columns[DeadLetter] = {
    "ID": lambda letter: letter.id,
    "When": lambda letter: when(letter.at),
    "Subject": lambda letter: letter.subject,
    "Error": lambda letter: letter.error,
}
