"""Charts of verdicts, time to review, cost, and what became of findings."""

from typing import Annotated

from fastapi import Query, Response

from patchgate_contracts.report import Verdict
from patchgate_contracts.steering import GetInsights
from patchgate_contracts.views import Day
from patchgate_gateway.dashboard import charts, wording
from patchgate_gateway.dashboard.visit import Admitted, guarded_router

router = guarded_router()

VERDICTS: tuple[Verdict, ...] = ("approved", "commented", "changes_requested")


@router.get("/insights")
async def insights(
    visit: Admitted, project: str = "", days: Annotated[int, Query(ge=1, le=366)] = 30
) -> Response:
    found = await visit.ask(GetInsights(project=project or None, days=days))
    return visit.page(
        "insights.html",
        events="/events",
        insights=found,
        totals=totals(found.days),
        charts={
            "verdicts": charts.by_day(found.days, VERDICTS, wording.number, units=(1,)),
            "time": charts.by_day(found.days, ["review_s"], wording.duration, units=(1, 60, 3600)),
            "cost": charts.by_day(found.days, ["cost_usd"], wording.money, units=(0.01,)),
        },
        verdicts=VERDICTS,
        projects=await visit.projects(),
        project=project,
        days=days,
    )


def totals(days: list[Day]) -> dict[str, float]:
    reviews = [sum(getattr(day, verdict) for verdict in VERDICTS) for day in days]
    seconds = sum(count * day.review_s for count, day in zip(reviews, days, strict=True))
    return {
        "reviews": sum(reviews),
        "review_s": seconds / max(sum(reviews), 1),
        "cost_usd": sum(day.cost_usd for day in days),
    }
