"""A project's settings: which are its own, and which follow the workspace's defaults."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from pathspec import GitIgnoreSpec

from patchgate_contracts.base import Refused
from patchgate_contracts.policy import REVIEWER, ProjectSettings
from patchgate_policy.core import addresses
from patchgate_policy.core.edits import edited
from patchgate_policy.core.state import ProjectState


def applied(
    project: ProjectState,
    defaults: ProjectSettings,
    changes: Mapping[str, Any],
    inherit: Collection[str] = (),
) -> ProjectState:
    """What `changes` names becomes the project's own, and what `inherit` names ceases to be."""
    for name in inherit:
        if name not in ProjectSettings.model_fields:
            known = ", ".join(ProjectSettings.model_fields)
            raise Refused("invalid", f"inherit: {name[:80]!r} is not a setting. Use any of {known}.")
    if both := _paired(inherit) & _paired(changes):
        raise Refused("invalid", f"inherit: {min(both)} is also given a value. Choose one or the other.")
    own = (set(project.own_settings) - _paired(inherit)) | _paired(changes)
    kept = {name: value for name, value in project.settings if name in own and name in project.own_settings}
    settings = changed(defaults.model_copy(update=kept), changes)
    rules = {
        "labels": settings.skip_labels,
        "paths": settings.skip_paths,
        "fork_ci": settings.forks != "never",
    }
    details = sorted({*project.details, *(detail for detail in rules if rules[detail])})
    return project.model_copy(update={"settings": settings, "own_settings": sorted(own), "details": details})


def changed(settings: ProjectSettings, changes: Mapping[str, Any]) -> ProjectSettings:
    if changes.get("reviewer_provider", settings.reviewer_provider) != settings.reviewer_provider:
        # One provider's model means nothing to another.
        changes = {"reviewer_model": None, **changes}
    result = edited(settings, changes, ProjectSettings.model_fields)
    if result.has_model != (result.reviewer_model is not None):
        raise Refused(
            "invalid",
            "reviewer_provider and reviewer_model are chosen as a pair. Set both, set the provider to checks "
            "with no model, or set both to null to follow PATCHGATE_MODEL.",
        )
    for pattern in result.skip_paths:
        try:
            GitIgnoreSpec.from_lines([pattern])
        except (ValueError, re.error):
            raise Refused(
                "invalid", f"skip_paths: {pattern!r} is not a pattern. Write it as in a .gitignore."
            ) from None
    return result.model_copy(update={"notify": addresses.revealed(result.notify, settings)})


def _paired(names: Collection[str]) -> set[str]:
    return {*names, *(REVIEWER if REVIEWER.intersection(names) else ())}
