"""The test audit: the old tests against the new code, and the new tests against the old code."""

import asyncio
import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from patchgate_contracts.report import Finding, ListedChange, Step, StepOutcome
from patchgate_runner.context import ReviewContext
from patchgate_runner.core import carrying, failures, holds
from patchgate_runner.core.audit import Audited, audit, needing_the_change, worth_trying_on_old_code
from patchgate_runner.core.checks import CheckRun
from patchgate_runner.core.comparison import Comparison
from patchgate_runner.core.findings import (
    MOST_TESTS_NAMED,
    Failure,
    Known,
    by_cause,
    failure_of,
    finding_for,
    keys_of,
    subject,
)
from patchgate_runner.core.results import WHOLE, Case, CaseId
from patchgate_runner.core.stage import Label, StageResult
from patchgate_runner.core.wording import counted, excerpt, listed
from patchgate_runner.execution.executor import Target
from patchgate_runner.execution.overlays import without_imports
from patchgate_runner.execution.suite import Compared, Suite
from patchgate_runner.execution.tasks import together

_OLD_TESTS, _NEW_TESTS = "test audit", "new tests"
_MOST_NAMED_FILES = 20
_MOST_REPLAYS = 2
_NOT_EXPORTED = re.compile(r"(?:cannot import name|does not provide an export named|Named export) '(\w+)'")
_HIDDEN = (
    "This passes at the merge base. On the new code it fails, and the change removes, skips or loosens it, "
    "so the suite no longer shows that. Restore the test and fix the code. If the new behaviour is intended, "
    "have the test assert it."
)


async def run(context: ReviewContext) -> StageResult:
    result = StageResult()
    await together([_replay_early(suite) for suite in context.suites])
    so_far = await context.found_by("checks")
    audits = []
    for suite in context.suites:
        compared = await suite.compared()
        audits += [_Audit(context, suite, compared, comparison) for comparison in compared.comparisons]
    for one, audited in zip(audits, await together([each.run() for each in audits]), strict=True):
        result |= one.result
        result |= _recheck(context, one.compared, one.comparison, audited, so_far | result)
    return result


async def _old_tests(suite: Suite) -> Target:
    overlay = await suite.test_files.overlay(tests_of=suite.base.commit, onto=suite.head.commit)
    return Target(suite.head.commit, "with the merge base's tests on the new code", overlay)


async def _replay_early(suite: Suite) -> None:
    """Beside the head's run. It takes every test, since an edited one can make any other pass."""
    if not suite.checks or suite.test_files.are_all_that_changed:
        return
    if (target := await _old_tests(suite)).overlay.files:
        runs = await suite.baseline.runs()
        early = [
            Comparison(each, runs[each.name], runs[each.name]) for each in suite.checks if each.name in runs
        ]
        await together(
            [suite.rerun(each, target) for each in early if not (each.is_lint or each.base.unusable)]
        )


