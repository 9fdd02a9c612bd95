"""Layers as folders of the host, for bubblewrap. They outlast the process.

The host makes a layer's two top folders, and a sandbox fills them. So no link in it can lead a mount astray.
"""

import asyncio
import fcntl
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from stat import S_ISDIR

from patchgate_runner.sandbox.launch import LAYERED, Fill
from patchgate_runner.sandbox.locks import locked

_KEPT = 6
_SEAL = "seal"
_BOOT = Path("/proc/sys/kernel/random/boot_id")


async def hold(layer: Path, fill: Fill, holder: ExitStack) -> Path:
    layer.parent.mkdir(mode=0o700, exist_ok=True)
    async with locked(layer.parent / "lock"):
        if not await asyncio.to_thread(_is_intact, layer):
            await asyncio.to_thread(_prune, layer.parent, lambda at, each: at >= _KEPT or each == layer)
            await _make(layer, fill)
        holder.enter_context(_holding(layer, fcntl.LOCK_SH))
        os.utime(layer)
    return layer


def prune_layers(folder: Path, before: float) -> None:
    """Drops those that were last used before that time."""
    _prune(folder, lambda _, layer: layer.stat().st_mtime < before)


async def _make(layer: Path, fill: Fill) -> None:
    layer.mkdir()
    layer.chmod(0o755)
    for name in LAYERED.values():
        (layer / name).mkdir()
    try:
        await fill(layer)
        (layer / _SEAL).write_text(await asyncio.to_thread(_fingerprint, layer))
    finally:
        if not (layer / _SEAL).exists():
            await asyncio.to_thread(shutil.rmtree, layer, ignore_errors=True)


def _is_intact(layer: Path) -> bool:
    with suppress(OSError, ValueError):
        return (layer / _SEAL).read_text() == _fingerprint(layer)
    return False


def _fingerprint(layer: Path) -> str:
    """A layer is not flushed to the disk, so it is trusted only until a reboot."""
    total, folders = 0, [f"{layer}/{name}" for name in LAYERED.values()]
    for path in (f"{folder}/{name}" for folder in folders for name in os.listdir(folder)):
        facts = os.lstat(path)
        total += zlib.crc32(os.fsencode(f"{path} {facts.st_size} {facts.st_mtime_ns} {facts.st_mode}"))
        if S_ISDIR(facts.st_mode):
            folders.append(path)
    return f"{total} {_BOOT.read_text()}"


def _prune(folder: Path, is_unwanted: Callable[[int, Path], bool]) -> None:
    """`is_unwanted` also gets the layer's place among the most recently used."""
    with suppress(FileNotFoundError):
        layers = sorted(folder.glob("*/"), key=lambda layer: -layer.stat().st_mtime)
        for layer in [layer for at, layer in enumerate(layers, 1) if is_unwanted(at, layer)]:
            with suppress(BlockingIOError), _holding(layer, fcntl.LOCK_EX):  # Unless a review is using it.
                shutil.rmtree(layer, ignore_errors=True)


@contextmanager
def _holding(layer: Path, how: int) -> Iterator[None]:
    descriptor = os.open(layer, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
