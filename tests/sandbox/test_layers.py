"""A large result of setup is mounted, and not copied into each workspace."""

import os
import time

import pytest

from patchgate_runner.execution.setup import layers
from patchgate_runner.execution.setup.cache import DAY_S, prune_caches
from tests.sandbox.repository import fails, output_of

LARGE = ["mkdir -p deps/inner && head -c 20M /dev/zero >deps/large && echo first >deps/inner/small"]
USED_MIB = "echo $(( ($(stat -f -c '%b - %a' /src)) * $(stat -f -c %S /src) >> 20 ))"


@pytest.fixture
async def layered(bubblewrap, tmp_path):
    if not await layers.Layers(bubblewrap, tmp_path).can_be_mounted():
        pytest.skip("this machine's kernel or bubblewrap mounts no overlay in a sandbox")
    return bubblewrap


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
    assert repository.setups == len(made(repository)) == 1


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
    assert made(repository)


async def test_a_link_that_setup_leaves_shows_nothing_of_the_host(layered, repository, tmp_path):
    (tmp_path / "private").write_text("secret")
    setup = [*LARGE, f"ln -s {tmp_path} outside && ln -s {tmp_path} ~/outside"]
    async with repository.workspace(layered, setup=setup) as workspace:
        assert await fails(workspace, "cat outside/private") and await fails(
            workspace, "cat ~/outside/private"
        )
    prune_caches(repository.cache)
    assert made(repository) and (tmp_path / "private").exists()


async def test_a_damaged_layer_is_made_again(layered, repository):
    for _ in range(2):
        async with repository.workspace(layered, setup=LARGE) as workspace:
            assert await output_of(workspace, "cat deps/inner/small") == "first"
        (made(repository)[0] / "checkout/deps/inner/small").write_text("")
    assert repository.setups == 1


async def test_pruning_spares_a_layer_that_is_in_use(layered, repository):
    async with repository.workspace(layered, setup=[*LARGE, "chmod 555 deps/inner"]) as workspace:
        os.utime(made(repository)[0], (time.time() - 2 * DAY_S,) * 2)
        prune_caches(repository.cache)
        assert await output_of(workspace, "cat deps/inner/small") == "first"
    prune_caches(repository.cache)
    assert not made(repository)


async def test_where_nonecan_be_mounted_the_result_is_copied(bubblewrap, repository):
    bubblewrap.takes_layers = False
    async with repository.workspace(bubblewrap, setup=LARGE) as workspace:
        assert await output_of(workspace, USED_MIB) == "20"
