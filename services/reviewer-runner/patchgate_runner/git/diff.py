"""Turns git's raw records and patches into file changes."""

import asyncio
import re

from patchgate_runner.core.change import HUNK, Content, FileChange, Status, numbered
from patchgate_runner.git.repository import GitRepository

_LFS_POINTER = re.compile(r"@@.*\n(?:-.*\n)*?[ +-]version https://git-lfs\.github\.com/spec/")
_STATUSES: dict[str, Status] = {"A": "added", "D": "deleted", "R": "renamed"}
_SPECIAL: dict[str, Content] = {"160000": "submodule", "120000": "symlink"}
_ABSENT = "000000"


async def changed_files(history: GitRepository, old: str, new: str) -> list[FileChange]:
    output = await history.diff(old, new)
    return await asyncio.to_thread(parse, output) if len(output) > 50_000 else parse(output)


def parse(output: bytes) -> list[FileChange]:
    """Paths come from the raw records, which need no unquoting. Patches follow in the same order."""
    records, _, patches = output.decode(errors="replace").partition("\0\0")
    fields = iter(records.split("\0") if records else ())
    sections = iter(patches.removesuffix("\n").split("\ndiff --git "))
    files = []
    for record in fields:
        old_mode, new_mode, _, _, letters = record[1:].split(" ")
        old_path = next(fields) if letters[0] == "R" else None
        path = next(fields)
        # A file that changes its type is printed as a deletion and then an addition.
        parts = [next(sections) for _ in range(2 if letters == "T" else 1)]
        patch = "".join(_hunks_of(part) for part in parts)
        spans = [(int(start), int(count or 1)) for start, count in HUNK.findall(patch)]
        files.append(
            FileChange(
                path=path,
                status=_STATUSES.get(letters[0], "modified"),
                content=_content(old_mode if new_mode == _ABSENT else new_mode, parts[-1], patch),
                old_path=old_path,
                modes=(old_mode, new_mode) if len({old_mode, new_mode} - {_ABSENT}) == 2 else None,
                patch=patch,
                hunks=tuple((start, start + count - 1) for start, count in spans if count),
                added_lines=frozenset(number for number, line in numbered(patch) if line[0] == "+"),
            )
        )
    return files


def _hunks_of(section: str) -> str:
    start = section.find("\n@@ -")
    return "" if start < 0 else section[start + 1 :].replace("\0", "\ufffd") + "\n"


def _content(mode: str, section: str, patch: str) -> Content:
    if mode in _SPECIAL:
        return _SPECIAL[mode]
    if "\nBinary files " in section:
        return "binary"
    return "lfs" if len(patch) < 2000 and _LFS_POINTER.match(patch) else "text"
