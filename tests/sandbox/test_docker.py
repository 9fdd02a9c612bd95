"""What only the Docker sandbox has to get right."""

import asyncio

import pytest

from patchgate_runner.sandbox.choice import choose_sandbox
from patchgate_runner.sandbox.protocol import SandboxLost
from tests.sandbox.repository import fails, output_of
from tests.support.docker import docker, in_the_engine
from tests.support.waiting import until

pytestmark = in_the_engine


def exists(container):
    return bool(docker("ps", "--all", "--quiet", f"--filter=id={container}"))


async def container_of(workspace):
    """From the path of the file that Docker mounts as /etc/hostname."""
    return await output_of(workspace, r"grep -Eo '[0-9a-f]{64}/hostname' /proc/self/mountinfo | cut -c-64")


def depot_of(container):
    return docker("inspect", "--format", '{{index .Config.Labels "patchgate.sandbox"}}', container)


async def test_the_memory_of_many_processes_is_capped_together(workspace):
    hog = "python3 -c 'import time; kept = b\"x\" * 200 * 2**20; time.sleep(600)' &"
    assert (await workspace.run(f"{hog * 4} wait", timeout_s=120)).cap == "memory"
    assert await output_of(workspace, "echo alive") == "alive"


async def test_an_image_needs_no_git_or_python_and_its_volumes_are_read_only(sandbox, settings, repository):
    repository.commit({".gitattributes": "* export-ignore"})
    slim = docker("run", "--detach", settings.sandbox_image, "rm", "/usr/bin/git", "/usr/bin/python3")
    docker("wait", slim)
    image = docker("commit", "--change=VOLUME /var/tmp", slim)
    docker("rm", slim)
    try:
        async with repository.workspace(sandbox, image=image, setup=["echo done >made"]) as workspace:
            assert await output_of(workspace, "command -v git || cat app.py made") == "answer = 42\ndone"
            assert await fails(workspace, "touch /var/tmp/unbounded")
    finally:
        docker("rmi", "--force", image)


async def test_a_starting_runner_removes_a_dead_ones_containers_and_spares_a_live_ones(settings, workspace):
    orphan = docker(
        "create", "--label=patchgate.sandbox=a-depot-that-is-gone", settings.sandbox_image, "true"
    )
    await choose_sandbox(settings)
    await until(lambda: not exists(orphan))
    assert await output_of(workspace, "git log --format=%s") == "Change 2 files"


async def test_losing_its_containers_fails_the_review_and_not_the_next(sandbox, repository):
    async with repository.workspace(sandbox) as workspace:
        container = await container_of(workspace)
        await asyncio.to_thread(docker, "kill", depot_of(container), container)
        with pytest.raises(SandboxLost):
            await workspace.run("true", timeout_s=60)
    repository.commit({"app.py": "repacked"})
    repository.git("gc", "--quiet")
    async with repository.workspace(sandbox) as workspace:
        assert await output_of(workspace, "cat app.py") == "repacked"
        container = await container_of(workspace)
    await until(lambda: not exists(container))
