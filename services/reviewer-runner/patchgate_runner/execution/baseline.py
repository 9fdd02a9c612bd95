"""The checks' results at a merge base, which every review that starts from the same files shares."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from pydantic import TypeAdapter

from patchgate_runner.core.checks import CheckRun, CheckSpec
from patchgate_runner.core.comparison import Comparison
from patchgate_runner.core.results import Case, CaseId, Results
from patchgate_runner.execution.executor import Executor, Target
from patchgate_runner.execution.remembered import Remembered
from patchgate_runner.execution.workbench import Site
from patchgate_runner.sandbox.protocol import SetupFailed

Runs = dict[str, CheckRun]
# A test's identity cannot be a key in JSON.
_Stored = dict[str, tuple[CheckRun, list[tuple[CaseId, Case]]]]
# Runs some of a check's tests at the head once more, without measuring coverage.
_Again = Callable[[Comparison, frozenset[CaseId]], Awaitable[CheckRun]]
_AS_BEFORE = ("already_failing", "not_counted")


class Baseline:
    """Only a commit's own files have a hand in its results, so any pull request may use them."""

    def __init__(self, site: Site, executor: Executor, base: Target, checks: Sequence[CheckSpec]) -> None:
        self._site, self._executor, self._base = site, executor, base
        self._checks = [check for check in checks if not check.is_new]
        self._runs: Runs | None = None if self._checks else {}
        self._turn, self._ended = asyncio.Lock(), asyncio.Event()

    async def is_known(self) -> bool:
        async with self._turn:
            return self._runs is not None or self._recall(await self._entry(self._base.commit))

    async def runs(self) -> Runs:
        async with self._turn:
            entry = None if self._runs is not None else await self._entry(self._base.commit)
            if entry and not self._recall(entry):
                # In this order, or other reviews would wait for whatever else this one is running.
                async with self._executor.workbench.turn(), entry.turn():
                    if not self._recall(entry):
                        self._runs = await self._executor.execute(self._base, self._checks, shares_build=True)
                        _keep(entry, self._runs)
            if self._runs is None:
                self._runs = await self._executor.execute(self._base, self._checks)
        self._ended.set()
        return self._runs

    async def is_slower_than(self, seconds: float) -> bool:
        """Waits no longer than that for a run that is under way."""
        if self._runs is None:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ended.wait(), seconds)
        return self._runs is None or sum(run.seconds for run in self._runs.values()) > seconds

    async def offer(self, head: str, comparisons: Sequence[Comparison], again: _Again) -> None:
        """Once it is merged, the head is the next merge base."""
        if not (entry := await self._entry(head)) or entry.exists():
            return
        runs = {each.check.name: each.head for each in comparisons if await _is_dependable(each, again)}
        if len(runs) == len(self._checks):
            await asyncio.to_thread(_keep, entry, runs)

    def _recall(self, entry: Remembered[_Stored] | None) -> bool:
        if self._runs is None and entry and (stored := entry.read()):
            self._site.log(f"Reusing the results at the merge base, {self._base.commit[:7]}")
            self._runs = {name: _with_cases(run, dict(cases)) for name, (run, cases) in stored.items()}
        return self._runs is not None

    async def _entry(self, commit: str) -> Remembered[_Stored] | None:
        """What a pull request's own setup built is part of the key, so no other review finds it."""
        if not self._checks:
            return None
        try:
            environment = await self._executor.workbench.environment(commit)
        except SetupFailed:
            return None
        tree = await self._site.repository.git("rev-parse", f"{commit}^{{tree}}")
        return Remembered(self._site.cache_dir, _shape(), tree, self._checks, environment)


async def _is_dependable(comparison: Comparison, again: _Again) -> bool:
    """A failure or a skip that came of chance, or of measuring coverage, would excuse the next change."""
    rows = [
        row
        for row in comparison.rows
        if row.after not in ("passed", "absent")
        and not (row.after == row.before and row.outcome in _AS_BEFORE)
    ]
    if not rows or not comparison.head.results.selectable or any(row.after != "skipped" for row in rows):
        return not rows
    # Such as a new test for another platform, which must not cost the next review a run of the suite.
    run = await again(comparison, frozenset(row.new for row in rows))
    return all(run.state(row.new) == "skipped" for row in rows)


@cache
def _shape() -> TypeAdapter[_Stored]:
    return TypeAdapter(_Stored)


def _with_cases(run: CheckRun, cases: dict[CaseId, Case]) -> CheckRun:
    return replace(
        run, measured=None, results=replace(run.results, cases=cases, _namesakes=Results()._namesakes)
    )


def _fails_unnamed(run: CheckRun) -> bool:
    return bool(run.exit_code) and not (run.results.having("failed") or run.results.lint)


def _keep(entry: Remembered[_Stored], runs: Mapping[str, CheckRun]) -> None:
    # A failure that names nothing is not repeated, so a passing fault would pass for the commit's own.
    if not any(run.unusable or _fails_unnamed(run) for run in runs.values()):
        entry.write(
            {name: (_with_cases(run, {}), [*run.results.cases.items()]) for name, run in runs.items()}
        )
