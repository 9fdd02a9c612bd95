"""Questions to git about a bare repository. Nothing from a commit or a user's configuration is ever run."""

import asyncio
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from patchgate_runner.core.errors import ReviewFailed

MAX_OUTPUT_BYTES = 128 * 2**20
TREES_KEPT = 4
# An empty attr.tree stops the versions of git that would take attributes from a bare repository's HEAD.
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.attributesFile=/dev/null",
    "attr.tree=",
)
_ISOLATION = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_NO_LAZY_FETCH": "1",
    "LC_ALL": "C",
}


class GitFailed(ReviewFailed):
    def __init__(self, command: str, status: int, message: str) -> None:
        super().__init__(f"git {command} failed: {' '.join(message.split()) or f'exit status {status}'}")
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

    async def git(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        process = await asyncio.create_subprocess_exec(
            "git",
            f"--git-dir={self.git_dir.absolute()}",
            *(word for setting in _SETTINGS for word in ("-c", setting)),
            *args,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env={"PATH": os.environ.get("PATH", os.defpath), **_ISOLATION, **(env or {})},
            cwd="/",
        )
        assert process.stdin and process.stdout and process.stderr
        process.stdin.write(stdin)
        process.stdin.close()
        complaints = asyncio.ensure_future(process.stderr.read())
        output = bytearray()
        try:
            while chunk := await process.stdout.read(2**20):
                output += chunk
                if len(output) > MAX_OUTPUT_BYTES:
                    raise ReviewFailed(
                        f"git {args[0]} gave more than {MAX_OUTPUT_BYTES >> 20} MiB, which is too much to "
                        "review. Split the change, or keep large data out of it."
                    )
        except BaseException:
            with suppress(ProcessLookupError):
                process.kill()
            await process.stdout.read()
            raise
        finally:
            message = await complaints
            status = await process.wait()
        if status:
            raise GitFailed(args[0], status, message.decode(errors="replace"))
        return bytes(output)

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

    async def tree(self, commit: str) -> Tree:
        """`commit` is a full id."""
        if (tree := _recent_trees.pop((self.git_dir, commit), None)) is None:
            listing = await self.git("ls-tree", "-r", "-z", "--end-of-options", commit)
            tree = await asyncio.to_thread(_entries, listing) if len(listing) > 200_000 else _entries(listing)
        _recent_trees[self.git_dir, commit] = tree
        if len(_recent_trees) > TREES_KEPT:
            del _recent_trees[next(iter(_recent_trees))]
        return tree

    async def read(self, tree: Tree, paths: Iterable[str]) -> dict[str, bytes]:
        """The contents of those paths that the tree has, in one call."""
        present = [path for path in paths if path in tree and tree[path].mode != "160000"]
        if not present:
            return {}
        wanted = "".join(f"{tree[path].blob}\n" for path in present).encode()
        output = await self.git("cat-file", "--batch", stdin=wanted)
        contents, at = {}, 0
        for path in present:
            start = output.index(b"\n", at) + 1
            size = output[at:start].split()[-1]
            if not size.isdigit():
                raise ReviewFailed(f"git has lost the contents of {path}. Fetch the repository again.")
            contents[path] = output[start : start + int(size)]
            at = start + int(size) + 1
        return contents

    async def diff(self, old: str, new: str) -> bytes:
        options = "-r -z --raw --patch --find-renames --no-abbrev --no-ext-diff --no-textconv"
        return await self.git("diff-tree", *options.split(), "--end-of-options", old, new)


def _entries(listing: bytes) -> Tree:
    tree = {}
    for record in listing.decode(errors="replace").split("\0")[:-1]:
        about, _, path = record.partition("\t")
        mode, _, blob = about.split(" ")
        tree[path] = Entry(mode, blob)
    return tree
