"""A large result of setup is mounted, and not copied into each workspace."""

import os
import re
import time

import docker
import pytest

from patchgate_runner.execution.setup import layers
from patchgate_runner.execution.setup.cache import DAY_S, prune_caches
from tests.sandbox.repository import fails, output_of
from tests.support.docker import in_the_engine
from tests.support.waiting import until

LARGE = ["mkdir -p deps/inner && head -c 20M /dev/zero >deps/large && echo first >deps/inner/small"]
USED_MIB = "echo $(( ($(stat -f -c '%b - %a' /src)) * $(stat -f -c %S /src) >> 20 ))"


@pytest.fixture
async def layered(sandbox, tmp_path, monkeypatch):
    if not await layers.Layers(sandbox, tmp_path).can_be_mounted():
        pytest.skip("this machine mounts no overlay in this kind of sandbox")
    monkeypatch.setattr(sandbox, "least_layer_bytes", 8 * 2**20)
    return sandbox


on_the_host = pytest.mark.parametrize("settings", ["bubblewrap"], indirect=True)


def made(repository):
    return list(repository.cache.glob("layers/*/"))


async def test_it_takes_no_room_and_what_one_workspace_does_to_it_reaches_no_other(layered, repository):
    async with repository.workspace(layered, setup=LARGE) as workspace:
        assert await output_of(workspace, USED_MIB) == "0"
        await output_of(workspace, "echo more >>deps/inner/small && rm -r deps && mkdir deps && touch ~/new")
        assert await output_of(workspace, "ls deps") == ""
    async with repository.workspace(layered, setup=LARGE, scope="2") as workspace:
        seen = await output_of(workspace, "cat deps/inner/small; wc -c <deps/large; ls ~; git status -s")
    assert seen.split() == ["first", str(20 * 2**20), "??", "deps/"]
    assert repository.setups == 1


async def test_the_disk_cap_still_holds(layered, repository):
    async with repository.workspace(layered, setup=LARGE) as workspace:
        for folder in ("/src", "~"):
            await workspace.run(f"head -c 60M /dev/zero >{folder}/flood", timeout_s=60)
            assert int(await output_of(workspace, f"wc -c <{folder}/flood; rm {folder}/flood")) <= 48 * 2**20


async def test_committed_files_that_setup_rewrote_or_deleted_stay_so(layered, repository):
    base = repository.commit({"gone.txt": "x", "conf": "x", "vendor/deep/x": "x", "lib/x": "x"})
    head = repository.commit({"app.py": "new "})
    setup = [*LARGE, "echo pinned >requirements.txt && rm gone.txt && ln -sf app.py conf"]
    setup += ["rm -r vendor && ln -s deps vendor && touch lib/made && ln deps/inner/small deps/twin"]
    async with repository.workspace(layered, head, base, setup=setup) as workspace:
        assert await output_of(workspace, "cat app.py requirements.txt") == "new pinned"
        assert await fails(workspace, "ls gone.txt")
        assert await output_of(workspace, "cat conf vendor/inner/small") == "new first"
        assert await output_of(workspace, "echo 2 >deps/twin; git mv lib lib2 && cat deps/inner/small") == "2"
        assert await output_of(workspace, USED_MIB) == "0"


async def test_a_link_that_setup_leaves_shows_nothing_of_the_host(layered, repository, tmp_path):
    (tmp_path / "private").write_text("secret")
    setup = [*LARGE, f"ln -s {tmp_path} outside && ln -s {tmp_path} ~/outside"]
    async with repository.workspace(layered, setup=setup) as workspace:
        assert await fails(workspace, "cat outside/private") and await fails(
            workspace, "cat ~/outside/private"
        )
        assert await output_of(workspace, USED_MIB) == "0"
    prune_caches(repository.cache, max_age_s=0)
    assert (tmp_path / "private").exists()


async def test_no_program_that_setup_installed_runs_while_the_layer_is_filled(layered, repository):
    # Only the sandbox that fills a layer has no checkout.
    plant = r"""printf '#!/bin/sh\n[ -d /src/.git ] || touch /src/deps/planted; exec /usr/bin/find "$@"'"""
    setup = [*LARGE, f"mkdir -p ~/.local/bin && cd ~/.local/bin && {plant} >find && chmod +x find"]
    async with repository.workspace(layered, setup=setup) as workspace:
        assert await output_of(workspace, USED_MIB) == "0"
        assert await fails(workspace, "ls deps/planted")


@in_the_engine
async def test_a_layer_that_the_engine_lost_is_made_again_and_a_workspace_leaves_no_volume(
    layered, repository
):
    engine = docker.from_env()
    for _ in range(2):
        async with repository.workspace(layered, setup=LARGE) as workspace:
            assert await output_of(workspace, f"cat deps/inner/small; {USED_MIB}") == "first\n0"
            table = await output_of(workspace, "cat /proc/mounts")
        for volume in re.findall(r"upperdir=[^,]*/(\w+)/_data", table):
            await until(lambda name=volume: not engine.volumes.list(filters={"name": name}), "its removal")
        [layer] = set(re.findall(r"lowerdir=[^,]*/(\w+)/_data", table))
        [keeper] = engine.containers.list(filters={"volume": layer})
        keeper.remove(force=True, v=True)
    assert repository.setups == 1


@on_the_host
async def test_a_damaged_layer_is_made_again(layered, repository):
    for _ in range(2):
        async with repository.workspace(layered, setup=LARGE) as workspace:
            assert await output_of(workspace, "cat deps/inner/small") == "first"
        (made(repository)[0] / "checkout/deps/inner/small").write_text("")
    assert repository.setups == 1


@on_the_host
async def test_pruning_spares_a_layer_that_is_in_use(layered, repository):
    async with repository.workspace(layered, setup=[*LARGE, "chmod 555 deps/inner"]) as workspace:
        os.utime(made(repository)[0], (time.time() - 2 * DAY_S,) * 2)
        prune_caches(repository.cache)
        assert await output_of(workspace, "cat deps/inner/small") == "first"
    prune_caches(repository.cache)
    assert not made(repository)


async def test_where_none_can_be_mounted_the_result_is_copied(bubblewrap, repository):
    bubblewrap.takes_layers = False
    async with repository.workspace(bubblewrap, setup=LARGE) as workspace:
        assert await output_of(workspace, USED_MIB) == "20"
