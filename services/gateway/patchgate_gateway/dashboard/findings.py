"""What the findings panel shows of a round."""

from typing import Literal, get_args

from patchgate_contracts.report import Severity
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
    severities = get_args(Severity)
    return sorted(
        findings,
        key=lambda each: (each.state != "open", severities.index(each.severity), each.proof != "reproduced"),
    )
