"""Setup's results on disk. Each is a tar file that only a sandbox ever opens, and a footprint beside it."""

import hashlib
import json
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO

from patchgate_runner.execution.setup.footprint import Footprint
from patchgate_runner.sandbox.layer_folders import prune_layers
from patchgate_runner.sandbox.locks import locked

DAY_S = 24 * 3600
_KEPT_ON_A_SHELF = 4
_GENERATION = "generation"


@dataclass(frozen=True)
class Result:
    commit: str
    footprint: Footprint
    archive: Path
    checksum: int

    def is_intact(self) -> bool:
        """A tar file that is cut off between two members unpacks without complaint."""
        with suppress(OSError):
            facts = self.archive.stat()
            return _checksum(self.archive, facts.st_size, facts.st_ctime_ns) == self.checksum
        return False


class Shelf:
    """The results of one recipe that may be used by the same reviews."""

    def __init__(self, cache_dir: Path, *key: object) -> None:
        self._folder = cache_dir / "setup" / hashlib.sha256(repr(key).encode()).hexdigest()[:32]

    def results(self) -> list[Result]:
        """The newest first. One with a damaged footprint is left out, and is built again."""
        found = []
        for archive in _newest_first(self._folder.glob("*.tar")):
            with suppress(OSError, ValueError, LookupError, TypeError):
                stored = json.loads(archive.with_suffix(".json").read_text())
                footprint = Footprint(*(frozenset(stored[name]) for name in ("read", "deleted", "made")))
                found.append(Result(archive.stem, footprint, archive, stored["checksum"]))
        return found

    def turn(self, commit: str) -> AbstractAsyncContextManager[None]:
        """One build of a commit at a time."""
        self._folder.mkdir(parents=True, exist_ok=True)
        return locked(self._folder / f"{commit}.lock")

    @contextmanager
    def draft(self, commit: str) -> Iterator[IO[bytes]]:
        path = self._folder / f"{commit}.draft"
        try:
            with path.open("wb") as file:
                yield file
        finally:
            path.unlink(missing_ok=True)

    def keep(self, commit: str, draft: IO[bytes], footprint: Footprint) -> Result:
        archive = self._folder / f"{commit}.tar"
        draft.flush()
        os.fsync(draft.fileno())
        checksum = _checksum.__wrapped__(Path(draft.name))
        archive.with_suffix(".json").write_text(
            json.dumps({**vars(footprint), "checksum": checksum}, default=sorted)
        )
        os.replace(draft.name, archive)
        for old in _newest_first(self._folder.glob("*.tar"))[_KEPT_ON_A_SHELF:]:
            _remove(old)
        return Result(commit, footprint, archive, checksum)


def generation(cache_dir: Path) -> str:
    """Changes when a result is pruned, since the next may install other releases."""
    file = cache_dir / "setup" / _GENERATION
    file.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), file.open("x"):
        pass
    return str(_written(file))


def prune_caches(cache_dir: Path, *, max_age_s: float = 7 * DAY_S, max_bytes: int = 10 * 1024**3) -> None:
    """Drops one repository's old results, then the oldest beyond a size. Reviews may be running.

    Age counts from the build, not the last use, so that unpinned dependencies do get updated.
    """
    now, total = time.time(), 0
    for archive in _newest_first(cache_dir.glob("setup/*/*.tar")):
        with suppress(FileNotFoundError):
            total += archive.stat().st_size
        if total > max_bytes or now - _written(archive) > max_age_s:
            _remove(archive)
            (cache_dir / "setup" / _GENERATION).unlink(missing_ok=True)
    for path in cache_dir.glob("setup/*/*"):
        if not path.with_suffix(".tar").exists() and now - _written(path) > DAY_S:
            path.unlink(missing_ok=True)
    for path in cache_dir.glob("baseline/*"):
        if now - _written(path) > max_age_s:
            path.unlink(missing_ok=True)
    prune_layers(cache_dir / "layers", now - DAY_S)
    for folder in cache_dir.glob("setup/*"):
        with suppress(OSError):
            folder.rmdir()


@lru_cache(256)
def _checksum(path: Path, *version: int) -> int:
    """A file is read again only when `version` says that it has changed."""
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            checksum = zlib.crc32(chunk, checksum)
    return checksum


def _written(path: Path) -> float:
    with suppress(FileNotFoundError):
        return path.stat().st_mtime
    return 0


def _newest_first(paths: Iterator[Path]) -> list[Path]:
    return sorted(paths, key=_written, reverse=True)


def _remove(archive: Path) -> None:
    archive.unlink(missing_ok=True)
    archive.with_suffix(".json").unlink(missing_ok=True)
