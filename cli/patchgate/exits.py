"""How a command ends when it does not succeed."""

from typing import TYPE_CHECKING

from patchgate_runtime.errors import SetupError

if TYPE_CHECKING:
    from patchgate_contracts.report import Report

CHANGES_REQUESTED, BAD_USAGE, NO_VERDICT = 1, 2, 3


class AlreadySaid(SetupError):
    """A child process has printed the cause and the remedy, so there is nothing to add."""


def status_of(report: "Report") -> int:
    """The exit status of `review` and `wait`. A held review counts as no verdict."""
    if report.verdict == "changes_requested":
        return CHANGES_REQUESTED
    return NO_VERDICT if report.is_held else 0
