"""Adding a project, and its settings."""

from typing import get_args

from fastapi import Response

from patchgate_contracts.policy import Provider
from patchgate_contracts.workspace import GetProject, Project
from patchgate_gateway.dashboard.forms import Form
from patchgate_gateway.dashboard.visit import Admitted, Visit, guarded_router
from patchgate_gateway.inputs import NewProject, ProjectChanges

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


@router.get("/settings/projects/{key}")
async def project_settings(visit: Admitted, key: str) -> Response:
    project = await visit.ask(GetProject(key=key))
    return _settings(visit, project, Form.showing(project))


@router.post("/settings/projects/{key}")
async def save_project(visit: Admitted, key: str) -> Response:
    with visit.form.keeping_errors():
        saved = await visit.gateway.update_project(key, visit.form.parsed(ProjectChanges))
        return visit.done(saved.model_problem or saved.notice or "Saved.", f"/settings/projects/{saved.key}")
    return _settings(visit, await visit.ask(GetProject(key=key)), visit.form)


def _settings(visit: Visit, project: Project, form: Form) -> Response:
    return visit.page("settings/project.html", project=project, form=form, providers=PROVIDERS)
