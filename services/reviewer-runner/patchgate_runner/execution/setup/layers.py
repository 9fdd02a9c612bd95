"""Large archives, unpacked once, for workspaces to mount under their own files."""

import asyncio
import os
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO

from patchgate_runner.core.change import CHECKOUT, HOME
from patchgate_runner.core.failures import digest
from patchgate_runner.core.layering import to_copy
from patchgate_runner.execution.setup.footprint import Footprint
from patchgate_runner.sandbox.launch import LAYERED, SHARED_MEMORY_BYTES, Plan, Sandbox
from patchgate_runner.sandbox.protocol import SandboxLost
from patchgate_runner.sandbox.workspace import SupervisedWorkspace, empty_workspace

_PATIENCE_S = 600
# What would not behave as a copy does waits here for each workspace to unpack it.
_REST = f"{HOME}/.patchgate-rest.tar"
# Go makes its folders read-only, and their owner could then not delete them.
_OPEN_UP = f"rm -rf {_REST} && find {' '.join(LAYERED)} -type d ! -perm -700 -exec chmod u+rwx {{}} +"
_LIST = ("find", CHECKOUT, "-mindepth", "1", "-type", "d", "-printf", r"0 %P\0", "-o", "-printf", r"%s %P\0")
# The paths on the input, and hard links, which an overlay parts when one is written to.
_SET_ASIDE = f"""
cd / && cat >/tmp/rest && find {CHECKOUT[1:]} {HOME[1:]} ! -type d -links +1 -print0 >>/tmp/rest &&
tar -cf {_REST} --null -T /tmp/rest && xargs -0 rm -rf </tmp/rest
"""


class Layers(ExitStack):
    """Those of one review. None is dropped before this is closed."""

    def __init__(self, sandbox: Sandbox, cache_dir: Path) -> None:
        super().__init__()
        self._sandbox, self._cache_dir = sandbox, cache_dir.absolute()
        self._known: dict[str, Path | None] = {}
        self._turn = asyncio.Lock()
        self.are_off = False

    @property
    def were_used(self) -> bool:
        return any(self._known.values())

    async def of(
        self, archive: IO[bytes], footprint: Footprint | None = None, *, if_small: bool = False
    ) -> Path | None:
        """None where each workspace has to unpack it. With a `footprint`, see `unpack_the_rest`."""
        facts = os.fstat(archive.fileno())
        if self.are_off or (facts.st_size < self._sandbox.least_layer_bytes and not if_small):
            return None
        name = digest(str(archive.name), str(facts.st_mtime_ns), length=32)
        async with self._turn:
            if name not in self._known:
                self._known[name] = None
                with suppress(OSError, SandboxLost):  # Such as a full disk. A review can do without.
                    if await self.can_be_mounted():
                        place = self._cache_dir / "layers" / name
                        self._known[name] = await self._held(
                            place, partial(_unpack, archive, footprint), self
                        )
        return self._known[name]

    async def can_be_mounted(self) -> bool:
        """That depends on the kernel, the sandbox, AppArmor and the file system, so it is tried."""
        if self._sandbox.takes_layers is None:
            works = False
            with suppress(SandboxLost), ExitStack() as trial:
                place = Path(trial.enter_context(tempfile.TemporaryDirectory(dir=self._cache_dir)), "trial")
                layer = await self._held(place, partial(_run, "mkdir -p old/inner"), trial)
                async with empty_workspace(self._sandbox, Plan(layers=[layer])) as workspace:
                    await _run("rm -r old && mkdir old && ! ls old/inner", workspace)
                works = True
            self._sandbox.takes_layers = works
        return self._sandbox.takes_layers

    async def _held(
        self, place: Path, fill: Callable[[SupervisedWorkspace], Awaitable[None]], holder: ExitStack
    ) -> Path:
        async def in_a_sandbox(layer: Path) -> None:
            async with empty_workspace(self._sandbox, Plan(filling=layer, toolchains=False)) as workspace:
                await fill(workspace)

        return await self._sandbox.layer(place, in_a_sandbox, holder)


async def unpack_the_rest(workspace: SupervisedWorkspace) -> str | None:
    """What the layer of setup's result leaves to be copied over the checkout. Gives any complaint."""
    outcome = await workspace.run(f"tar -xf {_REST} -C / && rm {_REST}", timeout_s=_PATIENCE_S)
    return outcome.output if outcome.exit_code else None


async def _unpack(archive: IO[bytes], footprint: Footprint | None, workspace: SupervisedWorkspace) -> None:
    complaint = await workspace.unpack(archive, "/")
    await _run(_OPEN_UP, workspace)
    if complaint is not None:
        raise SandboxLost(complaint)
    if footprint:
        listing, made = bytearray(), footprint.made - footprint.deleted
        ending = await workspace.stream(
            _LIST, listing.extend, timeout_s=_PATIENCE_S, limit=SHARED_MEMORY_BYTES
        )
        if ending.exit_code:
            raise SandboxLost("The layer could not be listed.")
        entries = (entry.partition(" ") for entry in os.fsdecode(bytes(listing)).split("\0")[:-1])
        rest = await asyncio.to_thread(lambda: to_copy({path: int(size) for size, _, path in entries}, made))
        await _run(_SET_ASIDE, workspace, os.fsencode("".join(f"{CHECKOUT[1:]}/{path}\0" for path in rest)))


async def _run(script: str, workspace: SupervisedWorkspace, stdin: bytes = b"") -> None:
    if (outcome := await workspace.run(script, stdin=stdin, timeout_s=_PATIENCE_S)).exit_code:
        raise SandboxLost(outcome.output)
