"""How commands and their output are written in a run's log."""

from patchgate_runner.core.checks import CheckSpec
from patchgate_runtime.redaction import redact


def quoted(text: str) -> str:
    """Indents it, which keeps it off a terminal unless asked for. The margin would disguise a private key."""
    return "\n".join(f"  | {line}" for line in redact(text).split("\n"))


def running(check: CheckSpec) -> str:
    return f"Running {check.name}\n" + quoted(f"$ {check.shown}")
