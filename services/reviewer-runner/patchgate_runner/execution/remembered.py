"""Results that one review leaves on disk for another."""

import json
import os
from contextlib import AbstractAsyncContextManager, suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from patchgate_runner.core.failures import digest
from patchgate_runner.sandbox.locks import locked

T = TypeVar("T")


class Remembered(Generic[T]):
    def __init__(self, cache_dir: Path, shape: TypeAdapter[T], *key: object) -> None:
        self._path = cache_dir / "baseline" / f"{digest(repr(key), _our_code(), length=32)}.json"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._shape = shape

    def turn(self) -> AbstractAsyncContextManager[None]:
        """Reviews that start together wait for the first, rather than each doing the work."""
        return locked(self._path.with_suffix(".lock"))

    def exists(self) -> bool:
        return self._path.exists()

    def read(self) -> T | None:
        with suppress(OSError, ValueError):  # A damaged one is made again.
            return self._shape.validate_python(json.loads(self._path.read_bytes()))
        return None

    def write(self, value: T) -> None:
        # Python's encoder, unlike pydantic's, takes the file names that are not UTF-8.
        text = json.dumps(self._shape.dump_python(value), default=sorted)
        draft = self._path.with_suffix(f".{os.urandom(4).hex()}")
        with suppress(OSError):
            draft.write_text(text)
            os.replace(draft, self._path)


@cache
def _our_code() -> str:
    """Another version of patchgate might name tests, or judge them, in another way."""
    paths = sorted(Path(str(files("patchgate_runner"))).rglob("*.*"))
    ours = (path for path in paths if "__pycache__" not in path.parts and path.is_file())
    return digest(*(path.read_text("utf-8", "replace") for path in ours))
