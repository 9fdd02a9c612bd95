"""A diff as GitHub shows it, and the lines in it that take a comment."""

import re
from dataclasses import dataclass

from patchgate_testkit.github.records import unprocessable

MAX_PATCH_LINES = 20_000
MAX_PATCH_BYTES = 1_000_000
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_STATUS = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}


@dataclass(frozen=True)
class FileDiff:
    path: str
    previous_path: str | None
    status: str
    blob: str
    additions: int
    deletions: int
    patch: str | None  # None for a binary or oversized file, and where no line changed

    def hunks(self, side: str = "RIGHT") -> list[range]:
        spans = (found[2:] if side == "RIGHT" else found[:2] for found in _HUNK.findall(self.patch or ""))
        return [range(int(start), int(start) + int(length or 1)) for start, length in spans]


def parse_diff(output: bytes) -> list[FileDiff]:
    """Reads the output of `git diff -z --raw --patch`."""
    listing, _, patches = output.partition(b"\0\0")
    fields = iter(listing.decode(errors="replace").split("\0") if listing else ())
    sections = iter(patches.decode(errors="replace").removesuffix("\n").split("\ndiff --git "))
    files = []
    for summary in fields:
        *_, blob, letters = summary.split()
        previous = next(fields) if letters[0] == "R" else None
        # Git shows a change of type as a deletion and an addition.
        parts = [next(sections) for _ in range(2 if letters == "T" else 1)]
        patch = "\n".join(part[part.index("\n@@ ") + 1 :] for part in parts if "\n@@ " in part)
        shown = patch and patch.count("\n") < MAX_PATCH_LINES and len(patch) < MAX_PATCH_BYTES
        counts = patch.count("\n+"), patch.count("\n-")
        files.append(
            FileDiff(next(fields), previous, _STATUS[letters[0]], blob, *counts, patch if shown else None)
        )
    return files


def check_anchor(
    files: list[FileDiff], path: str, line: int | None, start_line: int | None, side: str
) -> None:
    file = next((file for file in files if file.path == path), None)
    if file is None:
        raise unprocessable("Path could not be resolved")
    hunk = next((hunk for hunk in file.hunks(side) if line in hunk), None)
    if hunk is None or line is None:
        raise unprocessable("Line could not be resolved")
    if start_line is not None and start_line >= line:
        raise unprocessable("Pull request review thread start line must precede the end line.")
    if start_line is not None and start_line not in hunk:
        raise unprocessable(
            "Pull request review thread start line must be part of the same hunk as the line."
        )
