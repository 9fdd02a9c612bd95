"""Shows a change as the model reads it, and splits a large one into parts."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from patchgate_runner.core.change import FileChange, numbered
from patchgate_runner.core.contents import is_source
from patchgate_runner.core.wording import listed

FreshLines = Mapping[str, frozenset[int]] | None

# A line is wrapped at the width, so that a part can end inside it. Past the limit, only its start is shown.
MAX_LINE = 20_000
_WIDTH = 2000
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
    """The path on one line of valid text. A byte that is not UTF-8 is spelt as in a shell, like \\xe9."""
    text = os.fsencode(path).decode(errors="backslashreplace")
    return text if text.isprintable() else json.dumps(text)


def unshown(files: Sequence[FileChange]) -> list[str]:
    """Sentences that name the source which the model ought to read and cannot be shown."""
    paths: dict[str, list[str]] = {}
    for file in files:
        if not file.left_out and file.status != "deleted" and (reason := _why_unshown(file)):
            paths.setdefault(reason, []).append(shown(file.path))
    return [
        f"The model was not shown all of {listed(some)}: {'it' if len(some) == 1 else 'each'} {reason}. "
        "Have a person read it, or add it to `ignore` in the base branch's .patchgate.toml."
        for reason, some in paths.items()
    ]


def _why_unshown(file: FileChange) -> str | None:
    if file.content == "lfs" and is_source(file.path):
        return "is source that is kept in Git LFS"
    if any(line[0] == "+" and len(line) > MAX_LINE + 1 for _, line in numbered(file.patch)):
        return f"adds a line of more than {MAX_LINE:,} characters"
    return file.unshown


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
            rest = f" [and {len(line) - _WIDTH:,} more characters]" if len(line) > MAX_LINE + 1 else ""
            text = line[:_WIDTH] if rest else line.removesuffix("\r")
            yield f"{label:>4}{'*' if number in fresh else ' '}{text[:_WIDTH]}{rest}"
            yield from (
                f"[the line goes on]{text[at : at + _WIDTH]}" for at in range(_WIDTH, len(text), _WIDTH)
            )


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
