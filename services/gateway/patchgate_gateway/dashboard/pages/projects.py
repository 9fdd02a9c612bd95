"""Adding, importing and archiving projects, their settings, and the defaults that they inherit."""

from typing import get_args

from fastapi import Response

from patchgate_contracts.policy import REVIEWER, Provider
from patchgate_contracts.steering import ListIssues
from patchgate_contracts.workspace import ArchiveProject, GetDefaults, GetProject, Project, RemoveProject
from patchgate_gateway.backend import FROZEN
from patchgate_gateway.dashboard.forms import Form
from patchgate_gateway.dashboard.visit import Admitted, Visit, guarded_router
from patchgate_gateway.dashboard.wording import counted
from patchgate_gateway.inputs import (
    DefaultsChanges,
    ImportOrder,
    Name,
    NewProject,
    ProjectChanges,
    WorkspaceChanges,
)

router = guarded_router()

PROVIDERS = [("", "The default"), *((name, name) for name in get_args(Provider))]


def blank_project() -> Form:
    return Form({"automatic_review_enabled": "on"})


@router.get("/settings/projects")
async def projects(visit: Admitted) -> Response:
    return visit.page(
        "settings/projects.html", events="/events", projects=await visit.projects(), form=blank_project()
    )


@router.post("/settings/projects")
async def add_project(visit: Admitted) -> Response:
    with visit.form.keeping_errors():
        new = visit.form.parsed(NewProject, "key", "repository", "automatic_review_enabled")
        project = await visit.gateway.create_project(new)
        return visit.done(f"{project.repository} is now project {project.key}.", "/")
    return visit.page("settings/projects.html", projects=await visit.projects())


@router.get("/settings/import")
async def import_page(visit: Admitted) -> Response:
    visit.require_controls()
    return visit.page("settings/import.html", plan=None)


@router.post("/settings/import")
async def import_projects(visit: Admitted) -> Response:
    values = visit.form.values
    with visit.form.keeping_errors():
        review = {"automatic_review_enabled": values["review"] == "on"} if values.get("review") else {}
        order = {"pattern": values.get("pattern", ""), "dry_run": "dry_run" in values, **review}
        plan = await visit.gateway.import_projects(ImportOrder.model_validate(order))
        if plan.added and not plan.dry_run:
            return visit.done(f"Added {counted(plan.added, 'project')}.", "/settings/projects")
        return visit.page("settings/import.html", plan=plan)
    return visit.page("settings/import.html", plan=None)


@router.get("/settings/defaults")
async def defaults(visit: Admitted) -> Response:
    form = Form.showing(await visit.ask(GetDefaults()))
    return visit.page("settings/defaults.html", form=form, providers=PROVIDERS)


@router.post("/settings/defaults")
async def save_defaults(visit: Admitted) -> Response:
    before = await visit.ask(GetDefaults())
    with visit.form.keeping_errors():
        wanted = WorkspaceChanges(defaults=visit.form.changes(DefaultsChanges, before, together=REVIEWER))
        await visit.gateway.update_workspace(wanted, visit.actor)
        return visit.done(FROZEN, "/settings/defaults")
    return visit.page("settings/defaults.html", providers=PROVIDERS)


@router.get("/settings/projects/{key}")
async def project_settings(visit: Admitted, key: str) -> Response:
    project = await visit.ask(GetProject(key=key))
    return await _settings(visit, project, Form.showing(project))


@router.post("/settings/projects/{key}")
async def save_project(visit: Admitted, key: str) -> Response:
    project = await visit.ask(GetProject(key=key))
    with visit.form.keeping_errors():
        changes = visit.form.changes(ProjectChanges, project, together=REVIEWER)
        saved = await visit.gateway.update_project(key, changes)
        return visit.done(saved.model_problem or saved.notice or "Saved.", f"/settings/projects/{saved.key}")
    return await _settings(visit, project, visit.form)


@router.post("/settings/projects/{key}/inherit/{setting}")
async def inherit(visit: Admitted, key: str, setting: Name) -> Response:
    await visit.gateway.update_project(key, ProjectChanges(inherit=[setting]))
    return visit.done(FROZEN)


@router.post("/settings/projects/{key}/archive")
async def archive(visit: Admitted, key: str) -> Response:
    project = await visit.ask(ArchiveProject(key=key, archived=visit.switched_on, actor=visit.actor))
    return visit.done(f"{project.key} is {'archived' if project.archived else 'active again'}.")


@router.post("/settings/projects/{key}/remove")
async def remove(visit: Admitted, key: str) -> Response:
    await visit.ask(RemoveProject(key=key))
    return visit.done("The project is removed.", "/settings/projects")


async def _settings(visit: Visit, project: Project, form: Form) -> Response:
    has_issues = bool((await visit.ask(ListIssues(project=project.key, limit=1))).items)
    return visit.page(
        "settings/project.html", project=project, form=form, providers=PROVIDERS, has_issues=has_issues
    )
