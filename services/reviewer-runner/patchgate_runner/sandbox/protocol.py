"""What the reviewer needs of a sandbox, whichever kind it is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from patchgate_runner.core.change import CHECKOUT as CHECKOUT

# The shell's statuses for a program that cannot be run, or is not there.
CANNOT_START = (126, 127)

Cap = Literal["time", "memory", "processes", "disk", "output"]


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    # Standard output and error together. Past the limit, the start and the end are kept.
    output: str
    seconds: float
    cap: Cap | None = None


@dataclass(frozen=True)
class Grants:
    """What one workspace gets beyond its checkout."""

    # A port on the sandbox's own loopback, and the Unix socket on the host that it leads to.
    bridges: Mapping[int, Path] = field(default_factory=dict)
    # A path in the sandbox, and the host's file or folder that appears there read-only.
    mounts: Mapping[str, Path] = field(default_factory=dict)


class Workspace(Protocol):
    """A disposable checkout at /src, with git's history. Files last between commands; processes do not."""

    async def run(
        self,
        command: str | Sequence[str],
        *,
        timeout_s: float,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        keep_bytes: int = 200_000,
    ) -> Outcome:
        """A string goes to `sh -c`. Cancelling the call kills everything that it started."""
        ...

    async def read(self, path: str, *, limit: int) -> bytes | None:
        """At most `limit` bytes, read from inside the sandbox. None if there is no such file."""
        ...

    async def write(self, files: Mapping[str, bytes | None]) -> None:
        """Writes from inside the sandbox, making folders as needed. None deletes the file."""
        ...


class SetupFailed(Exception):
    """Its text names the command, and ends with the telling output."""

    def __init__(self, message: str, *, command: str = "", is_the_machines: bool = True) -> None:
        super().__init__(message)
        self.command = command
        # It failed at a cap, or for want of the network or a tool, which says nothing about the commit.
        self.is_the_machines = is_the_machines


Log = Callable[[str], None]


class SandboxLost(Exception):
    """A workspace could not be made, or is gone. That says nothing about the code under review."""
