"""A bare repository. Commits are written as loose objects, so that making one starts no process."""

import hashlib
import os
import subprocess
import time
import zlib
from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path

from patchgate_testkit.github.diffs import FileDiff, parse_diff

Files = Mapping[str, str | bytes | None]  # None deletes the file


class Pin(str):
    """As a file's content: a submodule at this commit."""


ENVIRONMENT = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
_CONFIG = """\
[core]
bare = true
[gc]
auto = 0
[receive]
autogc = false
hideRefs = refs/pull
[uploadpack]
allowAnySHA1InWant = true
allowFilter = true
"""
_FOLDER = b"40000"


class Git:
    def __init__(self, folder: Path, default_branch: str) -> None:
        self.folder = folder
        for name in ("objects", "refs"):
            (folder / name).mkdir(parents=True)
        (folder / "config").write_text(_CONFIG)
        (folder / "HEAD").write_text(f"ref: refs/heads/{default_branch}\n")
        self._read = lru_cache(4096)(self._read_object)
        self.diff = lru_cache(512)(self._diff)
        self.merge_base = lru_cache(512)(partial(self.ask, "merge-base"))
        self.commits_between = lru_cache(512)(self._commits_between)

    def run(self, *arguments: str) -> bytes:
        command = ["git", "--git-dir", str(self.folder), *arguments]
        return subprocess.run(command, env=ENVIRONMENT, capture_output=True, check=True).stdout

    def ask(self, *arguments: str) -> str | None:
        """The first line of the output, or None if git says no."""
        try:
            return self.run(*arguments).decode().partition("\n")[0]
        except subprocess.CalledProcessError:
            return None

    def branches(self) -> dict[str, str]:
        listed = self.run("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        return dict(line.split(" ") for line in listed.decode().splitlines())

    def set_ref(self, name: str, sha: str) -> None:
        self._replace(self.folder / name, f"{sha}\n".encode())

    def commit(self, tree: str, parents: list[str], message: str, author: str) -> str:
        signature = f"{author} <{author}@example.com> {int(time.time())} +0000"
        lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
        lines += [f"author {signature}", f"committer {signature}", "", message, ""]
        return self._write("commit", "\n".join(lines).encode())

    def tree_of(self, commit: str) -> str:
        return self._read("commit", commit)[5:45].decode()

    def parents_of(self, commit: str) -> list[str]:
        header = self._read("commit", commit).partition(b"\n\n")[0]
        return [line[7:].decode() for line in header.split(b"\n") if line.startswith(b"parent ")]

    def message_of(self, commit: str) -> str:
        return self._read("commit", commit).partition(b"\n\n")[2].decode(errors="replace").strip()

    def file_at(self, commit: str, path: str) -> bytes | None:
        mode, sha = _FOLDER, self.tree_of(commit)
        for name in path.encode().split(b"/"):
            if mode != _FOLDER or name not in (entries := self._entries(sha)):
                return None
            mode, sha = entries[name]
        return None if mode == _FOLDER else self._read("blob", sha)

    def has_commit(self, sha: str) -> bool:
        return self._loose(sha).is_file() or self.ask("cat-file", "-t", sha) == "commit"

    def edit_tree(self, tree: str | None, files: Files) -> str:
        entries = self._entries(tree) if tree else {}
        below: dict[bytes, dict[str, str | bytes | None]] = {}
        for path, content in files.items():
            first, _, rest = path.partition("/")
            name = first.encode()
            if rest:
                below.setdefault(name, {})[rest] = content
            elif content is None:
                del entries[name]
            elif isinstance(content, Pin):
                entries[name] = b"160000", content
            else:
                mode = b"100755" if entries.get(name, (b"",))[0] == b"100755" else b"100644"
                entries[name] = (
                    mode,
                    self._write("blob", content.encode() if isinstance(content, str) else content),
                )
        for name, inner in below.items():
            mode, old = entries.pop(name, (b"", ""))
            new = self.edit_tree(old if mode == _FOLDER else None, inner)
            if self._read("tree", new):
                entries[name] = _FOLDER, new
        order = sorted(entries, key=lambda name: name + b"/" * (entries[name][0] == _FOLDER))
        rows = (b"%s %s\0%s" % (entries[name][0], name, bytes.fromhex(entries[name][1])) for name in order)
        return self._write("tree", b"".join(rows))

    def merged_tree(self, ours: str, theirs: str) -> str | None:
        """None where they conflict."""
        return self.ask("merge-tree", "--write-tree", ours, theirs)

    def _diff(self, base: str, head: str) -> list[FileDiff]:
        return parse_diff(self.run("diff", "-M", "-z", "--raw", "--no-abbrev", "--patch", f"{base}...{head}"))

    def _commits_between(self, base: str, head: str) -> list[str]:
        return self.run("rev-list", "--reverse", f"{base}..{head}").decode().split()

    def _entries(self, tree: str) -> dict[bytes, tuple[bytes, str]]:
        data, entries, at = self._read("tree", tree), {}, 0
        while at < len(data):
            end = data.index(b"\0", at)
            mode, _, name = data[at:end].partition(b" ")
            entries[name] = mode, data[end + 1 : end + 21].hex()
            at = end + 21
        return entries

    def _loose(self, sha: str) -> Path:
        return self.folder / "objects" / sha[:2] / sha[2:]

    def _read_object(self, kind: str, sha: str) -> bytes:
        if self._loose(sha).is_file():
            return zlib.decompress(self._loose(sha).read_bytes()).partition(b"\0")[2]
        return self.run("cat-file", kind, sha)

    def _write(self, kind: str, content: bytes) -> str:
        data = b"%s %d\0%s" % (kind.encode(), len(content), content)
        sha = hashlib.sha1(data, usedforsecurity=False).hexdigest()
        if not self._loose(sha).exists():
            self._replace(self._loose(sha), zlib.compress(data, 1))
        return sha

    def _replace(self, path: Path, data: bytes) -> None:
        # A fetch may be reading the repository, and must never see half a file.
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.folder / "draft"
        draft.write_bytes(data)
        draft.replace(path)
