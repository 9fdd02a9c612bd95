"""Large archives, unpacked once, for workspaces to mount under their own files.

The host makes a layer's two top folders, and a sandbox fills them. So no link in it can lead a mount astray.
"""

import asyncio
import fcntl
import os
import posixpath
import shutil
import tempfile
import zlib
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from patchgate_runner.core.change import CHECKOUT, folders_of
from patchgate_runner.core.failures import digest
from patchgate_runner.execution.locks import locked
from patchgate_runner.sandbox.launch import LAYERED, Plan, Sandbox
from patchgate_runner.sandbox.protocol import SandboxLost
from patchgate_runner.sandbox.workspace import SupervisedWorkspace, empty_workspace

# A smaller archive is unpacked in less time than a layer takes to mount.
LEAST_BYTES = 8 * 2**20
_LARGE_FOLDER_BYTES = 2**20
_KEPT, _PATIENCE_S = 6, 600
_SEAL, _REST = "seal", "rest.tar"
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
        self.are_off = False

    @property
    def were_used(self) -> bool:
        return any(self._known.values())

    async def of(
        self, archive: IO[bytes], made: Collection[str] | None = None, *, if_small: bool = False
    ) -> Path | None:
        """None where each workspace has to unpack it.

        `made` are setup's own paths in the checkout. Only the large folders among them stay in the layer.
        """
        facts = os.fstat(archive.fileno())
        if self.are_off or (facts.st_size < LEAST_BYTES and not if_small):
            return None
        name = digest(str(archive.name), str(facts.st_mtime_ns), length=32)
        async with self._turn:
            if name not in self._known:
                self._known[name] = None
                with suppress(OSError, SandboxLost):  # Such as a full disk. A review can do without.
                    if await self.can_be_mounted():
                        self._known[name] = await self._held(self._folder / name, archive, made)
        return self._known[name]

    async def _held(self, layer: Path, archive: IO[bytes], made: Collection[str] | None) -> Path | None:
        async with locked(self._folder / "lock"):
            if not await asyncio.to_thread(_is_intact, layer):
                await asyncio.to_thread(_prune, self._folder, lambda at, each: at >= _KEPT or each == layer)
                if not await _make(self._sandbox, layer, lambda to: _unpack(archive, made, layer, to)):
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


async def unpack_the_rest(layer: Path, workspace: SupervisedWorkspace) -> str | None:
    """What a layer leaves to be copied over the checkout. Gives any complaint."""
    if not (layer / _REST).exists():
        return None
    with (layer / _REST).open("rb") as archive:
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
    archive: IO[bytes], made: Collection[str] | None, layer: Path, workspace: SupervisedWorkspace
) -> bool:
    complaint = await workspace.unpack(archive, "/")
    await workspace.run(_OPEN_UP, timeout_s=_PATIENCE_S)
    rest = [] if made is None else await asyncio.to_thread(_rest, layer, made)
    if complaint is not None or not rest:
        return complaint is None
    with (layer / _REST).open("wb") as file:
        is_packed = await workspace.pack(rest, file)
    await workspace.write(dict.fromkeys(rest))
    return is_packed


def _rest(layer: Path, made: Collection[str]) -> list[str]:
    """What would not behave as a copy does: files among the committed ones, and hard links."""
    rest, waiting = [], [""]
    above = {folder for path in made for folder in folders_of(path)}
    large = set()
    for folder in waiting:
        for entry in _entries(layer / LAYERED[CHECKOUT] / folder):
            path, is_folder = posixpath.join(folder, entry.name), entry.is_dir(follow_symlinks=False)
            if is_folder and path in made and sum(f.st_size for _, f in _files(entry)) > _LARGE_FOLDER_BYTES:
                large.add(path)
            elif is_folder and path in above:
                waiting.append(path)
            rest.append(path)
    kept = {"", *large, *(folder for path in large for folder in folders_of(path))}
    outermost = [path for path in rest if path not in kept and posixpath.dirname(path) in kept]
    linked = (
        f"{top}/{os.path.relpath(path, layer / name)}"
        for top, name in LAYERED.items()
        for path, facts in _files(layer / name)
        if facts.st_nlink > 1
    )
    return [*(f"{CHECKOUT}/{path}" for path in outermost), *linked]


def _entries(folder: os.PathLike[str]) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return list(entries)


def _files(top: os.PathLike[str]) -> Iterator[tuple[str, os.stat_result]]:
    """All but folders. No link is followed."""
    waiting = [top]
    for entry in (entry for folder in waiting for entry in _entries(folder)):
        if entry.is_dir(follow_symlinks=False):
            waiting.append(entry)
        else:
            yield entry.path, entry.stat(follow_symlinks=False)


def _is_intact(layer: Path) -> bool:
    with suppress(OSError, ValueError):
        return (layer / _SEAL).read_text() == _fingerprint(layer)
    return False


def _fingerprint(layer: Path) -> str:
    """A layer is not flushed to the disk, so it is trusted only until a reboot."""
    seal = str(layer / _SEAL)
    facts = (f"{path} {f.st_size} {f.st_mtime_ns} {f.st_mode}" for path, f in _files(layer) if path != seal)
    return f"{sum(zlib.crc32(os.fsencode(each)) for each in facts)} {_BOOT.read_text()}"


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
