"""Requests that only read."""

from datetime import UTC, datetime
from itertools import product
from typing import get_args

from sqlalchemy import exists
from sqlmodel import Session, select

from patchgate_contracts.base import Page
from patchgate_contracts.people import FindFindingOwner, FindingOwner
from patchgate_contracts.steering import (
    AboutIssue,
    GetRound,
    GetTimeline,
    LatestRound,
    ListApprovals,
    ListIssues,
    ListRuns,
)
from patchgate_contracts.views import Approval, ApprovalKind, ApprovalState, IssueView, RunView, TimelineItem
from patchgate_cycles import counts, formats, rows, scopes, search
from patchgate_cycles.core import findings, views
from patchgate_cycles.issues import load, stored_reports


def get_issue(session: Session, request: AboutIssue) -> IssueView:
    stored = load(session, request.issue_id)
    return views.issue_view(stored.issue, stored.updated_at, paused=counts.is_paused(session))


def list_issues(session: Session, request: ListIssues) -> Page[IssueView]:
    column, paused = rows.issues.c, counts.is_paused(session)
    matches = session.exec(search.matching(session, request)).all()
    query = select(column.seq, column.state, column.updated_at).where(column.seq.in_(matches))

    def brief(state: str, updated_at: float) -> IssueView:
        at = datetime.fromtimestamp(updated_at, UTC)
        return views.in_brief(views.issue_view(formats.ISSUE.load(state), at, paused=paused))

    found = session.exec(query.order_by(column.seq.desc())).all()
    return rows.page(request, ((seq, brief(state, at)) for seq, state, at in found))


def get_timeline(session: Session, request: GetTimeline) -> Page[TimelineItem]:
    column, issue_id = rows.timeline.c, rows.key(load(session, request.issue_id).issue.id)
    query = select(column.seq, column.item).where(
        column.issue_id == issue_id, column.seq > request.position(0)
    )
    found = session.exec(query.order_by(column.seq).limit(request.limit + 1)).all()
    return rows.page(request, ((seq, formats.TIMELINE_ITEM.load(item)) for seq, item in found))


def list_runs(session: Session, request: ListRuns) -> Page[RunView]:
    column, issue_id = rows.runs.c, rows.key(load(session, request.issue_id).issue.id)
    query = select(column.seq, column.view).where(
        column.issue_id == issue_id, column.seq < request.position(rows.LAST)
    )
    found = session.exec(query.order_by(column.seq.desc()).limit(request.limit + 1)).all()
    return rows.page(request, ((seq, formats.RUN.load(view)) for seq, view in found))


def get_round(session: Session, request: GetRound) -> LatestRound:
    pr = views.chosen(load(session, request.issue_id).issue, request.number)
    return LatestRound(round=views.round_view(pr, stored_reports(session)))


def find_finding_owner(session: Session, request: FindFindingOwner) -> FindingOwner:
    issue = load(session, request.issue_id).issue
    return FindingOwner(number=findings.owner(issue, request.finding_id, None).number)


def list_approvals(session: Session, request: ListApprovals) -> Page[Approval]:
    column = rows.approvals.c
    query = select(column.seq, column.view).where(column.seq < request.position(rows.LAST))
    if request.issue_id:
        query = query.where(column.issue_id == rows.key(request.issue_id))
    if request.within:
        issue = rows.issues.c
        query = query.where(
            exists().where(issue.id == column.issue_id, scopes.allows(request, issue.project))
        )
    if request.state or request.kind:
        states = [request.state] if request.state else get_args(ApprovalState)
        kinds = [request.kind] if request.kind else get_args(ApprovalKind)
        # With an issue, its own index is the short way, and an expression keeps SQLite off the other.
        shelf = column.shelf.concat("") if request.issue_id else column.shelf
        query = query.where(shelf.in_([f"{state} {kind}" for state, kind in product(states, kinds)]))
    found = session.exec(query.order_by(column.seq.desc()).limit(request.limit + 1)).all()
    return rows.page(request, ((seq, formats.APPROVAL.load(view)) for seq, view in found))
