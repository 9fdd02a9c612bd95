"""Rust: `cargo test`, which on a stable toolchain has only its printed output."""

import re
from collections.abc import Sequence
from dataclasses import replace

from patchgate_runner.config.file import Check
from patchgate_runner.core.checks import CheckSpec
from patchgate_runner.core.matching import family
from patchgate_runner.core.results import Results
from patchgate_runner.ecosystems.base import Ecosystem, Selection, Snapshot, command, shim
from patchgate_runner.formats import text

# An item under #[cfg(test)] or #[test], closed in the first column.
_INLINE_TESTS = re.compile(
    rb"^#\[(?:cfg\((?:all\()?test\b.*|test\]\r?)\n(?:#\[.*\n)*(?:pub\S* )?(?:mod|fn) .*\{\r?\n"
    rb"(?:(?!\}\r?$).*\n)*+(?:\}.*\n?)?",
    re.MULTILINE,
)


class Rust(Ecosystem):
    image = "rust:1"
    test_paths = ("tests.rs", "*_test.rs", "*_tests.rs", "*.snap")
    runner = command(r"cargo (?:\+\S+ )?test")
    fails_fast = re.compile(r"cargo (?:\+\S+ )?test(?!.*--no-fail-fast)")
    linter = command("cargo clippy", "cargo fmt", "rustfmt")
    build_folders = ("target/debug", "target/release")

    def detect(self, commits: Sequence[Snapshot]) -> Check | None:
        check = Check(name="cargo", run="cargo test --offline --workspace --no-fail-fast")
        return check if "Cargo.toml" in commits[0].paths else None

    def setup(self, commit: Snapshot, check: Check) -> list[str]:
        return ["cargo fetch"] if "Cargo.toml" in commit.paths else []

    def probes(self, check: CheckSpec, selection: Selection) -> dict[str, str]:
        # A documentation test is named by its file and item, of which a filter can hold one.
        names = sorted({family(test).name.partition(" - ")[0] for test in selection or ()})
        return shim("cargo", names) if names and all(names) else {}

    def read_text(self, output: str) -> Results:
        results = text.cargo(output)
        return replace(results, selectable=bool(results.sessions))

    def mixes_tests_into(self, path: str) -> bool:
        return path.endswith(".rs")

    def with_tests_of(self, path: str, code: bytes, other: bytes) -> tuple[bytes, int] | None:
        tests = _INLINE_TESTS.findall(other)
        if tests == _INLINE_TESTS.findall(code):
            return None
        # Blank lines take the place of the old tests, so that the code keeps its line numbers.
        bare = _INLINE_TESTS.sub(lambda item: b"\n" * item[0].count(b"\n"), code)
        return b"\n".join([bare, *tests]), bare.count(b"\n")
