"""Questions to git about a bare repository. Nothing from a commit or a user's configuration is ever run."""

import asyncio
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from patchgate_runner.core.errors import ReviewFailed
from patchgate_runner.outages import full_disk
from patchgate_runtime.git import (
    FSCK,
    INERT,
    MAX_OUTPUT_BYTES,
    NO_ROOM,
    Config,
    GitError,
    GitOutputTooLarge,
    config_variables,
    run_git,
)

# More than the least are kept only while they are small. Each slot's review needs its head's again and again.
_LEAST_TREES, _MOST_TREES, _MOST_ENTRIES = 4, 64, 100_000
MAX_DIFF_BYTES = 32 * 2**20
_BLOB_BYTES_KEPT = 16 * 2**20
# An empty attr.tree stops the versions of git that would take attributes from a bare repository's HEAD.
_SETTINGS: Config = [*INERT, ("core.attributesFile", os.devnull), ("attr.tree", "")]
_ISOLATION = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_NO_LAZY_FETCH": "1",
    "LC_ALL": "C",
}


class GitFailed(ReviewFailed):
    def __init__(self, message: str, status: int | None) -> None:
        super().__init__(message)
        self.status = status


class Entry(NamedTuple):
    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


Tree = Mapping[str, Entry]
# Most reviews of a repository start from the same base.
_recent_trees: dict[tuple[Path, str], Tree] = {}


@dataclass(frozen=True)
class GitRepository:
    git_dir: Path
    # Most stages read the same few files, at the same time.
    _blobs: dict[str, bytes] = field(default_factory=dict, compare=False, repr=False)
    _reading: asyncio.Lock = field(default_factory=asyncio.Lock, compare=False, repr=False)

    async def git(
        self,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        config: Config | None = None,
        most_bytes: int = MAX_OUTPUT_BYTES,
    ) -> bytes:
        settings = config_variables([*_SETTINGS, *(config or ())])
        variables = {"PATH": os.environ.get("PATH", os.defpath), **_ISOLATION, **settings, **(env or {})}
        try:
            return await run_git(
                f"--git-dir={self.git_dir.absolute()}",
                *args,
                cwd=Path("/"),
                env=variables,
                stdin=stdin,
                max_output_bytes=most_bytes,
            )
        except GitOutputTooLarge as error:
            raise ReviewFailed(
                f"{error} That is too much to review. Split the change, or keep large data out of it."
            ) from None
        except GitError as error:
            if NO_ROOM.search(str(error)):
                raise full_disk() from None
            raise GitFailed(str(error), error.status) from None

    async def is_damaged(self) -> bool:
        try:
            await self.git(*FSCK)
        except GitFailed as error:
            return error.status is not None
        return False

    async def commit_id(self, name: str) -> str:
        if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", name):
            return name
        found = await self.git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        return found.decode().strip()

    async def merge_base(self, base: str, head: str) -> str:
        try:
            return (await self.git("merge-base", "--end-of-options", base, head)).decode().strip()
        except GitFailed as error:
            if error.status != 1:
                raise
            raise ReviewFailed(
                f"{head[:12]} and its base {base[:12]} have no commit in common, so there is no diff to "
                "review. Choose another base, or fetch more history if the clone is shallow."
            ) from None

    async def tags(self) -> bytes:
        """As the text of a packed-refs file."""
        return await self.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")

    async def tree(self, commit: str) -> Tree:
        """`commit` is a full id."""
        if (tree := _recent_trees.pop((self.git_dir, commit), None)) is None:
            listing = await self.git("ls-tree", "-r", "-z", "--end-of-options", commit)
            tree = await asyncio.to_thread(_entries, listing)
        _recent_trees[self.git_dir, commit] = tree
        while len(_recent_trees) > _MOST_TREES or (
            len(_recent_trees) > _LEAST_TREES and sum(map(len, _recent_trees.values())) > _MOST_ENTRIES
        ):
            del _recent_trees[next(iter(_recent_trees))]
        return tree

    async def read(self, tree: Tree, paths: Iterable[str]) -> dict[str, bytes]:
        """The contents of those paths that the tree has, in one call."""
        present = [path for path in paths if path in tree and tree[path].mode != "160000"]
        async with self._reading:
            self._blobs.update(
                await self._fetch(tree, [p for p in present if tree[p].blob not in self._blobs])
            )
            contents = {path: self._blobs[tree[path].blob] for path in present}
            if sum(map(len, self._blobs.values())) > _BLOB_BYTES_KEPT:
                self._blobs.clear()
        return contents

    async def _fetch(self, tree: Tree, paths: Sequence[str]) -> dict[str, bytes]:
        wanted = "".join(f"{tree[path].blob}\n" for path in paths).encode()
        output = await self.git("cat-file", "--batch", stdin=wanted) if paths else b""
        contents, at = {}, 0
        for path in paths:
            start = output.index(b"\n", at) + 1
            size = output[at:start].split()[-1]
            if not size.isdigit():
                raise ReviewFailed(f"git has lost the contents of {path}. Fetch the repository again.")
            contents[tree[path].blob] = output[start : start + int(size)]
            at = start + int(size) + 1
        return contents

    async def grep(self, commit: str, texts: Iterable[str], *paths: str, words: bool = False) -> list[str]:
        """The files that hold any of the texts. `paths` are git's pathspecs."""
        if not (wanted := "\n".join(filter(None, texts))):
            return []
        search = ("grep", "-lIzFw" if words else "-lIzF", "-f", "-", commit, "--", *paths)
        try:
            listing = await self.git(*search, stdin=os.fsencode(wanted))
        except GitFailed as error:
            if error.status != 1:
                raise
            return []
        return [name.removeprefix(f"{commit}:") for name in os.fsdecode(listing).split("\0")[:-1]]

    async def sizes(self, tree: Tree, paths: Sequence[str]) -> dict[str, int]:
        """In bytes, for paths that the tree has."""
        if all(tree[path].blob in self._blobs for path in paths):
            return {path: len(self._blobs[tree[path].blob]) for path in paths}
        wanted = "".join(f"{tree[path].blob}\n" for path in paths).encode()
        output = await self.git("cat-file", "--batch-check=%(objectsize)", stdin=wanted)
        if b" missing" in output:
            raise ReviewFailed("git has lost the contents of a file. Fetch the repository again.")
        return dict(zip(paths, map(int, output.splitlines()), strict=True))

    async def diff(self, old: str, new: str, *, as_text: str | None = None) -> bytes:
        """With `as_text`, only that path, and as text whatever it holds."""
        options = [
            "-r",
            "-z",
            "--raw",
            "--patch",
            "--find-renames",
            "--no-abbrev",
            "--no-ext-diff",
            "--no-textconv",
        ]
        text, paths = (["--text"], [f":(literal){as_text}"]) if as_text else ([], [])
        return await self.git(
            "diff-tree",
            *options,
            *text,
            "--end-of-options",
            old,
            new,
            "--",
            *paths,
            most_bytes=MAX_DIFF_BYTES,
        )


def _entries(listing: bytes) -> Tree:
    tree = {}
    for record in os.fsdecode(listing).split("\0")[:-1]:
        about, _, path = record.partition("\t")
        mode, _, blob = about.split(" ")
        tree[path] = Entry(mode, blob)
    return tree
