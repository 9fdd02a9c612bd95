"""A repository's checks for one change: run at both commits, compared, and each failure looked into."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from patchgate_runner.core.change import SOURCE, Change
from patchgate_runner.core.checks import CheckRun, CheckSpec
from patchgate_runner.core.comparison import Comparison, compare, excused
from patchgate_runner.core.coverage import Measured, Reach, Watched, combined
from patchgate_runner.core.lint import new_results
from patchgate_runner.core.placement import FailureLocator
from patchgate_runner.core.projects import Project, Recipe, is_inside
from patchgate_runner.core.results import WHOLE, CaseId, Results
from patchgate_runner.core.sources import Sources, Version
from patchgate_runner.core.wording import counted
from patchgate_runner.ecosystems.registry import ECOSYSTEMS
from patchgate_runner.execution.baseline import Baseline
from patchgate_runner.execution.executor import Executor, Overlay, Target
from patchgate_runner.execution.log_text import running
from patchgate_runner.execution.overlays import TestFiles
from patchgate_runner.execution.repeats import ON_A_COPY, Repeats
from patchgate_runner.execution.tasks import together
from patchgate_runner.execution.workbench import Site

_MOST_FAILING_FILES = 50
# A later run may take this many times as long as the first ones, and this many seconds more.
# A run of only some tests gets half of that, and less if it is one that may well hang.
_SLOWER, _SLACK_S, _BRIEF_SLACK_S = 4, 20, 5
_DISTURBS = "measuring changed a test's result"


@dataclass(frozen=True)
class Compared:
    comparisons: list[Comparison]
    sources: Sources
    locator: FailureLocator


class Suite:
    def __init__(
        self,
        project: Project,
        recipe: Recipe,
        *,
        change: Change,
        site: Site,
        executor: Executor,
        test_files: TestFiles,
        ci_passed: bool,
        watched: Watched | None = None,
    ) -> None:
        self.watched = watched or {}
        self.project, self.recipe, self.checks, self.test_files = project, recipe, recipe.checks, test_files
        self.base, self.head = (
            Target(change.merge_base, "at the merge base"),
            Target(change.head, "at the head"),
        )
        self._change, self._repository, self.executor = change, site.repository, executor
        self._ci_passed, self._log = ci_passed, site.log
        self._compared: Compared | None = None
        self._has_begun = False
        self._turn = asyncio.Lock()
        self.baseline = Baseline(site, executor, self.base, self.checks)

    async def at_head(self) -> dict[str, CheckRun]:
        if not self._has_begun:
            self._has_begun = True
            for check in self.checks:
                self._log(running(check))
        # The merge base's run leaves the dependencies compiled, which is most of the work.
        if self.executor.workbench.compiles:
            await self.baseline.runs()
        return await self.executor.execute(replace(self.head, watched=self.watched), self.checks)

    async def compared(self) -> Compared:
        async with self._turn:
            self._compared = self._compared or await self._compare()
        return self._compared

    async def reach(self) -> Reach:
        """The watched lines that each Python test ran, for the tests that passed at the head."""
        parts = []
        for each in (await self.compared()).comparisons:
            reach = (each.head.measured or Measured()).reach
            passed = {
                test: replace(reached, check=each.check.name)
                for test, reached in reach.tests.items()
                if each.head.state(test) == "passed"
            }
            parts.append(Measured(reach=replace(reach, tests=passed)))
        return combined(parts).reach

    async def rerun(
        self,
        comparison: Comparison,
        target: Target,
        only: frozenset[CaseId] | None = None,
        repeat: int = 0,
        *,
        limit_s: float | None = None,
    ) -> CheckRun:
        """One check again, after those before it, which may build what it needs."""
        check = comparison.check
        if limit_s is None:
            limit_s = _SLOWER * max(comparison.base.seconds, comparison.head.seconds) + _SLACK_S
            limit_s /= 2 if only is not None and comparison.head.results.selectable else 1
        before = self._up_to(check)[:-1]
        # Where a runner can be told to, it goes on past a failure, which would otherwise hide the next.
        env = (*check.env, ("PATCHGATE_PAST_FAILURES", "1"))
        limited = replace(check, env=env, timeout_s=min(limit_s, check.timeout_s or limit_s))
        return (await self.executor.execute(target, [*before, limited], only=only, repeat=repeat))[check.name]

    def repeats(self, comparison: Comparison, target: Target) -> Repeats:
        """`target` is what the comparison holds against the merge base."""
        return Repeats(
            comparison,
            at_base=lambda only, repeat: self.rerun(comparison, self.base, only, repeat),
            at_head=lambda only, repeat: self.rerun(
                comparison, replace(target, layered=False) if repeat == ON_A_COPY else target, only, repeat
            ),
        )

    async def broken_by(self, files: Mapping[str, bytes]) -> list[str]:
        """The checks that get worse with these files. One that cannot run with them vouches for nothing."""
        target, broken = Target(self.head.commit, "with a suggestion", Overlay(files)), []
        runs = await self.executor.execute(target, self.checks)
        for first in (await self.compared()).comparisons:
            run = runs[first.check.name]
            worse = compare(first.check, first.head, run).having("broken", "added_failing", "removed")
            lint = new_results(first.head.results.lint or [], run.results.lint or [], self._change)
            if worse or lint or run.unusable or (run.results.cut_short and not first.head.results.cut_short):
                broken.append(first.check.name)
        return broken

    def brief_limit_s(self, comparison: Comparison, tests: frozenset[CaseId]) -> float:
        """For a run of these tests on other code than the head's, where they may hang."""
        slower_before = max(0, comparison.base.seconds - comparison.head.seconds)
        return (_SLOWER - 1) * (comparison.head.seconds_for(tests) + slower_before) + _BRIEF_SLACK_S

    async def _compare(self) -> Compared:
        head, base = await together([self.at_head(), self.baseline.runs()])
        sources = await self._sources(head)
        comparisons = []
        for check in self.checks:
            before = base.get(check.name, CheckRun(Results(sessions=1)))
            comparison = await self._judged(check, before, head[check.name], sources)
            if await self._fails_for_layers(comparison):
                self._log(f"{check.name} fails where setup's result is mounted. Running it on a copy.")
                self.executor.workbench.copy_from_now_on()
                self.head = replace(self.head, layered=False)
                head = await self.at_head()
                comparison = await self._judged(check, before, head[check.name], sources)
            if await self._is_disturbed(comparison):
                self._log(f"Measuring coverage changes the results of {check.name}. Running it without.")
                plain = (await self.executor.execute(self.head, self._up_to(check)))[check.name]
                plain = replace(plain, measured=self._still_known(comparison.head, sources))
                comparison = await self._judged(check, before, plain, sources)
            comparisons.append(comparison)
        await self.baseline.offer(
            self.head.commit, comparisons, lambda each, only: self.rerun(each, self.head, only, 1)
        )
        locator = FailureLocator(sources, await self._repository.tree(self._change.head))
        return Compared(comparisons, sources, locator)

    def _up_to(self, check: CheckSpec) -> Sequence[CheckSpec]:
        return [check] if check.standalone else self.checks[: self.checks.index(check) + 1]

    def _still_known(self, disturbed: CheckRun, sources: Sources) -> Measured:
        """What is missing from it proves nothing, but the old tests that passed did run what it says."""
        tests = {
            test: reached
            for test, reached in (disturbed.measured or Measured()).reach.tests.items()
            if disturbed.state(test) == "passed" and test.file not in sources.changed_paths
        }
        return Measured(obstacles=dict.fromkeys(self.watched, _DISTURBS), reach=Reach(tests))

    async def _is_disturbed(self, comparison: Comparison) -> bool:
        """True if a test may have failed, or been skipped, only because coverage was measured."""
        base, head = comparison.base, comparison.head
        if head.measured in (None, Measured()):
            return False
        if head.unusable:
            return not base.unusable and _SLOWER * base.seconds > head.seconds
        # What is said to be broken has failed again without being measured.
        doubtful = frozenset(
            row.new
            for row in comparison.rows
            if row.outcome not in ("broken", "added_failing", "already_failing")
            if row.after == "failed" or (row.before, row.after) == ("passed", "skipped")
        )
        return await self._any_needs(
            comparison, doubtful, self.head, replace(self.head, watched=self.watched)
        )

    async def _fails_for_layers(self, comparison: Comparison) -> bool:
        """Such a test looks flaky, since one of its repeats was on a copy."""
        if not (self.head.layered and self.executor.workbench.has_used_layers):
            return False
        doubtful = frozenset(row.new for row in comparison.having("flaky") if row.after == "failed")
        return await self._any_needs(comparison, doubtful, replace(self.head, layered=False), self.head)

    async def _any_needs(
        self, comparison: Comparison, tests: frozenset[CaseId], good: Target, bad: Target
    ) -> bool:
        """True if one of the tests passes twice on the one, and never on the other."""
        only = None if WHOLE in tests else tests
        for repeat, target in enumerate([good, bad] * 2, 1):
            if tests:
                run = await self.rerun(comparison, target, only, repeat)
                tests = frozenset(t for t in tests if (run.state(t) == "passed") == (target is good))
        return bool(tests)

    async def _judged(self, check: CheckSpec, base: CheckRun, head: CheckRun, sources: Sources) -> Comparison:
        comparison = await asyncio.to_thread(compare, check, base, head, sources)
        if comparison.head.unusable:
            return comparison.revised(
                dict.fromkeys(comparison.having("broken", "added_failing"), "not_counted")
            )
        repeats = self.repeats(comparison, self.head)
        if old := [
            row for row in comparison.having("already_failing") if row.new in comparison.head.results.cases
        ]:
            comparison = comparison.revised(await repeats.doubt(old))
        comparison = comparison.revised(excused(comparison, sources, ci_passed=self._ci_passed))
        if rows := [
            row
            for row in comparison.having("broken", "added_failing")
            if row.before != "failed" or row.tolerated
        ]:
            self._log(
                f"Repeating {counted(len(rows), 'failure')} of {comparison.check.name}, to rule out chance"
            )
            comparison = comparison.revised(await repeats.confirm(rows))
        return comparison

    async def _sources(self, at_head: Mapping[str, CheckRun]) -> Sources:
        """The changed files, and those of the tests that fail."""
        failing = dict.fromkeys(
            test.file for run in at_head.values() for test in run.results.having("failed")
        )
        changed = [path for file in self._change.files if file.content == "text" for path in file.paths]
        paths = list(
            filter(SOURCE.search, [*changed, *list(failing)[:_MOST_FAILING_FILES]] if at_head else [])
        )
        versions = []
        for commit in (self._change.merge_base, self._change.head):
            contents = await self._repository.read(await self._repository.tree(commit), paths)
            versions.append(Version({path: text.decode(errors="replace") for path, text in contents.items()}))
        return Sources(self._change, versions[0], versions[1], self.test_files.is_test)


def suite_for(suites: Sequence[Suite], paths: Sequence[str]) -> Suite:
    """That of the innermost project which holds most of these files, and is in their language."""

    def claim(suite: Suite) -> tuple[int, int, int]:
        inside = [path for path in paths if is_inside(path, suite.project.folder)]
        steps = [step.text for check in suite.checks for step in check.steps]
        suffixes = tuple(
            s for each in ECOSYSTEMS if any(map(each.starts_tests, steps)) for s in each.suffixes
        )
        return sum(path.endswith(suffixes) for path in inside), len(inside), len(suite.project.folder)

    return max(suites, key=claim)
