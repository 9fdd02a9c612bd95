"""A real PostgreSQL server, in a folder of its own."""

import asyncio
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import psycopg
import pytest

from tests.support.nats import free_port
from tests.support.waiting import until

# PostgreSQL refuses to run as root.
_USER = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


def _programs():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    if not found[-1]:
        pytest.skip("PostgreSQL's server is not installed")
    return Path(found[-1]).resolve().parent


class Postgres:
    def __init__(self, folder):
        self._programs, self._folder, self._port = _programs(), folder, free_port()
        self.url = f"postgresql://patchgate@127.0.0.1:{self._port}/postgres"

    async def create(self):
        if _USER:
            os.chown(self._folder, _USER["user"], _USER["group"])
        command = [
            self._programs / "initdb",
            "-D",
            self._folder,
            "-U",
            "patchgate",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        await asyncio.to_thread(subprocess.run, command, check=True, capture_output=True, cwd="/", **_USER)

    async def start(self):
        options = ["-D", self._folder, "-p", str(self._port), "-h", "127.0.0.1", "-k", "", "-N", "200"]
        self._process = await asyncio.create_subprocess_exec(
            self._programs / "postgres", *options, stderr=subprocess.DEVNULL, cwd="/", **_USER
        )
        await until(lambda: asyncio.to_thread(self._answers), "PostgreSQL")

    async def crash(self):
        """Stops without a checkpoint, so the next start recovers from the log."""
        if self._process.returncode is None:
            self._process.send_signal(signal.SIGQUIT)
        await self._process.wait()

    @property
    def ended(self):
        return self._process.returncode is not None

    def _answers(self):
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


@asynccontextmanager
async def postgres(within=None):
    with tempfile.TemporaryDirectory(prefix="patchgate-postgres-", dir=within) as folder:
        server = Postgres(Path(folder))
        await server.create()
        await server.start()
        try:
            yield server
        finally:
            await server.crash()
