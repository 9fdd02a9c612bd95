"""Projects: their settings, their repository, and the moment at which review is switched on."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from patchgate_contracts.base import Refused
from patchgate_contracts.facts import RepositoryStatus, Survey, WatchRepository
from patchgate_contracts.policy import REVIEWER, ModelChoice, Policy, ProjectSettings
from patchgate_contracts.workspace import ArchiveProject, CreateProject, Project, UpdateProject
from patchgate_policy.core import addresses, inheritance
from patchgate_policy.core.names import project_key, repository_name
from patchgate_policy.core.state import Outcome, ProjectState, Reviewer

# What GitHub said of the repository, or why it could not be asked. None where it was not asked.
Surveyed = Survey | str | None
Change = UpdateProject | ArchiveProject


def shown(project: ProjectState) -> Project:
    warnings = () if project.archived else ("problem", "disabled", "refused", "model_problem")
    about = project.model_dump(include={"key", "repository", "own_settings", *warnings})
    return Project(**addresses.hidden(project.settings).model_dump(), **about, archived=project.archived)


def proposed(request: CreateProject, defaults: ProjectSettings) -> ProjectState:
    named = ProjectState(key=project_key(request.key), repository=repository_name(request.repository))
    return inheritance.applied(named, defaults, request.settings)


def create(
    project: ProjectState, survey: Surveyed, now: datetime, removed: ProjectState | None = None
) -> Outcome:
    """`removed` is the project that had this key before."""
    if removed:
        serials = removed.model_dump(include={"watch_revision", "status_serial", "gate_serial"})
        project = project.model_copy(update=serials)
    return watch(_surveyed(project, survey, now, linked=()))


def remove(project: ProjectState) -> Outcome:
    if project.issue_count:
        raise Refused(
            "conflict", f"Project {project.key} has issues, so it cannot be removed. Archive it instead."
        )
    return watch(project.model_copy(update={"removed": True, "baseline": {}}))


def wanted(project: ProjectState, change: Change, defaults: ProjectSettings) -> ProjectState:
    """The project as a person asks for it, before GitHub is asked about its repository."""
    if isinstance(change, ArchiveProject):
        by = (project.archived_by or change.actor) if change.archived else None
        return project.model_copy(update={"archived_by": by})
    name = repository_name(change.repository) if change.repository is not None else project.repository
    if name.lower() != project.repository.lower():
        project = project.model_copy(update={"repository": name})
    return inheritance.applied(project, defaults, change.settings, change.inherit)


def require_active(project: ProjectState) -> None:
    if project.archived:
        raise Refused(
            "conflict",
            f"Project {project.key} is archived. Run `patchgate projects unarchive {project.key}`.",
        )


def model_of(settings: Policy, default: Reviewer) -> ModelChoice:
    own = settings.reviewer_provider and (settings.reviewer_provider, settings.reviewer_model)
    provider, model = own or default
    return ModelChoice(provider=provider, model=model)


def needs_survey(project: ProjectState, changed: ProjectState) -> str | None:
    """The repository to ask GitHub about before this update, if any."""
    switched_on = changed.reviews and not project.reviews
    return changed.repository if switched_on or changed.repository != project.repository else None


def update(
    project: ProjectState,
    changed: ProjectState,
    survey: Surveyed,
    now: datetime,
    linked: Collection[int] = (),
) -> Outcome:
    """`linked` holds the numbers of the project's pull requests that have an issue."""
    if any(getattr(changed.settings, name) != getattr(project.settings, name) for name in REVIEWER):
        changed = changed.model_copy(update={"model_problem": None})
    if not changed.reviews:
        changed = changed.model_copy(update={"baseline": {}, "unsurveyed_at": None})
    if needs_survey(project, changed) is None:
        same_watch = (changed.archived, changed.details) == (project.archived, project.details)
        return Outcome(changed) if same_watch else watch(changed)
    if moves(project, changed, survey):
        if linked:
            raise Refused(
                "conflict",
                f"repository: {project.key} already has pull requests of {project.repository}, and GitHub "
                "does not confirm that this is its new name. Create another project for another repository.",
            )
        changed = changed.model_copy(update={"repository_id": None, "disabled": [], "refused": []})
    elif isinstance(survey, Survey) and project.reviews:
        return watch(changed.model_copy(update={"repository": survey.repository}))
    return watch(_surveyed(changed, survey, now, linked))


def moves(project: ProjectState, changed: ProjectState, survey: Surveyed) -> bool:
    """Whether the update names another repository, as opposed to a new name of the same one."""
    same = isinstance(survey, Survey) and survey.repository_id == project.repository_id
    return changed.repository != project.repository and not same


def refuse_duplicate(project: ProjectState, other: ProjectState | None) -> None:
    """`other` is any other project with the same repository, by name or by id."""
    if other is not None:
        raise Refused(
            "conflict", f"repository: {project.repository} already is project {other.key}. Use that project."
        )


def hear_status(
    project: ProjectState, status: RepositoryStatus, other: ProjectState | None = None
) -> Outcome:
    """`other` is any other project that already has the repository which the status names."""
    if status.serial <= project.status_serial:
        return Outcome(project)
    news: dict[str, Any] = {
        "status_serial": status.serial,
        "disabled": status.disabled,
        "refused": status.refused,
    }
    if other is not None:
        news["problem"] = f"{status.repository} already is project {other.key}. Use that project."
    else:
        news["problem"], news["repository"] = status.problem, status.repository
        news["repository_id"] = status.repository_id or project.repository_id
    return Outcome(project.model_copy(update=news))


def watch(project: ProjectState) -> Outcome:
    revision = project.watch_revision + 1
    order = WatchRepository(
        project=project.key,
        repository=project.repository,
        revision=revision,
        baseline=project.baseline,
        details=project.details,
        archived=project.archived or project.removed,
    )
    return Outcome(project.model_copy(update={"watch_revision": revision}), messages=(order,))


def _surveyed(
    project: ProjectState, survey: Surveyed, now: datetime, linked: Collection[int]
) -> ProjectState:
    news: dict[str, Any] = {}
    if isinstance(survey, Survey):
        news = {"repository": survey.repository, "repository_id": survey.repository_id}
        if project.repository_id is None:
            news["problem"] = None
    elif project.repository_id is None:
        # Of a repository that it has found, the publisher reports every problem and every recovery itself.
        news["problem"] = survey
    if project.reviews:
        heads = survey.open_heads if isinstance(survey, Survey) else {}
        news["switches"] = project.switches + 1
        news["unsurveyed_at"] = None if isinstance(survey, Survey) else now
        news["baseline"] = {number: head for number, head in heads.items() if number not in linked}
    return project.model_copy(update=news)
