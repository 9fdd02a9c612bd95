"""The task composer."""

from fastapi import Response
from fastapi.responses import RedirectResponse

from patchgate_contracts.hosts import ListHosts
from patchgate_gateway.dashboard.forms import Form
from patchgate_gateway.dashboard.visit import LARGEST_PAGE, Admitted, Visit, guarded_router
from patchgate_gateway.inputs import NewTask

router = guarded_router()


@router.get("/tasks/new")
async def composer(visit: Admitted, project: str = "") -> Response:
    visit.require_controls()
    return await _composer(
        visit, Form({"project": project, "create_pull_request": "on", "review_after_publish": "on"})
    )


@router.post("/tasks/new")
async def create_task(visit: Admitted) -> Response:
    with visit.form.keeping_errors():
        new = visit.form.parsed(
            NewTask, "project", "prompt", "title", "create_pull_request", "review_after_publish"
        )
        issue = (await visit.gateway.create_task(new, visit.actor)).issue
        return visit.done(f"{issue.id} is waiting for your approval.", f"/issues/{issue.id}")
    return await _composer(visit, visit.form)


async def _composer(visit: Visit, form: Form) -> Response:
    projects = [
        (each.key, f"{each.repository} ({each.key})")
        for each in await visit.projects()
        if not each.archived and visit.visitor.rights.may("write", each.key)
    ]
    if not projects:
        return RedirectResponse("/", 303)
    hosts = await visit.ask(ListHosts(limit=LARGEST_PAGE))
    return visit.page("compose.html", form=form, projects=projects, hosts=hosts.items)
