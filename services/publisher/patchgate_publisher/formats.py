"""How the service's documents are stored. An upgrade from an earlier version goes here."""

from typing import Any

from patchgate_contracts.facts import PullRequestFacts
from patchgate_contracts.publishing import ShowGate
from patchgate_contracts.stored import Format
from patchgate_publisher.core.gate import Shown
from patchgate_publisher.jobs import kinds

FACTS = Format(PullRequestFacts)
GATE = Format(ShowGate)
SHOWN = Format(Shown)
# By the name in a job's `kind`.
TASKS: dict[str, Format[Any]] = {
    "Reconcile": Format(kinds.Reconcile),
    "Look": Format(kinds.Look),
    "Post": Format(kinds.Post),
    "Gate": Format(kinds.Gate),
    "Dismiss": Format(kinds.Dismiss),
    "Answer": Format(kinds.Answer),
    "Resolve": Format(kinds.Resolve),
    "Open": Format(kinds.Open),
    "Merge": Format(kinds.Merge),
    "FollowMerge": Format(kinds.FollowMerge),
}