class _Audit:
    """Of one check."""

    def __init__(
        self, context: ReviewContext, suite: Suite, compared: Compared, comparison: Comparison
    ) -> None:
        self._context, self.compared, self.comparison = context, compared, comparison
        self._suite, self._check = suite, comparison.check
        self._dismissed = Known(context.assignment.dismissed_findings, self._check.name)
        self.result = StageResult()

    async def run(self) -> list[Audited]:
        suite, comparison, sources = self._suite, self.comparison, self.compared.sources
        if comparison.is_lint or comparison.head.unusable or comparison.base.unusable:
            return []
        target = await _old_tests(suite)
        replayed, pinning = comparison.head, dict[CaseId, str | None]()
        if suite.test_files.are_all_that_changed:
            replayed = comparison.base
        elif target.overlay.files and not self._check.is_new:
            target, replayed = await self._replay(target)
            pinning = await self._try_on_old_code(replayed)
        if replayed.unusable or (
            replayed.results.cut_short and replayed is not comparison.head and not replayed.exit_code
        ):
            cause, _, quoted = (replayed.unusable or replayed.results.cut_short or "").partition("\n")
            said = f"With the merge base's tests, the {self._check.name} check {cause}."
            self.result.omissions.append(holds.reason(f"{said} Review the edits to the tests.", quoted))
        self._pin({row.new: comparison.base.case(row.old).text for row in comparison.cured()})
        audited = await asyncio.to_thread(list, audit(comparison, replayed, pinning, sources))
        audited = await self._confirmed(audited, replayed, target)
        self._report([each for each in audited if each.result], replayed, target)
        return audited

    async def _replay(self, target: Target) -> tuple[Target, CheckRun]:
        base, head = self.comparison.base, self.comparison.head
        run = await self._suite.rerun(Comparison(self._check, base, base), target)
        if run.unusable and head.seconds > 2 * base.seconds:
            run = await self._suite.rerun(self.comparison, target)
        for _ in range(_MOST_REPLAYS):
            unloaded = (case.text for test, case in run.results.cases.items() if not test.name)
            gone = {name for text in unloaded for name in _NOT_EXPORTED.findall(text)}
            overlay = without_imports(target.overlay, gone)
            if overlay == target.overlay:
                break
            target = replace(target, overlay=overlay)
            run = await self._suite.rerun(self.comparison, target)
        return target, run

    async def _try_on_old_code(self, replayed: CheckRun) -> dict[CaseId, str | None]:
        suite, comparison = self._suite, self.comparison
        rows = worth_trying_on_old_code(comparison, replayed, self.compared.sources)
        unnamed = comparison.head.results.unnamed_passes or not comparison.head.results.sessions
        if not (rows or unnamed):
            return {}
        new_tests = await suite.test_files.overlay(tests_of=suite.head.commit, onto=suite.base.commit)
        target = Target(suite.base.commit, "with the new tests on the old code", new_tests)
        only = None if unnamed else frozenset(row.new for row in rows)
        limit_s = suite.brief_limit_s(comparison, only) if only else None
        run = await suite.rerun(comparison, target, only, limit_s=limit_s)
        pinning = needing_the_change(comparison, run, rows)
        if only and (run.unusable or (pinning and replayed.exit_code)):
            # They excuse an old test only if the old code is why they fail, and not that they ran alone.
            control = await suite.rerun(comparison, suite.head, only, 1, limit_s=limit_s)
            if control.unusable or any(control.state(test) != "passed" for test in pinning if test in only):
                run = await suite.rerun(comparison, target)
                pinning = needing_the_change(comparison, run, rows)
        step = Step(name=_NEW_TESTS, outcome="passed", detail="none fails without this change")
        # Behind one that hangs there, the others never run.
        unknown: dict[CaseId, str | None] = {row.new: None for row in rows if run.state(row.new) == "not_run"}
        self._pin(unknown | pinning)
        if pinning:
            detail = f"they need this change, since the old code fails {listed(map(str, pinning), 3)}"
            step = step.model_copy(update={"detail": detail})
        elif cause := (run.unusable or run.results.cut_short or "").partition("\n")[0]:
            step = Step(name=_NEW_TESTS, outcome="skipped", detail=f"on the old code, it {cause}")
        self.result.steps.append(step)
        # A test is called loosened only if it was seen to pass on the old code.
        return unknown | pinning

    def _pin(self, tests: Mapping[CaseId, str | None]) -> None:
        self.result.pinning_tests |= {
            str(test): failures.error_line(text or "") for test, text in tests.items()
        }

    async def _confirmed(self, audited: list[Audited], replayed: CheckRun, target: Target) -> list[Audited]:
        """What would block is repeated first, as a check's failure is."""
        suspects = {
            each: replace(each.replay, new=_culprit(each, replayed), outcome="broken")
            for each in audited
            if each.result == "hidden_failure"
        }
        rows = {row.new: row if row.new.name else replace(row, old=row.new) for row in suspects.values()}
        if not rows:
            return audited
        self._context.log(f"Repeating {counted(len(rows), 'failure')} of the old tests, to rule out chance")
        against = replace(self.comparison, head=replayed)
        outcomes = await self._suite.repeats(against, target).confirm(list(rows.values()))

        def settled(each: Audited) -> Audited:
            outcome = outcomes[rows[suspects[each].new]] if each in suspects else "broken"
            if outcome in ("flaky", "already_failing"):
                return each.had_it_passed()
            return each if outcome == "broken" else replace(each, result="behaviour_change")

        return list(map(settled, audited))

    def _report(self, audited: Sequence[Audited], replayed: CheckRun, target: Target) -> None:
        check, result, head = self._check, self.result, self._context.change.head
        by_result = defaultdict[str | None, list[tuple[Audited, Failure]]](list)
        for each in audited:
            failure = replace(failure_of(each.row.old, replayed, head), case=Case("failed", each.text))
            if known := self._dismissed.covering(failure):
                result.labelled.append((known, Label("dismissed")))
            else:
                by_result[each.result].append((each, failure))
        locator, own_lines = self.compared.locator, target.overlay.own_lines
        hidden = [failure for _, failure in by_result["hidden_failure"]]
        earlier = Known(self._context.assignment.open_findings, check.name)
        for group in by_cause(check.name, hidden, locator, earlier, own_lines):
            title = f"{subject(check, group)}, and the change hides that"
            run = f"{self._restoring(target)}\n{check.shown}"
            result.findings.append(
                finding_for(check, group, source="audit", title=title, detail=_HIDDEN, run=run)
            )
        changed = {failure.test: each for each, failure in by_result["behaviour_change"]}
        failing = [failure for _, failure in by_result["behaviour_change"]]
        for group in by_cause(check.name, failing, locator, own_lines=own_lines):
            some = [changed[failure.test] for failure in group.failures]
            result.behaviour_changes.append(_listed("behaviour", check.name, some, group.place))
        by_file = defaultdict(list)
        for each, _ in by_result["removed_test"]:
            by_file[each.row.old.file or each.row.old.unit, each.row.before, each.row.after].append(each)
        for (path, _, _), some in by_file.items():
            result.removed_tests.append(_listed("removed", check.name, some, (path, None)))
        if target.overlay.files or audited:
            result.steps.insert(0, _step(result, replayed))

    def _restoring(self, target: Target) -> str:
        """The shell line with which a person gets the merge base's tests."""
        commit, files = self._context.change.merge_base[:12], target.overlay.files
        if len(files) > _MOST_NAMED_FILES or not all(map(self._suite.test_files.is_test, files)):
            return f"# First put back the tests as they are at {commit}."
        return shlex.join(["git", "restore", f"--source={commit}", "--", *files])


