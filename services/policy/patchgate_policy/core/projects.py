"""Projects: their settings, their repository, and the moment at which review is switched on."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from patchgate_contracts.base import Refused
from patchgate_contracts.facts import RepositoryStatus, Survey, WatchRepository
from patchgate_contracts.policy import ModelChoice, Policy
from patchgate_contracts.workspace import CreateProject, Project, UpdateProject
from patchgate_policy.core.edits import edited
from patchgate_policy.core.names import project_key, repository_name
from patchgate_policy.core.state import Outcome, ProjectState, Reviewer

# What GitHub said of the repository, or why it could not be asked. None where it was not asked.
Surveyed = Survey | str | None


def shown(project: ProjectState) -> Project:
    about = project.model_dump(
        include={"key", "repository", "problem", "disabled", "refused", "model_problem"}
    )
    return Project(**project.settings.model_dump(), **about)


def proposed(request: CreateProject) -> ProjectState:
    return ProjectState(
        key=project_key(request.key),
        repository=repository_name(request.repository),
        settings=_changed_settings(Policy(), request.settings),
    )


def create(request: CreateProject, survey: Surveyed, now: datetime) -> Outcome:
    return watch(_surveyed(proposed(request), survey, now, linked=()))


def model_of(settings: Policy, default: Reviewer) -> ModelChoice:
    own = settings.reviewer_provider and (settings.reviewer_provider, settings.reviewer_model)
    provider, model = own or default
    return ModelChoice(provider=provider, model=model)


def needs_survey(project: ProjectState, request: UpdateProject) -> str | None:
    """The repository to ask GitHub about before this update, if any."""
    settings = _changed_settings(project.settings, request.settings)
    switched_on = settings.automatic_review_enabled and not project.settings.automatic_review_enabled
    return _other_name(project, request) or (project.repository if switched_on else None)


def update(
    project: ProjectState,
    request: UpdateProject,
    survey: Surveyed,
    now: datetime,
    linked: Collection[int] = (),
) -> Outcome:
    """`linked` holds the numbers of the project's pull requests that have an issue."""
    changed = project.model_copy(update={"settings": _changed_settings(project.settings, request.settings)})
    if (changed.settings.reviewer_provider, changed.settings.reviewer_model) != (
        project.settings.reviewer_provider,
        project.settings.reviewer_model,
    ):
        changed = changed.model_copy(update={"model_problem": None})
    if not changed.settings.automatic_review_enabled:
        changed = changed.model_copy(update={"baseline": {}, "unsurveyed_at": None})
    if needs_survey(project, request) is None:
        return Outcome(changed)
    if moves(project, request, survey):
        if linked:
            raise Refused(
                "conflict",
                f"repository: {project.key} already has pull requests of {project.repository}, and GitHub "
                "does not confirm that this is its new name. Create another project for another repository.",
            )
        fresh: dict[str, Any] = {"repository": _other_name(project, request), "repository_id": None}
        changed = changed.model_copy(update=fresh | {"disabled": [], "refused": []})
    elif isinstance(survey, Survey) and project.settings.automatic_review_enabled:
        return watch(changed.model_copy(update={"repository": survey.repository}))
    return watch(_surveyed(changed, survey, now, linked))


def moves(project: ProjectState, request: UpdateProject, survey: Surveyed) -> bool:
    """Whether the update names another repository, as opposed to a new name of the same one."""
    same = isinstance(survey, Survey) and survey.repository_id == project.repository_id
    return _other_name(project, request) is not None and not same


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
        project=project.key, repository=project.repository, revision=revision, baseline=project.baseline
    )
    return Outcome(project.model_copy(update={"watch_revision": revision}), messages=(order,))


def _other_name(project: ProjectState, request: UpdateProject) -> str | None:
    name = project.repository if request.repository is None else repository_name(request.repository)
    return None if name.lower() == project.repository.lower() else name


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
    if project.settings.automatic_review_enabled:
        heads = survey.open_heads if isinstance(survey, Survey) else {}
        news["switches"] = project.switches + 1
        news["unsurveyed_at"] = None if isinstance(survey, Survey) else now
        news["baseline"] = {number: head for number, head in heads.items() if number not in linked}
    return project.model_copy(update=news)


def _changed_settings(settings: Policy, changes: dict[str, Any]) -> Policy:
    if changes.get("reviewer_provider", settings.reviewer_provider) != settings.reviewer_provider:
        # One provider's model means nothing to another.
        changes = {"reviewer_model": None} | changes
    changed = edited(settings, changes, Policy.model_fields)
    if (changed.reviewer_provider in (None, "checks")) != (changed.reviewer_model is None):
        raise Refused(
            "invalid",
            "reviewer_provider and reviewer_model are chosen as a pair. Set both, set the provider to checks "
            "with no model, or set both to null to follow PATCHGATE_MODEL.",
        )
    return changed
