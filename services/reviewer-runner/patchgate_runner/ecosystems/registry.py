"""Every ecosystem, and what holds across them."""

from collections.abc import Callable
from functools import lru_cache

from pathspec import GitIgnoreSpec

from patchgate_runner.ecosystems.base import Ecosystem
from patchgate_runner.ecosystems.cmake import CMake
from patchgate_runner.ecosystems.dotnet import DotNet
from patchgate_runner.ecosystems.go import Go
from patchgate_runner.ecosystems.jvm import Gradle, Maven
from patchgate_runner.ecosystems.node.ecosystem import Node
from patchgate_runner.ecosystems.php import Php
from patchgate_runner.ecosystems.python.ecosystem import Python
from patchgate_runner.ecosystems.ruby import Ruby
from patchgate_runner.ecosystems.rust import Rust

ECOSYSTEMS: tuple[Ecosystem, ...] = (
    *(Python(), Node(), Go(), Rust()),
    *(Maven(), Gradle(), Ruby(), Php(), DotNet(), CMake()),
)

TEST_PATHS = (
    *("test/", "tests/", "/spec/", "test.sh", "tests.sh", "run[-_]tests.sh", "runtests.sh"),
    *("*_spec.*", "*_test.*", "*_tests.*", "*Test.*", "*Tests.*", "*.bats", "testutil*", "test_helper*"),
    *("/testing/", "/fixtures/", "golden/", "*.golden", "snapshots/", "test[-_]data/"),
    *(pattern for ecosystem in ECOSYSTEMS for pattern in ecosystem.test_paths),
)


@lru_cache(8)
def matching(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """It remembers its answers, since several stages of each review ask about every path of a repository."""
    return lru_cache(2**15)(GitIgnoreSpec.from_lines(patterns).match_file)
