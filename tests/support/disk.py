"""A small disk that can be filled."""

import subprocess
from contextlib import contextmanager, suppress


class NoDisk(Exception):
    pass


class Disk:
    def __init__(self, folder):
        self._filler = folder / "filler"

    def fill(self):
        with suppress(OSError), self._filler.open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(2**20))

    def free(self):
        self._filler.unlink(missing_ok=True)


@contextmanager
def small_disk(folder, megabytes=64):
    """Mounts a tmpfs there, or raises NoDisk where that is not allowed."""
    folder.mkdir(parents=True, exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=755", "tmpfs", folder]
    if (done := subprocess.run(mount, capture_output=True, text=True)).returncode:
        raise NoDisk(f"cannot mount a small disk: {' '.join(done.stderr.split())}")
    try:
        yield Disk(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
