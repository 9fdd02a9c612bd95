"""What the findings panel shows of a round."""

from typing import Literal

from patchgate_contracts.report import SEVERITIES
from patchgate_contracts.views import FindingView, RoundView

PanelState = Literal["waiting", "loading", "failed", "empty", "listed"]


def panel_state(latest: RoundView | None) -> PanelState:
    if latest is None or latest.state == "cancelled":
        return "waiting"
    if latest.state == "failed":
        return "failed"
    if latest.state != "posted":
        return "loading"
    return "listed" if latest.findings else "empty"


def by_urgency(findings: list[FindingView]) -> list[FindingView]:
    return sorted(
        findings,
        key=lambda each: (each.state != "open", SEVERITIES.index(each.severity), each.proof != "reproduced"),
    )
