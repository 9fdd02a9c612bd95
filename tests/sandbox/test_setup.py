"""Reusing setup's result, without ever testing stale code or trusting another pull request's."""

import asyncio
import os
import time

import pytest

from patchgate_runner.execution.setup.cache import prune_caches
from patchgate_runner.execution.setup.footprint import Footprint
from patchgate_runner.sandbox.protocol import SetupFailed
from tests.sandbox.repository import Link, fails, output_of

INSTALL = ["mkdir deps && cp requirements.txt deps/installed"]


@pytest.fixture
def review(bubblewrap, repository):
    async def review(head, base, command="cat deps/installed", *, setup=INSTALL, scope="1"):
        async with repository.workspace(bubblewrap, head, base, setup=setup, scope=scope) as workspace:
            return await output_of(workspace, command)

    return review


async def test_another_pull_request_reuses_the_setup_after_the_base_moved_on(repository, review):
    base = repository.commit({})
    await review(repository.commit({"app.py": "one"}), base)
    later = repository.commit({"README.md": "More"}, on=base)
    head = repository.commit({"app.py": "two ", "tests/test_new.py": ""})
    assert await review(head, later, "cat app.py deps/installed", scope="2") == "two first"
    assert repository.setups == 1


async def test_what_a_pull_request_built_serves_only_that_pull_request(repository, review):
    base = repository.commit({})
    head = repository.commit({"requirements.txt": "second"})
    assert await review(head, base) == "second"
    assert await review(repository.commit({"app.py": "pushed"}), base) == "second"
    assert repository.setups == 1
    assert await review(head, base, scope="2") == "second"
    assert await review(base, base) == "first"
    assert repository.setups == 3


async def test_a_stacked_pull_requests_base_does_not_prepare_the_main_branch(repository, review):
    main = repository.commit({})
    unmerged = repository.commit({"app.py": "unmerged"})
    await review(repository.commit({"app.py": "stacked"}), unmerged)
    await review(repository.commit({"app.py": "other"}, on=main), main, scope="2")
    assert repository.setups == 2


async def test_a_copy_of_the_source_follows_edits_additions_and_deletions(repository, review):
    base = repository.commit({"lib/a.py": "a", "lib/b.py": "b"})
    setup, show = ["cp -r lib ~/site-packages"], "cat ~/site-packages/*"
    for change, expected in (
        ({"lib/a.py": "A"}, "Ab"),
        ({"lib/c.py": "c"}, "abc"),
        ({"lib/a.py": None}, "b"),
    ):
        assert await review(repository.commit(change, on=base), base, show, setup=setup) == expected
    assert repository.setups == 4


async def test_a_hard_link_counts_as_a_read(repository, review):
    base = repository.commit({})
    head = repository.commit({"app.py": "new"})
    assert await review(head, base, "cat linked", setup=["ln app.py linked"]) == "new"


async def test_sources_are_newer_than_what_setup_built(repository, review):
    base = repository.commit({})
    head = repository.commit({"app.py": "new"})
    setup = ["git status --short && git describe --always --dirty >built"]
    assert await review(head, base, "test app.py -nt built && echo rebuilds", setup=setup) == "rebuilds"
    assert repository.setups == 1


async def test_setups_changes_to_committed_files_apply_and_the_old_tree_does_not(repository, review):
    base = repository.commit({"gone/old.py": "", "config": "a", "doomed": "", "tool": "", "to": Link("tool")})
    head = repository.commit({"gone/old.py": None})
    setup = ["echo b >>config; rm doomed; chmod +x tool; echo generated >extra"]
    listing = await review(head, base, "ls; cat config; ./tool", setup=setup)
    assert listing.split() == ["app.py", "config", "extra", "requirements.txt", "to", "tool", "ab"]
    assert repository.setups == 1


async def test_a_result_never_overwrites_a_file_that_the_pull_request_adds(repository, review):
    base = repository.commit({})
    head = repository.commit({"settings.py": "committed"})
    setup = ["test -e settings.py || echo generated >settings.py"]
    assert await review(head, base, "cat settings.py", setup=setup) == "committed"


async def test_concurrent_reviews_share_one_setup(repository, review):
    base = repository.commit({})
    head = repository.commit({"app.py": "new"})
    answers = await asyncio.gather(*(review(head, base, scope=str(number)) for number in range(32)))
    assert answers == ["first"] * 32 and repository.setups == 1


async def test_a_failure_names_the_command_and_is_tried_again_only_by_the_next_review(bubblewrap, repository):
    for reviews in (1, 2):
        async with repository.workbench(bubblewrap, setup=["true", "echo no such package; exit 4"]) as bench:
            for _ in range(2):
                with pytest.raises(SetupFailed, match=r"^`echo no .*` exited 4.\nno such package$"):
                    async with bench.open("HEAD"):
                        pass
            async with bench.open("HEAD", prepared=False) as workspace:
                assert await fails(workspace, "ls deps")
        assert repository.setups == reviews


async def test_a_pull_request_may_mend_a_broken_setup(repository, review):
    base = repository.commit({"install.sh": "exit 1"})
    head = repository.commit({"install.sh": "echo mended >state"})
    assert await review(head, base, "cat state", setup=["./install.sh"]) == "mended"


async def test_pruning_drops_old_results_but_not_from_under_a_review(bubblewrap, repository, review):
    await review("HEAD", "HEAD")
    prune_caches(repository.cache)
    async with repository.workbench(bubblewrap, setup=INSTALL) as workbench:
        async with workbench.open("HEAD"):
            assert repository.setups == 1
        for path in repository.cache.rglob("*"):
            os.utime(path, (time.time() - 8 * 24 * 3600,) * 2)
        prune_caches(repository.cache)
        assert list((repository.cache / "setup").iterdir()) == []
        async with workbench.open("HEAD") as workspace:
            assert await output_of(workspace, "cat deps/installed") == "first"
    await review("HEAD", "HEAD")
    prune_caches(repository.cache, max_bytes=100)
    assert repository.setups == 2 and not list(repository.cache.rglob("*.tar"))


@pytest.mark.parametrize(
    ("path", "status", "stale"),
    [
        ("src/app/core.py", "M", False),
        ("README.md", "M", False),
        ("tests/test_new.py", "A", False),
        ("src/app/__init__.py", "M", True),
        ("src/app/new.py", "A", True),
        ("web/package-lock.json", "A", True),
        (".venv/bin/pytest", "A", True),
        ("out", "A", True),
        ("new_package/__init__.py", "A", True),
    ],
)
def test_which_changes_spoil_an_editable_install(path, status, stale):
    read = frozenset({"pyproject.toml", "README.md", "src/app/__init__.py"})
    footprint = Footprint(read=read, made=frozenset({".venv", "out/generated"}))
    assert bool(footprint.spoiled_by({path: status})) == stale
