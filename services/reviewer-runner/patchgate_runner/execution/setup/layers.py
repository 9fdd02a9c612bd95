"""Large archives, unpacked once, for workspaces to mount under their own files.

The host makes a layer's two top folders, and a sandbox fills them. So no link in it can lead a mount astray.
"""

import asyncio
import fcntl
import os
import shutil
import tempfile
import zlib
from collections.abc import Awaitable, Callable, Collection
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from patchgate_runner.core.change import CHECKOUT
from patchgate_runner.core.failures import digest
from patchgate_runner.execution.locks import locked
from patchgate_runner.sandbox.launch import LAYERED, Plan, Sandbox
from patchgate_runner.sandbox.protocol import SandboxLost
from patchgate_runner.sandbox.workspace import SupervisedWorkspace, empty_workspace

# A smaller archive is unpacked in less time than a layer takes to mount.
LEAST_BYTES = 8 * 2**20
_KEPT, _PATIENCE_S = 6, 600
_SEAL, _REWRITTEN = "seal", "rewritten.tar"
_BOOT = Path("/proc/sys/kernel/random/boot_id")
# Go makes its folders read-only, and their owner could then not delete them.
_OPEN_UP = f"find {' '.join(LAYERED)} -type d ! -perm -700 -exec chmod u+rwx {{}} +"


class Layers(ExitStack):
    """Those of one review. None is pruned before this is closed."""

    def __init__(self, sandbox: Sandbox, cache_dir: Path) -> None:
        super().__init__()
        self._sandbox, self._folder = sandbox, cache_dir.absolute() / "layers"
        self._known: dict[str, Path | None] = {}
        self._turn = asyncio.Lock()

    async def of(
        self, archive: IO[bytes], committed: Collection[str] = (), *, if_small: bool = False
    ) -> Path | None:
        """None where each workspace has to unpack it. It may hold its own version of `committed` files."""
        facts = os.fstat(archive.fileno())
        if facts.st_size < LEAST_BYTES and not if_small:
            return None
        name = digest(str(archive.name), str(facts.st_mtime_ns), length=32)
        async with self._turn:
            if name not in self._known:
                self._known[name] = None
                with suppress(OSError, SandboxLost):  # Such as a full disk. A review can do without.
                    if await self.can_be_mounted():
                        self._known[name] = await self._held(self._folder / name, archive, committed)
        return self._known[name]

    async def _held(self, layer: Path, archive: IO[bytes], committed: Collection[str]) -> Path | None:
        async with locked(self._folder / "lock"):
            if not await asyncio.to_thread(_is_intact, layer):
                await asyncio.to_thread(_prune, self._folder, lambda at, each: at >= _KEPT or each == layer)
                if not await _make(self._sandbox, layer, lambda to: _unpack(archive, committed, layer, to)):
                    return None
            holder = os.open(layer, os.O_RDONLY)
            self.callback(os.close, holder)
            fcntl.flock(holder, fcntl.LOCK_SH | fcntl.LOCK_NB)
            os.utime(layer)
        return layer

    async def can_be_mounted(self) -> bool:
        """That depends on the kernel, bubblewrap, AppArmor and the cache's file system, so it is tried."""

        async def fill(workspace: SupervisedWorkspace) -> bool:
            return not (await workspace.run("mkdir -p old/inner", timeout_s=_PATIENCE_S)).exit_code

        if self._sandbox.takes_layers is not False:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._sandbox.takes_layers is None:
            works = False
            with suppress(SandboxLost), tempfile.TemporaryDirectory(dir=self._folder.parent) as folder:
                if await _make(self._sandbox, layer := Path(folder, "trial"), fill):
                    async with empty_workspace(self._sandbox, Plan(layers=[layer])) as workspace:
                        replacing = "rm -r old && mkdir old && ! ls old/inner"
                        works = not (await workspace.run(replacing, timeout_s=_PATIENCE_S)).exit_code
            self._sandbox.takes_layers = works
        return self._sandbox.takes_layers


async def restore_rewritten(layer: Path, workspace: SupervisedWorkspace) -> str | None:
    """The checkout has covered those of the layer's files that are also committed. Gives any complaint."""
    if not (layer / _REWRITTEN).exists():
        return None
    with (layer / _REWRITTEN).open("rb") as archive:
        return await workspace.unpack(archive, "/")


def prune_layers(cache_dir: Path, before: float) -> None:
    """Drops those that were last used before that time."""
    _prune(cache_dir / "layers", lambda _, layer: layer.stat().st_mtime < before)


async def _make(
    sandbox: Sandbox, layer: Path, fill: Callable[[SupervisedWorkspace], Awaitable[bool]]
) -> bool:
    layer.mkdir()
    layer.chmod(0o755)
    for name in LAYERED.values():
        (layer / name).mkdir()
    try:
        async with empty_workspace(sandbox, Plan(filling=layer, toolchains=False)) as workspace:
            is_filled = await fill(workspace)
        if is_filled:
            (layer / _SEAL).write_text(await asyncio.to_thread(_fingerprint, layer))
        return is_filled
    finally:
        if not (layer / _SEAL).exists():
            await asyncio.to_thread(shutil.rmtree, layer, ignore_errors=True)


async def _unpack(
    archive: IO[bytes], committed: Collection[str], layer: Path, workspace: SupervisedWorkspace
) -> bool:
    complaint = await workspace.unpack(archive, "/")
    await workspace.run(_OPEN_UP, timeout_s=_PATIENCE_S)
    rewritten = [path for path in committed if os.path.lexists(layer / LAYERED[CHECKOUT] / path)]
    if complaint is not None or not rewritten:
        return complaint is None
    with (layer / _REWRITTEN).open("wb") as file:
        return await workspace.pack([f"{CHECKOUT}/{path}" for path in rewritten], file)


def _is_intact(layer: Path) -> bool:
    with suppress(OSError, ValueError):
        return (layer / _SEAL).read_text() == _fingerprint(layer)
    return False


def _fingerprint(layer: Path) -> str:
    """Of every file's name, size and time. A layer is not flushed to the disk, so it lasts until a reboot."""
    total, waiting = 0, [str(layer)]
    for folder in waiting:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                elif folder != waiting[0] or entry.name != _SEAL:
                    facts = entry.stat(follow_symlinks=False)
                    total += zlib.crc32(os.fsencode(f"{entry.path} {facts.st_size} {facts.st_mtime_ns}"))
    return f"{total} {len(waiting)} {_BOOT.read_text()}"


def _prune(folder: Path, is_unwanted: Callable[[int, Path], bool]) -> None:
    """`is_unwanted` also gets the layer's place among the most recently used."""
    with suppress(FileNotFoundError):
        layers = sorted(folder.glob("*/"), key=lambda layer: -layer.stat().st_mtime)
        for layer in [layer for at, layer in enumerate(layers, 1) if is_unwanted(at, layer)]:
            holder = os.open(layer, os.O_RDONLY)
            try:
                with suppress(BlockingIOError):  # A review is using it.
                    fcntl.flock(holder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(layer, ignore_errors=True)
            finally:
                os.close(holder)
