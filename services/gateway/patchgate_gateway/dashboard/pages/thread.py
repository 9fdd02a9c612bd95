"""An issue's thread, and its runs' logs as text."""

import asyncio
from collections.abc import AsyncIterator
from urllib.parse import urlencode

from fastapi import Response
from fastapi.responses import StreamingResponse

from patchgate_contracts.steering import GetIssue, GetRound, GetTimeline, GetWorkspace, ListRuns, ReadLog
from patchgate_contracts.views import IssueView, RoundView
from patchgate_contracts.workspace import GetProject
from patchgate_gateway.dashboard.visit import LARGEST_PAGE, Admitted, Visit, guarded_router, together
from patchgate_gateway.dashboard.wording import uncoloured
from patchgate_runtime.telemetry import trace_id_of

router = guarded_router()

RUNS_SHOWN = 20


@router.get("/issues/{issue_id}")
async def thread(
    visit: Admitted, issue_id: str, runs: str | None = None, timeline: str | None = None
) -> Response:
    issue = await visit.ask(GetIssue(issue_id=issue_id))
    found = await together(
        rounds=_latest_rounds(visit, issue),
        runs=visit.ask(ListRuns(issue_id=issue.id, after=runs, limit=RUNS_SHOWN)),
        timeline=visit.ask(GetTimeline(issue_id=issue.id, after=timeline, limit=LARGEST_PAGE)),
        project=visit.ask(GetProject(key=issue.project)),
        workspace=visit.ask(GetWorkspace()),
    )
    # The newest log comes with the page. An open page follows its logs by itself.
    newest = [] if visit.refreshing else found["runs"].items[:1]
    template = visit.gateway.settings.trace_url
    return visit.page(
        "thread.html",
        events=f"/events?{urlencode({'issue': issue.id})}",
        issue=issue,
        logs={run.id: await visit.ask(ReadLog(run_id=run.id)) for run in newest},
        trace_url=lambda cycle_id: template and template.replace("{trace_id}", trace_id_of(cycle_id)),
        **found,
    )


@router.get("/runs/{run_id}/log")
async def whole_log(visit: Admitted, run_id: str) -> Response:
    first = await visit.ask(ReadLog(run_id=run_id))

    async def so_far() -> AsyncIterator[str]:
        part, start = first, 0
        while part.next > start:
            yield uncoloured(part.text)
            part, start = await visit.ask(ReadLog(run_id=run_id, start=part.next)), part.next

    return StreamingResponse(so_far(), media_type="text/plain")


async def _latest_rounds(visit: Visit, issue: IssueView) -> dict[int, RoundView | None]:
    numbers = [pull.number for pull in issue.pull_requests if pull.round]
    answers = await asyncio.gather(*(visit.ask(GetRound(issue_id=issue.id, number=each)) for each in numbers))
    return {number: answer.round for number, answer in zip(numbers, answers, strict=True)}
