"""Finds the changed line that causes a failure."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from math import inf
from posixpath import basename, normpath

from patchgate_runner.core import failures
from patchgate_runner.core.change import CHECKOUT, FileChange, numbered
from patchgate_runner.core.results import Case, CaseId, Place
from patchgate_runner.core.sources import Sources
from patchgate_runner.core.test_text import calls
from patchgate_runner.core.wording import excerpt

_BYSTANDER = re.compile(r"\.(?:md|rst)$|^(?:CHANGE(?:S|LOG)|NEWS|README)(?:\.txt)?$|^\.patchgate\.toml$")
_MOST_HUNKS = 300


class FailureLocator:
    def __init__(self, sources: Sources, paths: Collection[str]) -> None:
        """`paths` are the head's files."""
        self._sources, self._paths = sources, paths
        self._files = {file.path: file for file in sources.change.files}
        code = [file for file in sources.change.files if not sources.is_test(file.path)]
        self._code = [file for file in code if not _BYSTANDER.search(file.path)] or code

    def cause(self, test: CaseId, case: Case, own_lines: Mapping[str, int]) -> Place | None:
        """A changed line, if one stands out. Lines past an overlay's `own_lines` are not the head's."""
        frames = self._frames(case, own_lines)
        changed = [(self._files[path], line) for path, line in frames if path in self._files and line]
        for file, line in changed:
            if line in file.added_lines:
                return file.path, line
        for file, line in changed:
            if not self._sources.is_test(file.path) and (near := _nearest_change(file, line)):
                return near
        body = self._sources.new.body(test) or self._sources.old.body(test)
        called = calls(body) | calls(excerpt(case.text, 5000))
        suspects = [name for name in self._by_function if name in called] or [
            name for name in self._by_function if len(name) > 2 and name.lower() in test.name.lower()
        ]
        if len(suspects) == 1:
            return self._by_function[suspects[0]]
        # With a single hunk outside the tests and the documents, little else can be the cause.
        if len(self._code) == 1 and len(self._code[0].hunks) == 1:
            return _nearest_change(self._code[0], self._code[0].hunks[0][0])
        return None

    def symptom(self, case: Case, own_lines: Mapping[str, int]) -> Place | None:
        """Where it fails, for a failure whose cause is not known."""
        return next(iter(self._frames(case, own_lines)), None)

    @cached_property
    def _by_function(self) -> dict[str, Place]:
        """The first changed line of each changed function."""
        lines = (
            (file.path, number)
            for file in self._code
            for number, text in numbered(file.patch)
            if number and text[0] != " " and text[1:].strip()
        )
        places: dict[str, Place] = {}
        for path, number in list(dict.fromkeys(lines))[:_MOST_HUNKS]:
            name = self._sources.new.enclosing(path, number)
            if name and (place := _nearest_change(self._files[path], number)):
                places.setdefault(name, place)
        return places

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self._paths:
            paths[basename(path)].append(path)
        return paths

    def _frames(self, case: Case, own_lines: Mapping[str, int]) -> list[Place]:
        """The code's before the tests', and the innermost first."""
        frames = [(path, line) for path, line in self._named(case) if (line or 1) <= own_lines.get(path, inf)]
        return sorted(frames, key=lambda frame: self._sources.is_test(frame[0]))

    def _named(self, case: Case) -> Iterator[Place]:
        for path, line in dict.fromkeys([*failures.frames(case.text), *filter(None, [case.place])]):
            if known := self.resolve(path):
                yield known, line or None

    def resolve(self, printed: str) -> str | None:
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
