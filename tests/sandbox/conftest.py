import asyncio
from dataclasses import dataclass, field

import pytest

from patchgate_runner.sandbox.choice import choose_sandbox
from patchgate_runner.sandbox.settings import SandboxSettings
from tests.sandbox.repository import Repository
from tests.support.docker import DOCKER, offline_image

SMALL = {
    "sandbox_memory": "256MiB",
    "sandbox_disk": "48MiB",
    "sandbox_output": "4MiB",
    "sandbox_processes": 64,
}


def _settings(kind):
    images = ("sandbox_image", "sandbox_postgres_image", "sandbox_redis_image")
    image = dict.fromkeys(images, offline_image()) if kind == "docker" else {}
    return SandboxSettings(sandbox=kind, **SMALL, **image)


@pytest.fixture(scope="module", params=["bubblewrap", DOCKER])
def settings(request):
    return _settings(request.param)


@pytest.fixture(scope="module")
def sandbox(settings):
    """Each kind in turn."""
    return asyncio.run(choose_sandbox(settings))


@pytest.fixture
async def bubblewrap():
    return await choose_sandbox(_settings("bubblewrap"))


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path)
    repository.commit({"app.py": "answer = 42\n", "requirements.txt": "first\n"})
    return repository


@pytest.fixture
async def workspace(sandbox, repository):
    async with repository.workspace(sandbox) as workspace:
        yield workspace


@dataclass
class Server:
    port: int = 0
    requests: list = field(default_factory=list)


@pytest.fixture
async def server():
    """A web server on loopback, which notes every connection."""
    seen = Server()

    async def answer(reader, writer):
        seen.requests.append(b"")
        seen.requests[-1] = await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\npackage")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as listening:
        seen.port = listening.sockets[0].getsockname()[1]
        yield seen
