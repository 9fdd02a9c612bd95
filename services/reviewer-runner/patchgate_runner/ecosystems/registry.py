"""Every ecosystem, and what holds across them."""

from patchgate_runner.ecosystems.base import Ecosystem
from patchgate_runner.ecosystems.go import Go
from patchgate_runner.ecosystems.node import Node
from patchgate_runner.ecosystems.python.ecosystem import Python
from patchgate_runner.ecosystems.rust import Rust

ECOSYSTEMS: tuple[Ecosystem, ...] = (Python(), Node(), Go(), Rust())

TEST_PATHS = (
    *("test/", "tests/", "/spec/", "test.sh", "tests.sh", "run[-_]tests.sh", "runtests.sh"),
    *("*_spec.*", "*_test.*", "*_tests.*", "*Test.*", "*Tests.*", "*.bats", "testutil*", "test_helper*"),
    *("/testing/", "/fixtures/", "golden/", "*.golden", "snapshots/", "test[-_]data/"),
    *(pattern for ecosystem in ECOSYSTEMS for pattern in ecosystem.test_paths),
)
