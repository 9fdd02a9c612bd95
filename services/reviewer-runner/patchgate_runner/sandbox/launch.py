"""What a kind of sandbox has to do: start the supervisor in isolation, and connect us to it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Protocol

from patchgate_runner.core.change import CHECKOUT, HOME
from patchgate_runner.sandbox.lanes import Lanes
from patchgate_runner.sandbox.settings import MIB, SandboxSettings
from patchgate_runner.sandbox.toolchains import Toolchains

WRITABLE = (CHECKOUT, HOME, "/tmp")
# The folders that a layer has a part of, and their names in it.
LAYERED = {CHECKOUT: "checkout", HOME: "home"}
SHARED_MEMORY_BYTES = 256 * MIB
USER_ID = 1000
# Files that every sandbox gets in place of the system's own.
SYSTEM_FILES = {
    "/etc/passwd": f"root:x:0:0::/root:/bin/sh\nsandbox:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\n"
    "nobody:x:65534:65534::/nonexistent:/bin/false\n",
    "/etc/group": f"root:x:0:\nsandbox:x:{USER_ID}:\nnogroup:x:65534:\n",
    # With the names that projects give their services in CI and in Compose.
    "/etc/hosts": "127.0.0.1 localhost sandbox postgres db redis\n::1 localhost\n",
    # Nothing answers there, but resolvers refuse to start without the file.
    "/etc/resolv.conf": "nameserver 127.0.0.1\noptions timeout:1\n",
}
SUPERVISOR = ("/bin/sh", "-c", files(__package__).joinpath("supervisor.sh").read_text())

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Connect = Callable[[], Awaitable[Streams]]
# Puts files into a new layer, or raises SandboxLost.
Fill = Callable[[Path], Awaitable[None]]


@dataclass(frozen=True)
class Plan:
    image: str | None = None
    # Git's object folders. Each appears read-only at `history_path`, without its `info` folder.
    history: Sequence[Path] = ()
    mounts: Mapping[str, Path] = field(default_factory=dict)
    bridges: Mapping[int, Connect] = field(default_factory=dict)
    # From `Sandbox.network`. Without one, the sandbox has a loopback to itself.
    network: str | None = None
    # The operator's, and what setup installed for the user. Our own tools need none.
    toolchains: bool = True
    # Their files show in the writable folders, the last on top. Changes to them stay in the sandbox.
    layers: Sequence[Path] = ()
    # A new layer, to which this sandbox's changes go. Only our own commands may run in it.
    filling: Path | None = None


def history_path(index: int) -> str:
    return f"/history/{index}"


class Sandbox(Protocol):
    name: str
    settings: SandboxSettings
    toolchains: Toolchains
    lanes: Lanes
    # None where the sandbox caps processes by itself.
    process_rlimit: int | None
    # None until that has been tried.
    takes_layers: bool | None
    # A smaller archive is unpacked in less time than a layer takes to mount.
    least_layer_bytes: int

    async def system(self, image: str | None) -> str:
        """Changes when the programs inside do, so that what was built with the old ones is not reused."""
        ...

    async def layer(self, place: Path, fill: Fill, holder: ExitStack) -> Path:
        """For a `Plan`, until `holder` is closed. `place` names it, so that it is filled only once."""
        ...

    def network(self) -> AbstractAsyncContextManager[str]:
        """A loopback and nothing else, for several sandboxes to share."""
        ...

    def launch(self, plan: Plan) -> AbstractAsyncContextManager[Streams]:
        """The supervisor's output and input. Leaving ends every process and drops every file."""
        ...
