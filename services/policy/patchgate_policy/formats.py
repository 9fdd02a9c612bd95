"""How the service's documents are stored. An upgrade from an earlier version goes here."""

from typing import Any

from patchgate_contracts.policy import REVIEWER, ProjectSettings
from patchgate_contracts.stored import Format
from patchgate_policy.core.notifications import Needs
from patchgate_policy.core.state import IssueState, ProjectState, PullRequestState


def _own_settings(project: dict[str, Any]) -> None:
    """What was changed stays the project's own. So does its switch, which was perhaps left off on purpose."""
    usual = dict(ProjectSettings())
    changed = {name for name, value in project["settings"].items() if value != usual[name]}
    reviewer = REVIEWER if changed & REVIEWER else ()
    project["own_settings"] = sorted({"automatic_review_enabled", *changed, *reviewer})


DEFAULTS = Format(ProjectSettings)
PROJECT = Format(ProjectState, _own_settings)
ISSUE = Format(IssueState)
PULL_REQUEST = Format(PullRequestState)
NEEDS = Format(Needs)
