"""Shows a change as the model reads it, and splits a large one into parts."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from patchgate_runner.core.change import FileChange, numbered

FreshLines = Mapping[str, frozenset[int]] | None

MAX_LINE = 2000
_HUNK_START = re.compile("^(?=@@ )", re.MULTILINE)
_CONTENT = {
    "binary": "binary, not shown",
    "submodule": "a submodule",
    "symlink": "a symbolic link",
    "lfs": "a Git LFS pointer",
}


@dataclass
class Part:
    paths: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    size: int = 0

    def add(self, line: str) -> None:
        self.lines.append(line)
        self.size += len(line) + 1


def shown(path: str) -> str:
    return path if path.isprintable() else json.dumps(path)


def describe(file: FileChange) -> str:
    facts = [f"renamed from {shown(file.old_path or '')}" if file.status == "renamed" else file.status]
    if file.content != "text":
        facts.append(_CONTENT[file.content])
    if file.modes:
        facts.append(f"mode {file.modes[0]} to {file.modes[1]}")
    if file.left_out:
        facts.append(f"left out of the review: {file.left_out}")
    return f"{shown(file.path)} ({'; '.join(facts)})"


def numbered_diff(file: FileChange, fresh_lines: FreshLines) -> Iterator[str]:
    """Models miscount from hunk headers, so every line of the head carries its number."""
    yield f"=== {describe(file)}"
    fresh = (fresh_lines or {}).get(file.path, frozenset())
    for hunk in () if file.left_out else filter(None, _HUNK_START.split(file.patch)):
        yield hunk.partition("\n")[0]
        for number, line in numbered(hunk):
            label = "" if line[0] == "-" else number
            rest = f" [and {len(line) - MAX_LINE:,} more characters]" if len(line) > MAX_LINE else ""
            text = line[:MAX_LINE].removesuffix("\r")
            yield f"{label:>4}{'*' if number in fresh else ' '}{text}{rest}"


def split(files: Sequence[FileChange], fresh_lines: FreshLines, size: int) -> list[Part]:
    """Parts of about `size` characters, in the order of paths. A file is divided only if it fills a part."""
    parts = [Part()]
    for file in sorted((file for file in files if not file.left_out), key=lambda file: file.path):
        heading, *lines = numbered_diff(file, fresh_lines)
        length = len(heading) + sum(map(len, lines)) + len(lines)
        if parts[-1].paths and (parts[-1].size >= size or length <= size < parts[-1].size + length):
            parts.append(Part())
        parts[-1].paths.append(file.path)
        parts[-1].add(heading)
        for line in lines:
            if parts[-1].size >= size:
                parts.append(Part([file.path]))
                parts[-1].add(f"{heading}, continued")
            parts[-1].add(line)
    return parts
