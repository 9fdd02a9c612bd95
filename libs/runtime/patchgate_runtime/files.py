"""Keeps state from other users, also where its folder is open to them or an earlier version left it open."""

import stat
from contextlib import suppress
from pathlib import Path


def make_private(path: Path) -> None:
    """Takes away every right of the group and of others. A path that is missing, or another's, is left."""
    with suppress(FileNotFoundError, PermissionError):
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~0o077)
