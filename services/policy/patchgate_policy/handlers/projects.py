"""Requests about projects, and news of their repositories."""

import asyncio
from collections.abc import Iterable
from datetime import datetime

from sqlmodel import Session

from patchgate_contracts.base import Done, Page, Refused
from patchgate_contracts.facts import RepositoryStatus, Survey, SurveyRepository
from patchgate_contracts.policy import REVIEWER, ProjectSettings
from patchgate_contracts.workspace import (
    CreateProject,
    GetDefaults,
    GetProject,
    ListProjects,
    Project,
    RemoveProject,
    SetDefaults,
    UpdateProject,
)
from patchgate_policy import receivers
from patchgate_policy.core import addresses, inheritance, issues, projects
from patchgate_policy.core.state import Outcome, ProjectState
from patchgate_policy.handlers import tokens
from patchgate_policy.handlers.models import Models
from patchgate_policy.handlers.pull_requests import PullRequests
from patchgate_policy.records import Ledger, Records
from patchgate_runtime.bus import Bus
from patchgate_runtime.stateful import StatefulService
from patchgate_runtime.transaction import Transaction

SURVEY_TIMEOUT_S = 8
SURVEYS_AT_ONCE = 10
# By the repository's name: what GitHub said of it, or why it could not be asked.
Surveys = dict[str, Survey | str]


class Projects:
    def __init__(self, service: StatefulService, pull_requests: PullRequests, models: Models) -> None:
        self._models = models
        self._bus, self._store, self._pull_requests = service.bus, service.store, pull_requests

    async def create(self, request: CreateProject) -> Project:
        await receivers.refuse_unknown(request.settings)
        name = projects.proposed(request, await self._store.read(defaults)).repository
        surveys = await survey(self._bus, [name])

        def create(tx: Transaction) -> Project:
            ledger = Ledger(tx)
            ledger.lock_repositories()
            return add(ledger, projects.proposed(request, ledger.defaults()), surveys[name], tx.now)

        return await self._models.tried(await self._store.transact(create))

    async def update(self, change: projects.Change) -> Project:
        if isinstance(change, UpdateProject):
            await receivers.refuse_unknown(change.settings)
        seen, usual = await self._store.read(lambda session: (_find(session, change.key), defaults(session)))
        asked = projects.needs_survey(seen, projects.wanted(seen, change, usual))
        surveys = await survey(self._bus, [asked] if asked else [])

        def update(tx: Transaction) -> Project:
            ledger = Ledger(tx)
            ledger.lock_repositories()
            return self._apply(ledger, ledger.locked_project(seen.key), change, surveys, tx.now)

        project = await self._store.transact(update)
        chosen = isinstance(change, UpdateProject) and REVIEWER & {*change.settings, *change.inherit}
        return await self._models.tried(project) if chosen else project

    async def set_defaults(self, request: SetDefaults) -> ProjectSettings:
        def switched_on(session: Session) -> list[str | None]:
            wanted = inheritance.changed(defaults(session), request.settings)
            found = Records(session).all_projects()
            return [projects.needs_survey(each, inheritance.applied(each, wanted, {})) for each in found]

        def update(tx: Transaction) -> ProjectSettings:
            ledger = Ledger(tx)
            ledger.lock_repositories()
            ledger.save_defaults(inheritance.changed(ledger.defaults(), request.settings))
            for each in ledger.all_projects():
                self._apply(
                    ledger, ledger.locked_project(each.key), UpdateProject(key=each.key), surveys, tx.now
                )
            return ledger.defaults()

        await receivers.refuse_unknown(request.settings)
        surveys = await survey(self._bus, filter(None, await self._store.read(switched_on)))
        saved = await self._store.transact(update)
        if REVIEWER & request.settings.keys():
            await self._models.try_settings(saved)
        return addresses.hidden(saved)

    def _apply(
        self, ledger: Ledger, before: ProjectState, change: projects.Change, surveys: Surveys, now: datetime
    ) -> Project:
        wanted = projects.wanted(before, change, ledger.defaults())
        needed = projects.needs_survey(before, wanted)
        if needed and needed not in surveys:
            raise Refused("conflict", f"Project {before.key} was changed at the same moment. Try again.")
        found = surveys.get(needed or "")
        linked = ledger.linked(before.key, found.open_heads if isinstance(found, Survey) else ())
        outcome = projects.update(before, wanted, found, now, linked)
        after = outcome.project
        _save_unless_duplicate(ledger, outcome)
        if projects.moves(before, wanted, found):
            ledger.forget_pull_requests(before.key)
        _tell_issues(ledger, before, after)
        if (after.settings, after.archived) != (before.settings, before.archived):
            self._pull_requests.reconsider_all(ledger, after, now)
        return projects.shown(after)


