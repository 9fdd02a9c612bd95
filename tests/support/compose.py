"""compose.yaml for real, on images built here, driven through testcontainers."""

import asyncio
import functools
import json
import os
import shutil
import socket
import subprocess
import sys
import uuid
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest

from patchgate_contracts.base import SERVICES
from patchgate_testkit.github import GitHub
from patchgate_testkit.model import ScriptedModel
from tests.support.docker import ROOT, offline_image, one_worker_at_a_time
from tests.support.nats import free_port
from tests.support.stack import Stack
from tests.support.up import command_of, credentials, environment_for
from tests.support.waiting import until

# Names an image of patchgate to test in place of one built from this checkout.
GIVEN_IMAGE = os.environ.get("PATCHGATE_TEST_IMAGE")
ON_COMPOSE = os.environ.get("PATCHGATE_TEST_DEPLOYMENT", "").lower() == "compose"
# Each health check has the engine start a process in a container, which costs more than a service's work.
_CHECKED, _SELDOM_CHECKED = (*SERVICES, "demo", "nats", "postgres"), {"healthcheck": {"interval": "8s"}}


@functools.cache
def _compose_program():
    """Docker's own plugin, or else conda-forge's build. Debian 12's is too old."""
    if subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0:
        return ["docker", "compose"]
    prefix = Path(sys.prefix, "compose")
    with one_worker_at_a_time("compose-program"):
        if not prefix.exists():
            if not shutil.which("micromamba"):
                pytest.skip("there is no `docker compose`, and no micromamba to install it")
            install = [
                "micromamba",
                "create",
                "-qy",
                "-p",
                prefix,
                "-c",
                "conda-forge",
                "docker-compose=2.40.1",
            ]
            subprocess.run(install, check=True, capture_output=True)
    return [str(next(prefix.rglob("docker-compose")))]


class Compose:
    def __init__(self, folder, environment=None, *, profiles=None, override=None):
        from testcontainers.compose import DockerCompose

        base, port = offline_image(), free_port()
        self.name, self.url = f"patchgate-test-{uuid.uuid4().hex[:8]}", f"http://127.0.0.1:{port}"
        self.environment = {
            "COMPOSE_PROJECT_NAME": self.name,
            "PATCHGATE_IMAGE": GIVEN_IMAGE or "patchgate:tests",
            "PATCHGATE_BUILD_NETWORK": "host",
            **{
                f"{name}_IMAGE": base
                for name in ("PYTHON", "NATS", "POSTGRES", "JAEGER", "PATCHGATE_SANDBOX")
            },
            "JAEGER_REPLICAS": 0,
            "OTEL_EXPORTER_OTLP_ENDPOINT": "",
            "PATCHGATE_PORT": port,
            "NATS_PORT": free_port(),
            **(environment or {}),
        }
        self._env_file = folder / ".env"
        self.configure()
        services = {name: _SELDOM_CHECKED | (override or {}).get(name, {}) for name in _CHECKED}
        (folder / "override.json").write_text(json.dumps({"services": services}))
        files = [str(ROOT / "compose.yaml"), str(folder / "override.json")]
        self._compose = DockerCompose(
            ROOT, files, env_file=str(self._env_file), profiles=profiles, docker_command_path="docker"
        )
        self._compose.compose_command_property[:2] = _compose_program()

    def configure(self, **environment):
        self.environment |= environment
        self._env_file.write_text("".join(f"{name}='{value}'\n" for name, value in self.environment.items()))

    async def __call__(self, *arguments, stdin=b"", check=True):
        """Runs `docker compose` with these arguments, and gives its output."""
        command = [*self._compose.docker_compose_command(), *arguments]
        done = await asyncio.to_thread(subprocess.run, command, input=stdin, capture_output=True)
        assert done.returncode == 0 or not check, done.stderr.decode()[-4000:] + self.log
        return done.stdout + (b"" if check else done.stderr)

    @property
    def log(self):
        return self._compose.get_logs()[0]

    async def operators_secrets(self):
        shown = await self("run", "--rm", "-T", "secrets", "show")
        return dict(line.split("=", 1) for line in shown.decode().splitlines())

    def __getattr__(self, name):
        if name in ("child", "data", "descendants", "start", "stop"):
            pytest.skip("this story reaches into the processes and files of `patchgate up`")
        raise AttributeError(name)

    def sandboxed(self, word):
        """The processes in any sandbox that have this word as an argument."""
        return [each for each in psutil.process_iter() if word in command_of(each)]

    @asynccontextmanager
    async def running(self):
        if not GIVEN_IMAGE:
            with one_worker_at_a_time("image"):
                await self("build")
        try:
            try:
                await asyncio.to_thread(self._compose.start)
            except subprocess.CalledProcessError as error:
                raise AssertionError(error.stderr.decode()[-2000:] + self.log) from None
            yield self
        finally:
            await self("down", "--volumes", "--timeout", "0")


async def until_ready(stack):
    await until(lambda: stack.api.call("GET", f"{stack.url}/readyz"), "the deployment to be ready")


@asynccontextmanager
async def compose_stack(folder, environment=None, *, app=False):
    """Like `embedded_stack`. The stand-ins listen on Docker's own bridge, where containers can reach them."""
    offline_image()
    # An engine on its first start does not report the bridge's address, so the interface is asked.
    (bridge,) = [each.address for each in psutil.net_if_addrs()["docker0"] if each.family == socket.AF_INET]
    github, model = GitHub(folder / "github"), ScriptedModel()
    async with github.serving(bridge), model.serving(bridge):
        signed_in, login = credentials(github, folder, app=app)
        settings = environment_for(github, model) | signed_in | (environment or {})
        del settings["GITHUB_WEBHOOK_SECRET"]
        # A story may turn a setting that compose.yaml does not pass on.
        tuning = {name: value for name, value in (environment or {}).items() if name.startswith("PATCHGATE_")}
        compose = Compose(folder, settings, override={name: {"environment": tuning} for name in SERVICES})
        async with compose.running():
            secrets = await compose.operators_secrets()
            compose.admin_token = secrets["PATCHGATE_ADMIN_TOKEN"]
            github.send_webhooks(f"{compose.url}/webhooks/github", secrets["GITHUB_WEBHOOK_SECRET"])
            stack = Stack(compose, github, model, login)
            async with stack.api:
                await until_ready(stack)
                yield stack
