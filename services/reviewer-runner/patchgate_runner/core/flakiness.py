"""Decides from repeated runs whether a failure is the change's doing, or chance.

A test that fails with any fixed chance, alike at both commits, fails n times at the head and passes n times
at the merge base with a chance of at most 1 in 4**n. With the first run, five repeats make that 1 in 4,096.
"""

from dataclasses import dataclass

from patchgate_runner.core.checks import CheckRun
from patchgate_runner.core.comparison import Outcome, Row
from patchgate_runner.core.results import CaseId

LEAST_REPEATS = 5
# Where repeats are quick. This leaves room for 65 such tests before one review in a thousand is blocked.
MOST_REPEATS = 7


@dataclass
class Tally:
    row: Row
    head_passes: int = 0
    head_failures: int = 0
    base_passes: int = 0
    base_failures: int = 0

    @property
    def needs_base(self) -> bool:
        return self.row.outcome != "added_failing"

    def count(self, run: CheckRun, test: CaseId, *, at_base: bool) -> bool:
        """False for a run in which the test was not reached, which says nothing."""
        state = run.state(test)
        failed = state == "failed" and run.case(test).failures > self.row.tolerated
        passed = state in ("passed", "failed") and not failed
        if at_base:
            self.base_passes, self.base_failures = self.base_passes + passed, self.base_failures + failed
        else:
            self.head_passes, self.head_failures = self.head_passes + passed, self.head_failures + failed
        return passed or failed

    def outcome(self, repeats: int) -> Outcome:
        """A new test has no merge base to pass at, so it must fail twice as often."""
        if self.head_passes:
            return "flaky"
        if not self.needs_base:
            return "added_failing" if self.head_failures > 2 * repeats else "unconfirmed"
        if min(self.head_failures, self.base_passes + self.base_failures) < repeats:
            return "unconfirmed"
        if not self.base_failures:
            return "broken"
        return "unsteady" if self.base_passes else "already_failing"
