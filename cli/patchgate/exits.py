"""How a command ends when it does not succeed."""

from patchgate_runtime.errors import SetupError

CHANGES_REQUESTED, BAD_USAGE, NO_VERDICT = 1, 2, 3


class AlreadySaid(SetupError):
    """A child process has printed the cause and the remedy, so there is nothing to add."""
