"""The Docker sandbox: a container for each workspace, from an image that the repository may choose."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from docker.types import Mount

from patchgate_runner.sandbox.bridges import bridged, forwarder_command
from patchgate_runner.sandbox.engine import LABEL, Engine, call
from patchgate_runner.sandbox.keeper import Keeper
from patchgate_runner.sandbox.lanes import Lanes
from patchgate_runner.sandbox.launch import (
    LAYERED,
    SHARED_MEMORY_BYTES,
    SUPERVISOR,
    USER_ID,
    WRITABLE,
    Fill,
    Plan,
    Streams,
    history_path,
)
from patchgate_runner.sandbox.layer_volumes import LayerVolumes
from patchgate_runner.sandbox.object_cache import ObjectCache
from patchgate_runner.sandbox.settings import MIB, SandboxSettings
from patchgate_runner.sandbox.toolchains import Toolchains

_USER = f"{USER_ID}:{USER_ID}"
_BYTES_A_FILE = 4096
_STARTS_WITHIN_S = 600


class Docker:
    name = "docker"
    process_rlimit: int | None = None
    takes_layers: bool | None = None
    # Each workspace with layers takes a second container.
    least_layer_bytes = 128 * MIB

    def __init__(self, settings: SandboxSettings, toolchains: Toolchains, engine: Engine) -> None:
        self.settings = settings
        self.toolchains = toolchains
        self.lanes = Lanes(settings.sandbox_lanes)
        self._engine = engine
        self._depot: ObjectCache | None = None
        self._starting = asyncio.Lock()
        self._layers = LayerVolumes(self._keeper)

    @classmethod
    async def connect(cls, settings: SandboxSettings, toolchains: Toolchains) -> "Docker":
        return cls(settings, toolchains, await call(Engine))

    async def system(self, image: str | None) -> str:
        return str((await self._engine.image(image or self.settings.sandbox_image))["Id"])

    async def layer(self, place: Path, fill: Fill, holder: ExitStack) -> Path:
        return await self._layers.hold(place, fill, holder)

    @asynccontextmanager
    async def network(self) -> AsyncIterator[str]:
        """The id of an idle container that holds it."""
        depot = await self._running_depot()
        async with self._engine.running(
            {"runtime": self.settings.sandbox_runtime},
            image=self.settings.sandbox_image,
            entrypoint=list(SUPERVISOR),
            user=_USER,
            hostname="sandbox",
            labels={LABEL: depot.keeper.id},
        ) as holder:
            yield holder.id

    @asynccontextmanager
    async def launch(self, plan: Plan) -> AsyncIterator[Streams]:
        depot = await self._running_depot()
        image = await self._engine.image(plan.image or self.settings.sandbox_image)
        async with AsyncExitStack() as stack:
            mounts = {str(folder): str(folder) for folder in self.toolchains.folders}
            for index, objects in enumerate(plan.history):
                copy = depot.copy_of(objects, is_history=True)
                mounts[history_path(index)] = await stack.enter_async_context(copy)
            for target, source in plan.mounts.items():
                mounts[target] = await stack.enter_async_context(depot.copy_of(source))
            mounts |= depot.system_files | dict.fromkeys(map(str, self.toolchains.masked), "/dev/null")
            layered = await self._layers.mounts(
                plan, _disk_caps(self.settings), stack.enter_context(ExitStack())
            )
            host = confinement(self.settings, mounts, image["Config"].get("Volumes") or {}, layered)
            if plan.network:
                host["network_mode"] = f"container:{plan.network}"
            container = await stack.enter_async_context(
                self._engine.running(
                    host,
                    image=image["Id"],
                    entrypoint=list(SUPERVISOR),
                    user=_USER,
                    hostname=None if plan.network else "sandbox",
                    working_dir="/",
                    labels={LABEL: depot.keeper.id},
                )
            )
            if plan.bridges:
                # A container of its own, so that the repository's image needs no Python.
                forwarder = self._engine.running(
                    {
                        "network_mode": f"container:{plan.network or container.id}",
                        "mem_limit": 256 * MIB,
                        "runtime": self.settings.sandbox_runtime,
                    },
                    image=self.settings.sandbox_image,
                    entrypoint=forwarder_command("python3", "-", plan.bridges),
                    user=_USER,
                    labels={LABEL: depot.keeper.id},
                )
                streams = (await stack.enter_async_context(forwarder)).streams
                await stack.enter_async_context(bridged(streams, plan.bridges))
            yield container.streams

    async def _keeper(self, volumes: Sequence[Mount]) -> Keeper:
        owner = (await self._running_depot()).keeper.id
        return await Keeper.start(self._engine, self.settings.sandbox_image, volumes, user=_USER, owner=owner)

    async def _running_depot(self) -> ObjectCache:
        """The first time, and again after the engine has restarted."""
        async with self._starting:
            if not (self._depot and self._depot.keeper.is_running):
                await self._remove_orphans()
                self._depot = await ObjectCache.start(self._engine, await self.system(None))
            return self._depot

    async def _remove_orphans(self) -> None:
        """A runner lives as long as its depot, on whatever machine. So this spares every live replica."""
        ours = await call(self._engine.api.containers, all=True, filters={"label": LABEL})
        depots = {each["Id"] for each in ours if each["State"] == "running"}
        for each in ours:
            owner = each["Labels"][LABEL]
            if owner == "depot" and time.time() - each["Created"] < _STARTS_WITHIN_S:
                continue
            if (each["Id"] if owner == "depot" else owner) not in depots:
                await call(self._engine.remove, each["Id"])


def _disk_caps(settings: SandboxSettings) -> str:
    disk = int(settings.sandbox_disk)
    return f"exec,size={disk},nr_inodes={disk // _BYTES_A_FILE},uid={USER_ID},gid={USER_ID},mode=755"


def confinement(
    settings: SandboxSettings,
    mounts: Mapping[str, str],
    image_volumes: Mapping[str, Any],
    layered: Sequence[Mount],
) -> dict[str, Any]:
    """A sandbox's caps and mounts. The engine module denies every container a network and privileges."""
    # The kernel counts a tmpfs as the container's memory.
    memory = int(settings.sandbox_memory) + int(settings.sandbox_disk) + SHARED_MEMORY_BYTES
    # An image's own volumes would be writable, with no cap.
    tmpfs = dict.fromkeys(image_volumes, "ro,size=4096") | dict.fromkeys(WRITABLE, _disk_caps(settings))
    return {
        "tmpfs": {path: options for path, options in tmpfs.items() if not (layered and path in LAYERED)},
        "mounts": [
            *layered,
            *(Mount(target, source, "bind", read_only=True) for target, source in mounts.items()),
        ],
        "mem_limit": memory,
        "memswap_limit": memory,
        "shm_size": SHARED_MEMORY_BYTES,
        "pids_limit": settings.sandbox_processes,
        "runtime": settings.sandbox_runtime,
    }
