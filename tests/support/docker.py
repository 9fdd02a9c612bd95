"""The Docker engine and an image to run on it, for tests that need them."""

import fcntl
import functools
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DOCKER = pytest.param("docker", marks=pytest.mark.long)
in_the_engine = pytest.mark.parametrize("settings", [DOCKER], indirect=True)


@contextmanager
def one_worker_at_a_time(name):
    with Path(tempfile.gettempdir(), f"patchgate-tests-{os.getuid()}-{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def docker(*arguments):
    done = subprocess.run(["docker", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@functools.cache
def _has_engine():
    try:
        return subprocess.run(["docker", "info"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def offline_image():
    """Builds the image if it is missing, and skips the test where that cannot be done."""
    if not _has_engine():
        pytest.skip("there is no Docker engine")
    return _built()


@functools.cache
def _built():
    with one_worker_at_a_time("base-image"):
        done = subprocess.run([ROOT / "scripts/offline-image"], capture_output=True, text=True)
    if done.returncode and os.geteuid():
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout.strip()
