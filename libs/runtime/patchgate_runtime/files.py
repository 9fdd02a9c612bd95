"""The data folder on its disk: who may read it, and whether it has room."""

import shutil
import stat
from contextlib import suppress
from pathlib import Path

MIN_FREE_BYTES = 2**20


def lack_of_room(folder: Path) -> str | None:
    """The cause and the remedy, if the folder's disk is full."""
    if folder.is_dir() and shutil.disk_usage(folder).free < MIN_FREE_BYTES:
        return f"The disk of {folder} is full. Free some space, and work goes on by itself."
    return None


def make_private(path: Path) -> None:
    """Takes away every right of the group and of others. A path that is missing, or another's, is left."""
    with suppress(FileNotFoundError, PermissionError):
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~0o077)