async def survey(bus: Bus, repositories: Iterable[str]) -> Surveys:
    """However many there are, they share one time limit."""
    clock, turns = asyncio.get_running_loop().time, asyncio.Semaphore(SURVEYS_AT_ONCE)
    deadline = clock() + SURVEY_TIMEOUT_S

    async def one(name: str) -> tuple[str, Survey | str]:
        async with turns:
            if (left_s := deadline - clock()) <= 0:
                return name, "GitHub has not been asked about this repository yet."
            try:
                return name, await bus.ask(SurveyRepository(repository=name), timeout_s=left_s)
            except Refused as refusal:
                return name, refusal.reason

    return dict(await asyncio.gather(*map(one, repositories)))


def add(ledger: Ledger, project: ProjectState, surveyed: projects.Surveyed, now: datetime) -> Project:
    holder = ledger.holder_of(project.key)
    if holder and not holder.removed:
        raise Refused("conflict", f"key: project {project.key} exists. Change it, or choose another key.")
    outcome = projects.create(project, surveyed, now, holder)
    _save_unless_duplicate(ledger, outcome)
    return projects.shown(outcome.project)


def remove(tx: Transaction, request: RemoveProject) -> Done:
    ledger = Ledger(tx)
    ledger.lock_repositories()
    project = ledger.locked_project(ledger.key_of(request.key))
    ledger.save(projects.remove(project))
    ledger.forget_pull_requests(project.key)
    tokens.forget_project(tx, project.key)
    return Done()


def defaults(session: Session) -> ProjectSettings:
    return Records(session).defaults()


def show_defaults(session: Session, _: GetDefaults) -> ProjectSettings:
    return addresses.hidden(defaults(session))


def get(session: Session, request: GetProject) -> Project:
    return projects.shown(_find(session, request.key))


def page(session: Session, request: ListProjects) -> Page[Project]:
    return Records(session).projects(request)


def repository_changed(tx: Transaction, status: RepositoryStatus) -> None:
    ledger = Ledger(tx)
    ledger.lock_repositories()
    if ledger.is_removed(status.project):
        return
    before = ledger.project(status.project)
    other = ledger.other_project(before.key, status.repository, status.repository_id)
    outcome = projects.hear_status(before, status, other)
    ledger.save(outcome)
    _tell_issues(ledger, before, outcome.project)


def _find(session: Session, typed: str) -> ProjectState:
    records = Records(session)
    return records.project(records.key_of(typed))


def _save_unless_duplicate(ledger: Ledger, outcome: Outcome) -> None:
    project = outcome.project
    other = ledger.other_project(project.key, project.repository, project.repository_id)
    projects.refuse_duplicate(project, other)
    ledger.save(outcome)


def _tell_issues(ledger: Ledger, before: ProjectState, after: ProjectState) -> None:
    if (after.repository, after.archived) != (before.repository, before.archived):
        for issue in filter(issues.follows_project, ledger.issues(after.key)):
            ledger.save(issues.follow_project(after, issue))
