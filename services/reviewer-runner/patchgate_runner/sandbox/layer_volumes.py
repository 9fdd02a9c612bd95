"""Layers as volumes of the Docker engine, which mounts them as overlays. They end with this process.

A keeper makes every folder that a mount names, so no link in a layer can lead the engine astray.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from weakref import WeakValueDictionary

from docker.types import DriverConfig, Mount

from patchgate_runner.sandbox.keeper import Keeper
from patchgate_runner.sandbox.launch import LAYERED, Fill, Plan

_KEPT = 12
# A volume takes the mode of the image's folder, and the sandbox's user may write to this one.
_ROOT = "/tmp"
StartKeeper = Callable[[Sequence[Mount]], Awaitable[Keeper]]


class LayerVolumes:
    def __init__(self, start: StartKeeper) -> None:
        self._start = start
        # The most recently used come last.
        self._kept: dict[Path, Keeper] = {}
        self._turns = WeakValueDictionary[Path, asyncio.Lock]()

    async def hold(self, place: Path, fill: Fill, holder: ExitStack) -> Path:
        async with self._turns.setdefault(place, asyncio.Lock()):
            keeper = self._kept.pop(place, None)
            if not (keeper and keeper.is_running):
                keeper = await self._start([Mount(_ROOT, None)])
                await keeper.run("mkdir", *(f"{_ROOT}/{name}" for name in LAYERED.values()))
                await fill(Path(keeper.paths[_ROOT]))
            self._kept = dict([*self._kept.items(), (place, keeper)][-_KEPT:])
        # The reference keeps it alive, should it drop out of those that are kept.
        holder.callback(id, keeper)
        return Path(keeper.paths[_ROOT])

    async def mounts(self, plan: Plan, caps: str, holder: ExitStack) -> list[Mount]:
        """For the layered folders. What a sandbox writes there goes to a tmpfs with the options `caps`."""
        if plan.filling:
            return [Mount(top, f"{plan.filling}/{name}", "bind") for top, name in LAYERED.items()]
        if not plan.layers:
            return []
        scratch = await self._start([_volume(top, "tmpfs", caps) for top in LAYERED])
        holder.callback(scratch.close)
        await scratch.run("mkdir", *(f"{top}/{each}" for top in LAYERED for each in ("upper", "work")))
        mounts = []
        for top, name in LAYERED.items():
            lower, own = ":".join(f"{layer}/{name}" for layer in reversed(plan.layers)), scratch.paths[top]
            mounts.append(
                _volume(
                    top, "overlay", f"nosuid,nodev,lowerdir={lower},upperdir={own}/upper,workdir={own}/work"
                )
            )
        return mounts


def _volume(target: str, kind: str, options: str) -> Mount:
    """It has no name, so it goes with its container."""
    driver = DriverConfig("local", {"type": kind, "device": kind, "o": options})
    return Mount(target, None, no_copy=True, driver_config=driver)
