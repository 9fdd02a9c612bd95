"""Switching review on is not retroactive: which pull requests were already open, and have not moved."""

from patchgate_contracts.facts import Head, PullRequestFacts
from patchgate_policy.core.state import ProjectState, PullRequestState


def tracked(project: ProjectState, known: PullRequestState | None, facts: PullRequestFacts) -> ProjectState:
    """Leaves the pull request in the baseline exactly if it is still as the switch found it."""
    head = project.baseline.get(facts.number) or _presumed_head(project, known, facts)
    # The survey can be ahead of the facts, and a head that was known before it is no push.
    if head and is_ready(facts) and facts.head in (head, known and known.facts.head):
        return project.model_copy(update={"baseline": project.baseline | {facts.number: head}})
    return without(project, facts.number)


def without(project: ProjectState, number: int) -> ProjectState:
    if number not in project.baseline:
        return project
    rest = {other: head for other, head in project.baseline.items() if other != number}
    return project.model_copy(update={"baseline": rest})


def is_ready(facts: PullRequestFacts) -> bool:
    return facts.state == "open" and not facts.draft


def _presumed_head(
    project: ProjectState, known: PullRequestState | None, facts: PullRequestFacts
) -> Head | None:
    """Where GitHub could not be asked at the switch, the first head seen stands for the one it had then."""
    if project.unsurveyed_at is None:
        return None
    if known is not None:
        seen_since = known.switches == project.switches
        return None if seen_since or not is_ready(known.facts) else known.facts.head
    # GitHub's clock counts whole seconds, and a pull request of the same second is taken as new.
    opened_before = facts.created_at and facts.created_at.timestamp() < int(project.unsurveyed_at.timestamp())
    return facts.head if opened_before else None
