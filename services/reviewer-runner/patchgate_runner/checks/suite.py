"""Which files are tests, and how to lay one commit's tests over another commit's code."""

import re
from collections.abc import Sequence
from posixpath import basename

from pathspec import GitIgnoreSpec

from patchgate_runner.checks.running import Overlay
from patchgate_runner.core.change import Change, FileChange
from patchgate_runner.git.repository import GitRepository

DEFAULT_PATHS = (
    *("test/", "tests/", "__tests__/", "/spec/", "testdata/", "__snapshots__/"),
    *("test_*.py", "*_test.py", "test.py", "tests.py", "conftest.py", "pytest.ini"),
    *("runtests.py", "run_tests.py", "test.sh", "tests.sh", "run[-_]tests.sh", "runtests.sh"),
    *("*_test.go", "tests.rs", "*_test.rs", "*_tests.rs", "*_spec.rb", "*_test.rb"),
    *("*.test.*", "*.spec.*", "test.js", "jest.config.*", "vitest.config.*", ".mocharc.*"),
)
# Files that hold other things too, and count as tests only where an edit touches which tests run.
_MANIFESTS = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json")
_SELECTS_TESTS = re.compile(
    r'^[+-].*(?:addopts|testpaths|--deselect|--ignore|python_files|"test":)', re.MULTILINE
)
# Rust keeps unit tests beside the code: an item under #[cfg(test)] or #[test], closed in the first column.
_RUST_TESTS = re.compile(
    rb"^#\[(?:cfg\((?:all\()?test\b.*|test\]\r?)\n(?:#\[.*\n)*(?:pub\S* )?(?:mod|fn) .*\{\r?\n"
    rb"(?:(?!\}\r?$).*\n)*+(?:\}.*\n?)?",
    re.MULTILINE,
)


class Suite:
    def __init__(self, history: GitRepository, change: Change, patterns: Sequence[str] | None) -> None:
        self.history, self._change = history, change
        self._paths = GitIgnoreSpec.from_lines(DEFAULT_PATHS if patterns is None else patterns)
        self.changed_paths = {path for file in change.files for path in file.paths}
        self._settings = {file.path for file in change.files if _selects_tests(file)}

    def is_test(self, path: str) -> bool:
        return path in self._settings or self._paths.match_file(path)

    def may_hold_tests(self, path: str) -> bool:
        return self.is_test(path) or path.endswith(".rs")

    def is_all_that_changed(self) -> bool:
        """Then the merge base's tests over the new code are the merge base itself."""
        return all(map(self._paths.match_file, self.changed_paths))

    async def overlay(self, *, tests_of: str, onto: str) -> Overlay:
        source, target = await self.history.tree(tests_of), await self.history.tree(onto)
        differing = [
            path
            for path in {**source, **target}
            if source.get(path) != target.get(path) and self.may_hold_tests(path)
            if all(tree[path].is_file for tree in (source, target) if path in tree)
        ]
        whole = [path for path in differing if self.is_test(path)]
        mixed = [path for path in differing if not self.is_test(path) and path in source and path in target]
        wanted = await self.history.read(source, [*whole, *mixed])
        files = {path: wanted.get(path) for path in whole}
        own_lines = dict.fromkeys(whole, 0)
        for path, code in (await self.history.read(target, mixed)).items():
            tests = _RUST_TESTS.findall(wanted[path])
            if tests != _RUST_TESTS.findall(code):
                # Blank lines take the place of the old tests, so that the code keeps its line numbers.
                bare = _RUST_TESTS.sub(lambda item: b"\n" * item[0].count(b"\n"), code)
                files[path] = b"\n".join([bare, *tests])
                own_lines[path] = bare.count(b"\n")
        executables = [path for path in whole if path in source and source[path].mode == "100755"]
        return Overlay(files, executables, own_lines)

    def adds(self, test: str) -> bool:
        """Whether the change brings this name into the tests, for runners that do not list what passes."""
        word = re.compile(rf"(?<!\w){re.escape(test)}(?!\w)")
        signs = {
            line[0]
            for file in self._change.files
            if test in file.patch and self.may_hold_tests(file.path)
            for line in file.patch.split("\n")
            if test in line and word.search(line)
        }
        return bool(test) and signs - {"@"} == {"+"}


def _selects_tests(file: FileChange) -> bool:
    return basename(file.path) in _MANIFESTS and bool(_SELECTS_TESTS.search(file.patch))
