"""Finds the line that a failure should be shown on."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from math import inf
from posixpath import basename, normpath

from patchgate_runner.checks.cases import Failure, Place
from patchgate_runner.core.change import Change, FileChange, numbered
from patchgate_runner.core.wording import excerpt
from patchgate_runner.sandbox.protocol import CHECKOUT

_FRAME = re.compile(
    r'File "([^"\n]{1,300})", line (\d{1,9})'
    r"|^(\w[^:\n]{0,300}\.py):(\d{1,9}):"
    r"|(?<![^\s(\['\"])(?:file://)?([^\s:(\['\"]{1,300}\.\w{1,10})[:(](\d{1,9})",
    re.MULTILINE,
)
_BYSTANDER = re.compile(r"\.(?:md|rst)$|^(?:CHANGE(?:S|LOG)|NEWS|README)(?:\.txt)?$|^\.patchgate\.toml$")


class Blame:
    def __init__(self, change: Change, paths: Collection[str], is_test: Callable[[str], bool]) -> None:
        """`paths` are the head's files."""
        self._files = {file.path: file for file in change.files}
        self._paths, self._is_test = paths, is_test
        self._by_name = defaultdict(list)
        for path in paths:
            self._by_name[basename(path)].append(path)
        code = [file for file in change.files if not is_test(file.path)]
        code = [file for file in code if not _BYSTANDER.search(file.path)] or code
        # With a single hunk outside the tests and the documents, little else can be the cause.
        only = len(code) == 1 and len(code[0].hunks) == 1
        self._only_suspect = _nearest_change(code[0], code[0].hunks[0][0]) if only else None

    def place(self, failure: Failure, own_lines: Mapping[str, int] | None = None) -> Place | None:
        """`own_lines` is from the run's overlay, if it had one: lines past those are not the head's."""
        if failure.kind == "lint":
            return failure.place if failure.place and failure.place[0] in self._paths else None
        last = own_lines or {}
        frames = [(path, line) for path, line in self._frames(failure) if (line or 1) <= last.get(path, inf)]
        frames.sort(key=lambda frame: self._is_test(frame[0]))
        changed = [(self._files[path], line) for path, line in frames if path in self._files and line]
        for file, line in changed:
            if line in file.added_lines:
                return file.path, line
        for file, line in changed:
            if near := _nearest_change(file, line):
                return near
        return self._only_suspect or next(iter(frames), None)

    def _frames(self, failure: Failure) -> Iterator[Place]:
        """Innermost first, which Python prints last."""
        named: list[Place] = [
            (path, int(line))
            for groups in _FRAME.findall(excerpt(failure.text, 20_000))
            for path, line in [filter(None, groups)]
        ]
        if named and named[0][0].endswith(".py"):
            named.reverse()
        for path, line in dict.fromkeys([*named, *filter(None, [failure.place])]):
            if known := self._resolve(path):
                yield known, line or None

    def _resolve(self, printed: str) -> str | None:
        path = normpath(printed.removeprefix(f"{CHECKOUT}/"))
        if path in self._paths:
            return path
        # Some tools print a path from the package's folder, or the file's name alone.
        matches = [known for known in self._by_name.get(basename(path), ()) if known.endswith(f"/{path}")]
        return matches[0] if len(matches) == 1 else None


def _nearest_change(file: FileChange, line: int) -> Place | None:
    for first, last in file.hunks:
        if first <= line <= last:
            changed = [number for number in range(first, last + 1) if number in file.added_lines] or [
                min(number, last)
                for number, text in numbered(file.patch)
                if text[0] == "-" and first <= number <= last + 1
            ]
            return file.path, min(changed, key=lambda number: abs(number - line), default=line)
    return None
