"""What is particular to bubblewrap."""

import os
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support.up import alive


@pytest.fixture
def volume(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can mount")
    (folder := tmp_path / "volume").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "volume", folder], check=True)
    yield str(folder)
    subprocess.run(["umount", folder], check=True)


async def test_root_binds_no_unrelated_mount_since_one_that_went_away_would_fail_the_start(
    bubblewrap, repository, volume
):
    ours = os.readlink("/proc/self/ns/mnt")

    async with repository.workspace(bubblewrap):
        started = [Path(f"/proc/{each.pid}") for each in alive(psutil.Process().children(recursive=True))]
        seen = [(each / "mountinfo").read_text() for each in started if os.readlink(each / "ns/mnt") != ours]

    assert [volume in mounts for mounts in seen] == [False, False]
