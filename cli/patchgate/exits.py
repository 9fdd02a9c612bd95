"""How a command ends when the set-up is wrong."""

from patchgate_runtime.errors import SetupError

BAD_USAGE = 2


class AlreadySaid(SetupError):
    """A child process has printed the cause and the remedy, so there is nothing to add."""
