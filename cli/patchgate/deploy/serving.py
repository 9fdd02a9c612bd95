"""Runs one or more services in this process."""

import asyncio
import gc
import importlib
import os
from collections.abc import Sequence

from patchgate.deploy.embedded.children import READY
from patchgate_contracts.base import ServiceName
from patchgate_runtime.logs import configure_logging
from patchgate_runtime.service import Service
from patchgate_runtime.settings import ServiceSettings, load


def build(name: ServiceName) -> Service:
    # Services that share a process still connect as their own NATS users.
    own_url = os.environ.get(f"PATCHGATE_{name.upper()}_NATS_URL")
    kind = importlib.import_module(f"patchgate_{name}.settings").Settings
    settings = load(kind, **({"nats_url": own_url} if own_url else {}))
    service: Service = importlib.import_module(f"patchgate_{name}.wiring").build(settings)
    return service


def settle_memory() -> None:
    """Keeps the collector from searching what start-up built, which stays for good."""
    gc.freeze()


async def serve(names: Sequence[ServiceName]) -> None:
    shared = load(ServiceSettings)
    configure_logging(shared.log_level, as_json=shared.log_format == "json")
    starting = set(names)

    async def live(service: Service) -> None:
        async with service.running():
            starting.discard(service.name)
            if not starting:
                settle_memory()
                print(READY, flush=True)
            await asyncio.Event().wait()

    services = [build(name) for name in names]
    try:
        async with asyncio.TaskGroup() as group:
            for service in services:
                group.create_task(live(service))
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
