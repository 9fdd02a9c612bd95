"""How the service's documents are stored. An upgrade from an earlier version goes here."""

from patchgate_contracts.stored import Format
from patchgate_policy.core.state import IssueState, ProjectState, PullRequestState

PROJECT = Format(ProjectState)
ISSUE = Format(IssueState)
PULL_REQUEST = Format(PullRequestState)
