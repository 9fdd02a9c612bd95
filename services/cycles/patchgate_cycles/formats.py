"""How the service's documents are stored, and how those of earlier versions are upgraded."""

from typing import Any

from patchgate_contracts.hosts import Host
from patchgate_contracts.report import Report
from patchgate_contracts.stored import Format
from patchgate_contracts.views import Approval, RunView, TimelineItem
from patchgate_cycles.core.state import Issue


def _issue_to_2(issue: dict[str, Any]) -> None:
    """An incomplete review becomes a held one, and a pull request remembers the approvals that stand."""
    for pr in issue["pull_requests"].values():
        pr["approving_rounds"] = []
        for round_ in pr["rounds"]:
            if result := round_["result"]:
                result["hold"] = None if result["complete"] else "The review is incomplete."
                stands = round_["state"] == "posted" and round_["head"] == pr["facts"]["head"]
                if stands and result["verdict"] == "approved":
                    pr["approving_rounds"].append(round_["id"])


def _report_to_2(report: dict[str, Any]) -> None:
    report.setdefault("held", report["omissions"])


ISSUE = Format(Issue, _issue_to_2)
REPORT = Format(Report, _report_to_2)
TIMELINE_ITEM = Format(TimelineItem)
RUN = Format(RunView)
APPROVAL = Format(Approval)
HOST = Format(Host)
