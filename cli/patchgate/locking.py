"""Keeps two processes from sharing one data folder."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from patchgate_runtime.errors import SetupError


def is_in_use(folder: Path) -> bool:
    with suppress(FileNotFoundError, PermissionError), (folder / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@contextmanager
def alone_in(folder: Path, *, if_taken: str) -> Iterator[None]:
    """Makes the folder if need be. The lock ends with the process, however that ends."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise SetupError(
            f"Cannot write to {folder} ({error.strerror}). Choose another folder with --data."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(if_taken) from None
        yield
