"""A real nats-server for one test, with each service's real permissions."""

import asyncio
import shutil
import socket
from contextlib import asynccontextmanager

from patchgate_contracts.base import Message, Notice
from patchgate_contracts.catalogue import catalogue
from patchgate_runtime import nats_server
from patchgate_runtime.bus import Bus
from patchgate_runtime.service import Service
from patchgate_runtime.settings import ServiceSettings
from patchgate_runtime.topology import provision
from tests.support.waiting import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Nats:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        passwords = {user: f"password-of-{user}" for user in nats_server.USERS}
        config = nats_server.configuration(f"127.0.0.1:{self.port}", folder / "store", passwords, sync=False)
        nats_server.write_configuration(folder / "nats.conf", config)

    def url(self, user):
        return f"nats://{user}:password-of-{user}@127.0.0.1:{self.port}"

    async def start(self):
        self.process = await asyncio.create_subprocess_exec(
            nats_server.find_nats_server(), "-c", self.folder / "nats.conf", "-l", self.folder / "nats.log"
        )
        await until(lambda: nats_server.accepts_clients(self.port), "nats-server")

    async def kill(self):
        if self.process.returncode is None:
            self.process.kill()
        await self.process.wait()

    def wipe(self):
        shutil.rmtree(self.folder / "store")

    async def provision(self):
        bus = Bus(self.url("cycles"), "cycles")
        await bus.connect()
        await provision(bus.jetstream, 1)
        await bus.close()


class Peer(Service):
    """Stands where a neighbouring service would: it sends as that service, and keeps what it is sent."""

    def __init__(self, name, nats):
        super().__init__(name, ServiceSettings(nats_url=nats.url(name)), workers=1)
        self.received = []
        for kind in catalogue():
            if kind.recipient == name and issubclass(kind, Message):
                self.work_on(kind, self._keep)
            elif kind.recipient == name and issubclass(kind, Notice):
                self.listen(kind, self.received.append)

    async def _keep(self, message):
        self.received.append(message)

    def all(self, kind):
        return [message for message in self.received if isinstance(message, kind)]

    async def next(self, kind, where=lambda _: True):
        """Waits for a message of this kind, and takes it off the list."""
        message = await until(lambda: next(filter(where, self.all(kind)), None), f"a {kind.__name__}")
        self.received.remove(message)
        return message


@asynccontextmanager
async def in_background(service):
    """Runs a service in its own task, since a fixture starts in one task and stops in another."""
    started, stop = asyncio.Event(), asyncio.Event()

    async def live():
        async with service.running():
            started.set()
            await stop.wait()

    task = asyncio.create_task(live())
    await until(lambda: started.is_set() or task.done(), f"the {service.name} service")
    if task.done():
        task.result()
    try:
        yield service
    finally:
        stop.set()
        await task
