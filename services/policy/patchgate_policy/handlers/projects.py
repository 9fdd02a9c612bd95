"""Requests about projects, and news of their repositories."""

from sqlmodel import Session

from patchgate_contracts.base import Page, Refused
from patchgate_contracts.facts import RepositoryStatus, Survey, SurveyRepository
from patchgate_contracts.workspace import CreateProject, GetProject, ListProjects, Project, UpdateProject
from patchgate_policy.core import issues, projects
from patchgate_policy.core.state import Outcome, ProjectState
from patchgate_policy.handlers.models import Models
from patchgate_policy.handlers.pull_requests import PullRequests
from patchgate_policy.records import Ledger, Records
from patchgate_runtime.stateful import StatefulService
from patchgate_runtime.transaction import Transaction

SURVEY_TIMEOUT_S = 8


class Projects:
    def __init__(self, service: StatefulService, pull_requests: PullRequests, models: Models) -> None:
        self._models = models
        self._bus, self._store, self._pull_requests = service.bus, service.store, pull_requests

    async def create(self, request: CreateProject) -> Project:
        survey = await self._survey(projects.proposed(request).repository)

        def create(tx: Transaction) -> Project:
            ledger = Ledger(tx)
            ledger.lock_repositories()
            outcome = projects.create(request, survey, tx.now)
            if ledger.has_project(key := outcome.project.key):
                raise Refused("conflict", f"key: project {key} exists. Change it, or choose another key.")
            _save_unless_duplicate(ledger, outcome)
            return projects.shown(outcome.project)

        return await self._models.tried(await self._store.transact(create))

    async def update(self, request: UpdateProject) -> Project:
        seen = await self._store.read(lambda session: _find(session, request.key))
        asked = projects.needs_survey(seen, request)
        survey = await self._survey(asked) if asked else None

        def update(tx: Transaction) -> Project:
            ledger = Ledger(tx)
            ledger.lock_repositories()
            before = ledger.locked_project(seen.key)
            if projects.needs_survey(before, request) not in (None, asked):
                raise Refused("conflict", f"Project {seen.key} was changed at the same moment. Try again.")
            linked = ledger.linked(seen.key, survey.open_heads if isinstance(survey, Survey) else ())
            outcome = projects.update(before, request, survey, tx.now, linked)
            _save_unless_duplicate(ledger, outcome)
            if projects.moves(before, request, survey):
                ledger.forget_pull_requests(seen.key)
            _follow_rename(ledger, before, outcome.project)
            if outcome.project.settings != before.settings:
                self._pull_requests.reconsider_all(ledger, outcome.project, tx.now)
            return projects.shown(outcome.project)

        project = await self._store.transact(update)
        chosen = request.settings.keys() & {"reviewer_provider", "reviewer_model"}
        return await self._models.tried(project) if chosen else project

    async def _survey(self, repository: str) -> Survey | str:
        try:
            return await self._bus.ask(SurveyRepository(repository=repository), timeout_s=SURVEY_TIMEOUT_S)
        except Refused as refusal:
            return refusal.reason


def get(session: Session, request: GetProject) -> Project:
    return projects.shown(_find(session, request.key))


def page(session: Session, request: ListProjects) -> Page[Project]:
    return Records(session).projects(request)


def repository_changed(tx: Transaction, status: RepositoryStatus) -> None:
    ledger = Ledger(tx)
    ledger.lock_repositories()
    before = ledger.locked_project(status.project)
    other = ledger.other_project(before.key, status.repository, status.repository_id)
    outcome = projects.hear_status(before, status, other)
    ledger.save(outcome)
    _follow_rename(ledger, before, outcome.project)


def _find(session: Session, typed: str) -> ProjectState:
    records = Records(session)
    return records.project(records.key_of(typed))


def _save_unless_duplicate(ledger: Ledger, outcome: Outcome) -> None:
    project = outcome.project
    other = ledger.other_project(project.key, project.repository, project.repository_id)
    projects.refuse_duplicate(project, other)
    ledger.save(outcome)


def _follow_rename(ledger: Ledger, before: ProjectState, after: ProjectState) -> None:
    if after.repository != before.repository:
        for issue in ledger.open_issues(after.key):
            ledger.save(issues.follow_rename(after, issue))
