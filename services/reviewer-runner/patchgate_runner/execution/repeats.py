"""Repeats a failure at both commits, in clean workspaces, until chance is ruled out or shown."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from patchgate_runner.core.checks import CheckRun
from patchgate_runner.core.comparison import Comparison, Outcome, Row
from patchgate_runner.core.flakiness import LEAST_REPEATS, MOST_REPEATS, Tally
from patchgate_runner.core.matching import pair
from patchgate_runner.core.results import WHOLE, CaseId
from patchgate_runner.execution.tasks import together

# Runs the check again: those tests, or all, and which repeat this is.
Rerun = Callable[[frozenset[CaseId] | None, int], Awaitable[CheckRun]]

# Repeats beyond the least are made only while they have taken less than this.
QUICK_S = 6
_OLD_FAILURE_REPEATS = 3
_SLOW_SUITE_S = 20
# The first repeat that confirms a failure has no layers, which may have caused it without a word.
ON_A_COPY = _OLD_FAILURE_REPEATS + 1


@dataclass(frozen=True)
class Repeats:
    comparison: Comparison
    at_base: Rerun
    at_head: Rerun

    async def confirm(self, rows: Sequence[Row]) -> dict[Row, Outcome]:
        """A test is tried alone first, which is quick. Only a run with its neighbours can show it flaky."""
        outcomes: dict[Row, Outcome] = {}
        if self.comparison.head.results.selectable:
            alone = await self._repeat([row for row in rows if row.new != WHOLE], alone=True)
            outcomes = {row: outcome for row, outcome in alone.items() if outcome == row.outcome}
        return outcomes | await self._repeat([row for row in rows if row not in outcomes], alone=False)

    async def doubt(self, rows: Sequence[Row]) -> dict[Row, Outcome]:
        """For tests that failed at both commits: one run at the merge base may have been unlucky."""
        head, started = self.comparison.head, time.monotonic()
        if not head.results.selectable and head.seconds > _SLOW_SUITE_S:
            return {}
        tallies = [Tally(row) for row in rows]
        for repeat in range(1, _OLD_FAILURE_REPEATS + 1):
            if (
                failing := [t for t in tallies if not t.head_passes]
            ) and time.monotonic() < started + QUICK_S / 2:
                await self._round(failing, repeat, alone=head.results.selectable)
        suspects = {
            replace(t.row, outcome="broken"): t.row for t in tallies if t.base_passes and not t.head_passes
        }
        confirmed = {suspects[row]: found for row, found in (await self.confirm(list(suspects))).items()}
        flaky: dict[Row, Outcome] = {tally.row: "flaky" for tally in tallies if tally.head_passes}
        return flaky | confirmed

    async def _repeat(self, rows: Sequence[Row], *, alone: bool) -> dict[Row, Outcome]:
        tallies, started = [Tally(row) for row in rows], time.monotonic()
        for repeat in range(1, 2 * MOST_REPEATS + 2):
            wanted = MOST_REPEATS if time.monotonic() < started + QUICK_S else LEAST_REPEATS
            undecided = [
                tally
                for tally in tallies
                if tally.outcome(wanted) == "unconfirmed" and not (alone and tally.base_failures)
            ]
            # Past the first few, the numbers are ones that `doubt` has not used.
            if not undecided or not await self._round(undecided, _OLD_FAILURE_REPEATS + repeat, alone=alone):
                break
        return {tally.row: tally.outcome(LEAST_REPEATS) for tally in tallies}

    async def _round(self, tallies: Sequence[Tally], repeat: int, *, alone: bool) -> bool:
        """Two runs side by side. False if they told nothing, so that more would not either."""
        old = frozenset(tally.row.old for tally in tallies if tally.needs_base)
        new = frozenset(tally.row.new for tally in tallies) if alone else None
        other = self.at_base(old if alone else None, repeat) if old else self.at_head(new, -repeat)
        runs = await together([self.at_head(new, repeat), other])
        told = False
        for run, at_base in zip(runs, (False, bool(old)), strict=True):
            first = self.comparison.base if at_base else self.comparison.head
            names = pair(first.results.cases, run.results.cases)
            for tally in tallies:
                test = tally.row.old if at_base else tally.row.new
                told |= tally.count(run, names.get(test, test), at_base=at_base)
        return told and not any(run.unusable for run in runs)
