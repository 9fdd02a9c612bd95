"""What one run of a check showed, whichever tool ran it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from patchgate_contracts.report import Severity

# "not_run": the runner meant to run the test, and stopped before it had.
Recorded = Literal["passed", "failed", "skipped", "not_run"]
State = Recorded | Literal["absent", "not_loaded"]
Place = tuple[str, int | None]


class CaseId(NamedTuple):
    """A test's identity within its check. Without a name, it stands for a file or unit that did not load."""

    # A Go package or a Rust test binary.
    unit: str = ""
    file: str = ""
    suite: str = ""
    name: str = ""

    def __str__(self) -> str:
        return "::".join(filter(None, self))

    def contains(self, test: "CaseId") -> bool:
        in_file = not self.file or f"{test.file}/".startswith(f"{self.file}/")
        return not self.name and self.unit in ("", test.unit) and in_file


# The check as a whole, for a failure that names no test.
WHOLE = CaseId(name="the check as a whole")


@dataclass(frozen=True)
class Case:
    state: Recorded
    text: str = ""
    # Where the runner says that the test is.
    place: Place | None = None
    # How many of its subtests failed.
    failures: int = 1
    # It failed, and then passed when the runner tried it again.
    retried: bool = False


@dataclass(frozen=True)
class LintResult:
    rule: str
    text: str
    severity: Severity
    place: Place | None = None


@dataclass
class Results:
    cases: dict[CaseId, Case] = field(default_factory=dict)
    # None unless a linter reported.
    lint: list[LintResult] | None = None
    # How many times a test runner started.
    sessions: int = 0
    # Passes that the runner only counted, as in its plain output.
    unnamed_passes: int = 0
    # Why the results are not all there, to follow "The check". For a linter, why it failed.
    cut_short: str | None = None
    # The test that had started and not ended when the runner died.
    running: CaseId | None = None
    # Whether the runner can be asked for only some of its tests.
    selectable: bool = False
    _namesakes: Counter[CaseId] = field(default_factory=Counter, repr=False, compare=False)

    def add(self, test: CaseId, case: Case) -> CaseId:
        """Namesakes are numbered in the order that they come, so that one cannot hide another."""
        self._namesakes[test] += 1
        if test.name and self._namesakes[test] > 1:
            test = test._replace(name=f"{test.name} #{self._namesakes[test]}")
        self.cases[test] = case
        return test

    def having(self, state: Recorded) -> list[CaseId]:
        return [test for test, case in self.cases.items() if case.state == state]

    @property
    def passes(self) -> int:
        return len(self.having("passed")) + self.unnamed_passes


def merged(parts: Iterable[Results]) -> Results:
    whole = Results()
    for part in parts:
        for test, case in part.cases.items():
            whole.add(test, case)
        whole = replace(
            whole,
            lint=whole.lint if part.lint is None else [*(whole.lint or ()), *part.lint],
            sessions=whole.sessions + part.sessions,
            unnamed_passes=whole.unnamed_passes + part.unnamed_passes,
            cut_short=whole.cut_short or part.cut_short,
            running=whole.running or part.running,
            selectable=whole.selectable or part.selectable,
        )
    return whole