def _culprit(audited: Audited, replayed: CheckRun) -> CaseId:
    """The test, or the file that keeps it from loading."""
    test = audited.replay.new
    return replayed.container(test) or test if audited.replay.after == "not_loaded" else test


def _listed(
    kind: str, check: str, some: Sequence[Audited], place: tuple[str, int | None] | None
) -> ListedChange:
    # What the author touched says more than what merely shares a file with it.
    some = sorted(some, key=lambda each: each.fate == "kept")
    first, names = some[0], [str(each.row.old) for each in some]
    became = {"skipped": "skipped", "absent": "removed"}.get(first.row.after)
    became = became or {"removed": "emptied", "weakened": "weakened"}.get(first.fate, "rewritten")
    who = excerpt(names[0], 200) + (
        f" and {counted(len(names) - 1, 'more test')} are" if names[1:] else " is"
    )
    after = {"passed": "Passes.", "failed": "Fails:", "not_loaded": "Does not load:"}.get(
        first.replay.after, "Not run."
    )
    return ListedChange(
        id=f"{kind}-{failures.digest(check, names[0], length=8)}",
        title=f"{who} {became}" if first.row.old != WHOLE else f"The {check} check's tests are rewritten",
        check=check,
        tests=names[:MOST_TESTS_NAMED],
        path=place[0] or None if place else None,
        line=place[1] if place else None,
        before="Passes." if first.row.before == "passed" else "Fails.",
        after=f"{after} {failures.error_line(first.text)}".strip(),
    )


def _step(result: StageResult, replayed: CheckRun) -> Step:
    counts = {
        "hidden failure": len(result.findings),
        "behaviour change": len(result.behaviour_changes),
        "removed test": sum(len(each.tests) for each in result.removed_tests),
    }
    detail = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    if result.omissions:
        return Step(name=_OLD_TESTS, outcome="unusable", detail="the old tests could not be run")
    outcome: StepOutcome = "failed" if result.findings else "passed"
    return Step(name=_OLD_TESTS, outcome=outcome, detail=detail or "the edits to the tests hide no failure")


def _recheck(
    context: ReviewContext,
    compared: Compared,
    comparison: Comparison,
    audited: Sequence[Audited],
    so_far: StageResult,
) -> StageResult:
    """Rules on the check's earlier findings that this round has not raised again."""
    result, name = StageResult(), comparison.check.name
    raised, by_test = {finding.id for finding in so_far.findings}, {each.row.old: each for each in audited}
    for finding in context.assignment.open_findings:
        if finding.check != name or finding.id in raised:
            continue
        standing = carrying.standing(finding, comparison, by_test, compared.sources)
        if standing == "fixed":
            result.fixed.append(finding.id)
        elif standing == "dropped":
            result |= _dropped(finding)
        elif waits_for := _changes_that_cover(finding, comparison, so_far):
            result.awaiting[finding.id] = waits_for
    return result


def _changes_that_cover(finding: Finding, comparison: Comparison, so_far: StageResult) -> set[str]:
    """The listed changes that hold every one of its tests that does not simply pass, if they do."""
    homes: Mapping[str, str] = {
        test: each.id
        for each in (*so_far.behaviour_changes, *so_far.removed_tests)
        if each.check == finding.check
        for test in each.tests
    }
    rows = carrying.rows_of(finding, comparison)
    names = [
        str(row.old) if row else str(WHOLE)
        for row in rows
        if not row or row.outcome != "passes" or str(row.old) in homes
    ]
    return {homes[name] for name in names} if all(name in homes for name in names) else set()


def _dropped(finding: Finding) -> StageResult:
    """The finding stays, so that the next round holds too, but it no longer blocks."""
    tests = keys_of(finding)
    change = ListedChange(
        id=f"removed-{failures.digest(finding.id, length=8)}",
        title=f"{excerpt(tests[0], 200)}, which this pull request added, was dropped after it failed",
        check=finding.check or "",
        tests=tests,
        path=finding.path,
        before=f"Failed in an earlier round: {failures.error_line(finding.evidence.partition(chr(10))[2])}",
        after="Not run.",
    )
    kept = finding.model_copy(update={"advisory": True})
    return StageResult(findings=[kept], removed_tests=[change], awaiting={finding.id: {change.id}})
