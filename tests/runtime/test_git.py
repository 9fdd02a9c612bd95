"""The git launcher and the backoff function."""

import os

import pytest

from patchgate_runtime.backoff import backoff_s
from patchgate_runtime.git import GitError, GitOutputTooLarge, config_variables, run_git


def alias(script):
    return {"PATH": os.environ["PATH"], **config_variables([("alias.it", f"!{script}")])}


async def test_input_and_output_larger_than_a_pipe_pass_whole(tmp_path):
    data = os.urandom(3_000_000)
    assert await run_git("it", cwd=tmp_path, env=alias("cat"), stdin=data) == data


async def test_a_failure_gives_the_status_and_gits_words_without_its_hints(tmp_path):
    with pytest.raises(GitError, match=r"^git it failed: no such thing$") as failure:
        await run_git("it", cwd=tmp_path, env=alias("printf 'hint: x\\nno such\\nthing' >&2; exit 3"))
    assert failure.value.status == 3


async def test_git_is_stopped_with_its_children_at_either_limit(tmp_path):
    with pytest.raises(GitOutputTooLarge):
        await run_git("it", cwd=tmp_path, env=alias("yes"), max_output_bytes=2**20)
    with pytest.raises(GitError, match="did not finish"):
        await run_git("it", cwd=tmp_path, env=alias("sleep 600"), timeout_s=0.2)


def test_a_pause_doubles_up_to_its_longest_however_many_tries_failed():
    assert [backoff_s(tries, 0.5, 3) for tries in (1, 2, 3, 4, 10_000)] == [0.5, 1, 2, 3, 3]
