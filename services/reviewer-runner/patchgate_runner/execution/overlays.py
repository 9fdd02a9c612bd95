"""Which files are tests, and how to lay one commit's tests over another commit's code."""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from posixpath import basename

from patchgate_runner.core.change import Change, FileChange
from patchgate_runner.core.checks import CheckSpec, ShellStep
from patchgate_runner.ecosystems import commands
from patchgate_runner.ecosystems.registry import ECOSYSTEMS, TEST_PATHS, matching
from patchgate_runner.execution.executor import Overlay
from patchgate_runner.git.contents import Gatherer
from patchgate_runner.git.repository import GitFailed, GitRepository

# Files that hold other things too, and count as tests only where an edit touches which tests run.
_SETTINGS = re.compile(
    r"pyproject\.toml|setup\.cfg|tox\.ini|noxfile\.py|package\.json|Makefile|.*\.(?:sh|mk)"
)
_DATA = re.compile(r"(?<!package)(?<!lock)\.(?:json|ya?ml|csv|tsv|txt|xml|out|expected)$")
_MOST_DATA_FILES = 10
_IMPORTS = re.compile(rb"^([ \t]*from [\w.]+ import )(\([^)]*\)|.*)|(?<=\{)[^{}]*(?=\} *from )", re.MULTILINE)
_SELECTS_TESTS = re.compile(
    r"addopts|testpaths|--deselect|--ignore|python_(?:files|classes|functions)|norecursedirs|filterwarnings"
    r"""|"test[^"]*":|testPathIgnore|testMatch|(?<!\S)["']?-[km]["' ]"""
)


class TestFiles:
    __test__ = False

    def __init__(
        self,
        repository: GitRepository,
        gatherer: Gatherer,
        change: Change,
        patterns: Sequence[str] | None,
        checks: Sequence[CheckSpec],
    ) -> None:
        self._repository, self._gatherer, self._change = repository, gatherer, change
        self._is_named = matching(tuple(TEST_PATHS if patterns is None else patterns))
        scripts = {path for check in checks for path in check.scripts}
        self._settings = {file.path for file in change.files if _selects_tests(file, scripts)}
        self._changed = list(dict.fromkeys(path for file in change.files for path in file.paths))

    async def find_data(self) -> None:
        """A changed file that is no code, and that only tests name, is their data wherever it lies."""
        edited = (file.path for file in self._change.files if file.status != "added")
        for path in [path for path in edited if _DATA.search(path) and not self.is_test(path)][
            :_MOST_DATA_FILES
        ]:
            with suppress(GitFailed):  # Nothing names it.
                base = self._change.merge_base
                found = await self._repository.git("grep", "-lIzF", "-e", basename(path), base)
                users = [name.removeprefix(f"{base}:") for name in os.fsdecode(found).split("\0")[:-1]]
                if all(map(self._is_named, users)):
                    self._settings.add(path)

    def is_test(self, path: str) -> bool:
        return path in self._settings or self._is_named(path)

    @property
    def are_all_that_changed(self) -> bool:
        return all(map(self._is_named, self._changed))

    async def overlay(self, *, tests_of: str, onto: str) -> Overlay:
        source, target = await self._repository.tree(tests_of), await self._repository.tree(onto)
        paths = [
            path for path in self._changed if all(t[path].is_file for t in (source, target) if path in t)
        ]
        whole = [path for path in paths if self.is_test(path)]
        mixed = {
            path: ecosystem
            for path in paths
            for ecosystem in ECOSYSTEMS
            if ecosystem.mixes_tests_into(path)
            and not self.is_test(path)
            and path in source
            and path in target
        }
        wanted = await self._gatherer.read(tests_of, [*whole, *mixed])
        files = {path: wanted.get(path) for path in whole}
        own_lines = dict.fromkeys(whole, 0)
        for path, code in (await self._repository.read(target, mixed)).items():
            if swapped := mixed[path].with_tests_of(path, code, wanted[path]):
                files[path], own_lines[path] = swapped
        executables = [path for path in whole if path in source and source[path].mode == "100755"]
        return Overlay(files, executables, own_lines)


def without_imports(overlay: Overlay, names: Collection[str]) -> Overlay:
    """Then a name that is gone fails only the tests that use it, and not all of their file."""

    def pruned(found: re.Match[bytes]) -> bytes:
        listed = re.sub(rb"#.*|[()]", b"", found[2] if found[1] else found[0]).split(b",")
        kept = [each.strip() for each in listed if each.split() and os.fsdecode(each.split()[0]) not in names]
        if len(kept) == sum(bool(each.split()) for each in listed):
            return found[0]
        start = found[1] or b""
        return start + b", ".join(kept) if kept or not start else re.sub(rb"from.*", b"pass", start)

    files = {path: text and _IMPORTS.sub(pruned, text) for path, text in overlay.files.items()}
    return replace(overlay, files=files)


def _selects_tests(file: FileChange, scripts: set[str]) -> bool:
    name = basename(file.path)
    if file.path in scripts and name not in ("package.json", "Makefile"):
        return True
    edited = [line[1:] for line in file.patch.split("\n") if line.startswith(("+", "-"))]
    is_script = name == "Makefile" or name.endswith((".sh", ".mk"))
    return bool(_SETTINGS.fullmatch(name)) and any(
        _SELECTS_TESTS.search(line) or (is_script and commands.is_runner(ShellStep(line, stops=True)))
        for line in edited
    )
