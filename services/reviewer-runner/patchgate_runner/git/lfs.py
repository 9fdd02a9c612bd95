"""Finds the files that a commit keeps in Git LFS. git-lfs itself is not needed, and never run."""

import hashlib
import os
import re
import tempfile
from pathlib import Path
from posixpath import basename
from typing import NamedTuple

from patchgate_runner.git.repository import GitRepository

_LARGEST_POINTER = 1024
_POINTER = re.compile(rb"version https://\S+/spec/v1\r?\noid sha256:([0-9a-f]{64})\r?\nsize (\d{1,15})\r?\n?")


class Pointer(NamedTuple):
    oid: str
    size: int

    def is_held_by(self, file: Path) -> bool:
        if not file.is_file() or file.stat().st_size != self.size:
            return False
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest() == self.oid


async def pointers(repository: GitRepository, commit: str) -> dict[str, Pointer]:
    """By path. A pointer that .gitattributes does not give to LFS is an ordinary file."""
    tree = await repository.tree(commit)
    rules = await repository.read(tree, (path for path in tree if basename(path) == ".gitattributes"))
    if not any(b"filter=lfs" in text for text in rules.values()):
        return {}
    files = b"".join(os.fsencode(path) + b"\0" for path, entry in tree.items() if entry.is_file)
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index"}
        await repository.git("read-tree", commit, env=env)
        told = await repository.git("check-attr", "--cached", "-z", "--stdin", "filter", stdin=files, env=env)
    fields = os.fsdecode(told).split("\0")
    tracked = [path for path, value in zip(fields[::3], fields[2::3], strict=False) if value == "lfs"]
    small = [
        path for path, size in (await repository.sizes(tree, tracked)).items() if size <= _LARGEST_POINTER
    ]
    return {
        path: Pointer(found[1].decode(), int(found[2]))
        for path, text in (await repository.read(tree, small)).items()
        if (found := _POINTER.fullmatch(text))
    }
