"""What one run of a check showed, whichever tool it was."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from patchgate_contracts.report import Severity

Kind = Literal["test", "build", "crash", "lint", "check"]
Place = tuple[str, int | None]


@dataclass(frozen=True)
class Failure:
    """A failing test, code that does not build or load, a crash, a linter's result, or the whole check."""

    name: str
    text: str = ""
    kind: Kind = "test"
    # Where the report says that it is. A test's own text may point to better places.
    place: Place | None = None
    severity: Severity = "high"
    rule: str | None = None


@dataclass
class Cases:
    failed: dict[str, Failure] = field(default_factory=dict)
    # Many runners name only their failures, so these two may be empty when `passes` is not.
    passed: set[str] = field(default_factory=set)
    skipped: set[str] = field(default_factory=set)
    passes: int = 0
    uncounted_passes: bool = False

    def fail(self, failure: Failure) -> None:
        self.failed.setdefault(failure.name, failure)

    def succeed(self, name: str) -> None:
        self.passed.add(name)
        self.passes += 1

    @property
    def has_results(self) -> bool:
        passing = bool(self.passes) or self.uncounted_passes
        return passing or any(case.kind in ("test", "lint") for case in self.failed.values())


def merged(parts: Iterable[Cases]) -> Cases:
    whole = Cases()
    for part in parts:
        whole.failed |= part.failed
        whole.passed |= part.passed
        whole.skipped |= part.skipped
        whole.passes += part.passes
        whole.uncounted_passes |= part.uncounted_passes
    return whole


def steady_name(name: str) -> str:
    """Without the memory addresses that would make a test another one in each run."""
    return re.sub(r"\b0x[0-9a-f]{8,}\b", "0x…", name.strip())


def short_name(name: str) -> str:
    """A test's name as its source spells it: no module, class, suite or parameters."""
    plain = re.split(r"\[| \(", name, maxsplit=1)[0]
    return re.split(r"::| > |\.(?=\w)", plain)[-1].split("/")[0]
