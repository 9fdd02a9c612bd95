"""Finds hollow tests: new tests of changed Python that pass however that code is broken."""

import ast
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from patchgate_contracts.report import Finding, Step
from patchgate_runner.context import ReviewContext
from patchgate_runner.core import hollow
from patchgate_runner.core.checks import CheckRun
from patchgate_runner.core.comparison import Comparison, is_new_or_edited
from patchgate_runner.core.coverage import Reach
from patchgate_runner.core.failures import digest
from patchgate_runner.core.matching import family
from patchgate_runner.core.results import CaseId
from patchgate_runner.core.sources import Sources
from patchgate_runner.core.stage import StageResult
from patchgate_runner.core.test_text import asserts, exactness
from patchgate_runner.core.wording import counted, listed
from patchgate_runner.ecosystems.python import mutants
from patchgate_runner.ecosystems.python.imports import parsed
from patchgate_runner.ecosystems.python.mutants import Function, Mutant
from patchgate_runner.execution.executor import Overlay, Target
from patchgate_runner.execution.suite import Suite

_STEP = "hollow tests"
_BUDGET_S = 45
_MOST_FINDINGS = 3


class _OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class _Subject:
    """A changed function that a new test runs."""

    function: Function
    # Its added lines that these tests ran.
    lines: frozenset[int]
    # The new and edited tests that reach them, and the new ones that are about the function.
    tests: frozenset[CaseId]
    suspects: frozenset[CaseId]


def _claim(subject: _Subject) -> tuple[int, bool]:
    """Tests that make an object and call a method of it are about the method."""
    return -len(subject.suspects), subject.function.name.endswith("__")


async def run(context: ReviewContext) -> StageResult:
    await context.found_by("checks")
    # The budget is not spent on waiting behind the audit's run of the whole suite.
    async with context.workbench.turn():
        until = min(time.monotonic() + _BUDGET_S, context.deadline)
    trials, is_complete, has_other_tests = [], True, False
    for suite in context.suites:
        compared, reach = await suite.compared(), await suite.reach()
        for comparison in compared.comparisons:
            head, trial = comparison.head, _Trial(context, suite, comparison, compared.sources, reach, until)
            is_complete &= not (head.unusable or head.results.cut_short or comparison.having("added_failing"))
            has_other_tests |= any(not test.file.endswith(".py") for test in trial.new)
            trials.append(trial)
    findings, step = [], None
    try:
        for trial in trials:
            findings += await trial.findings()
    except _OutOfTime:
        is_complete, step = (
            False,
            Step(name=_STEP, outcome="skipped", detail="the new tests are too slow to try"),
        )
    if tried := sum(trial.tried for trial in trials):
        detail = f"{len(findings) or 'none'} found, with {counted(tried, 'mutant')}"
        if findings or not step:
            step = Step(name=_STEP, outcome="failed" if findings else "passed", detail=detail)
    elif has_other_tests and not all(path.endswith(".py") for path in context.suites[0].watched):
        step = step or Step(name=_STEP, outcome="skipped", detail="only tests in Python are tried")
    return StageResult(
        findings=findings[:_MOST_FINDINGS],
        fixed=context.earlier_from("mutation") if is_complete else [],
        steps=[step] if step else [],
    )


class _Trial:
    """Of one check's new tests. An honest test is usually cleared by the first mutant."""

    def __init__(
        self,
        context: ReviewContext,
        suite: Suite,
        comparison: Comparison,
        sources: Sources,
        reach: Reach,
        until: float,
    ) -> None:
        self._context, self._suite, self._comparison = context, suite, comparison
        self._sources, self._until = sources, until
        self._reach = {
            test: each for test, each in reach.tests.items() if each.check == comparison.check.name
        }
        rows = comparison.having("passes")
        # One more set of parameters for an old test is an edit.
        old = {family(row.new) for row in comparison.rows if row.before not in ("absent", "not_run")}
        self.new = {row.new for row in rows if row.before == "absent" and family(row.new) not in old}
        self._edited = {row.new for row in rows if is_new_or_edited(row, sources)}
        # The test functions that have noticed a mutant.
        self._sound: set[CaseId] = set()
        self.tried = 0

    async def findings(self) -> list[Finding]:
        subjects = await self._subjects()
        survived = {each: await self._survivors(each) for each in subjects if each.suspects}
        # A test may use the function that it names only to check another.
        for each in subjects:
            doubted = {
                t for one, some in survived.items() if some and self._is_open(one) for t in one.suspects
            }
            if not each.suspects and each.tests & doubted:
                await self._survivors(each)
        found: dict[frozenset[CaseId], Finding] = {}
        for each, some in survived.items():
            if some and self._is_open(each) and each.suspects not in found and not await self._guards(each):
                found[each.suspects] = await self._finding(each, some)
        return list(found.values())

    async def _subjects(self) -> list[_Subject]:
        reach = {test: each.lines for test, each in self._reach.items() if test in self._edited}
        paths = {path for test in self.new & set(reach) for path, _ in reach[test]}
        repository, subjects = self._context.repository, []
        contents = await repository.read(await repository.tree(self._context.change.head), paths)
        for file in (file for file in self._context.change.files if file.path in contents):
            # Columns count bytes of UTF-8, so any other encoding is left alone.
            with suppress(UnicodeDecodeError):
                source = contents[file.path].removeprefix(b"\xef\xbb\xbf")
                for function in mutants.functions(file.path, source, parsed(source.decode()) or ast.Pass()):
                    own = {(file.path, line) for line in mutants.checkable(function, file.added_lines)}
                    tests = frozenset(test for test, lines in reach.items() if lines & own)
                    ran = frozenset(line for test in tests for _, line in reach[test] & own)
                    about = (t for t in tests & self.new if hollow.is_about(t, function.name, self._sources))
                    subjects.append(_Subject(function, ran, tests, frozenset(about)))
        return sorted((each for each in subjects if each.tests), key=_claim)

    def _is_open(self, subject: _Subject) -> bool:
        return self._sound.isdisjoint(map(family, subject.tests))

    async def _survivors(self, subject: _Subject) -> list[Mutant]:
        """None unless the tests pass even without the function's body, and notice no other mutant either."""
        function, survivors = subject.function, list[Mutant]()
        compared = any(exactness(self._sources.new.body(test)) for test in subject.tests)
        for mutant in mutants.of_function(function, subject.lines, compared=compared):
            if not self._is_open(subject):
                return []
            run = await self._run(subject, mutant)
            # Tests that take any result may only be asking for one that is not None.
            takes_any = mutant.kind == "stub" and survivors
            if takes_any and (result := hollow.other_result(run, subject.tests, self._sources)):
                run = await self._run(subject, mutant := mutants.stub(function, result))
            mutated = {(function.path, line) for line in mutant.lines}
            seen = {test: hollow.reaction(run, test, mutated, self._sources) for test in subject.tests}
            self._sound |= {family(test) for test in seen if seen[test] == "noticed"}
            crashed = [self._sources.new.body(test) or "assert" for test in seen if seen[test] == "crashed"]
            if crashed and mutants.only_refuses(function):
                return []
            # What a crash kept from being reached may have been a real assertion.
            if mutant.kind != "line" and any(map(asserts, crashed)):
                return []
            if "passed" in seen.values() and "crashed" not in seen.values():
                survivors.append(mutant)
            elif mutant.kind == "stub":
                return []
        return survivors

    async def _run(self, subject: _Subject, mutant: Mutant) -> CheckRun:
        path = subject.function.path
        overlay, watched = Overlay({path: mutant.source}), {path: mutant.lines}
        run = await self._rerun(
            Target(self._suite.head.commit, f"on a mutant of {subject.function.name}", overlay, watched),
            subject.tests,
        )
        self.tried += 1
        return run

    async def _rerun(self, target: Target, tests: frozenset[CaseId]) -> CheckRun:
        limit_s, left = self._suite.brief_limit_s(self._comparison, tests), self._until - time.monotonic()
        if self._comparison.head.seconds_for(tests) > left:
            raise _OutOfTime
        # As a repeat it keeps its failures, which are what is hoped for, out of the log.
        run = await self._suite.rerun(self._comparison, target, tests, 1, limit_s=min(limit_s, left))
        self._context.log(f"Ran {counted(len(tests), 'test')} {target.label} in {run.seconds:.1f} s")
        if run.unusable and left < limit_s:
            raise _OutOfTime
        return run

    async def _guards(self, subject: _Subject) -> bool:
        """True if a test shows what was wrong with the old code, which calling a new function does not."""
        suite, name = self._suite, subject.function.node.name
        bodies = (self._sources.new.body(test) or "" for test in subject.suspects)
        if name not in self._sources.old.definitions and all(re.search(rf"\b{name}\b", b) for b in bodies):
            return False
        overlay = await suite.test_files.overlay(tests_of=suite.head.commit, onto=suite.base.commit)
        run = await self._rerun(Target(suite.base.commit, "on the old code", overlay), subject.tests)
        return any(hollow.guards_the_change(run, test, self._sources) for test in subject.tests)

    async def _finding(self, subject: _Subject, survivors: Sequence[Mutant]) -> Finding:
        function, tests = subject.function, sorted(set(map(family, subject.suspects)))
        stub = next(mutant for mutant in survivors if mutant.kind == "stub")
        proof = hollow.reproduction(
            self._comparison.check, tests, function.path, function.source, stub.source
        )
        if proof:
            replayed = await self._context.prover.replay(proof, function.path, self._context.change.head)
            proof = (
                proof
                if replayed.exit_code and replayed.output.strip().endswith(hollow.STILL_PASSES)
                else None
            )
        who = f"{listed((test.name for test in tests), 2)} {'pass' if tests[1:] else 'passes'}"
        is_fixed = any(each.kind == "stub" and "`return " in each.description for each in survivors)
        does = "only returns a constant" if is_fixed else "does nothing"
        return Finding(
            id=digest("hollow", function.path, function.name),
            severity="medium",
            title=f"{who} even if `{function.name}` {does}",
            detail=f"The new tests run `{function.name}` in {function.path}, and none of them notices "
            "when it is broken. Assert on what it returns or does.",
            path=tests[0].file,
            line=self._sources.new.line_of(tests[0]),
            source="mutation",
            proof="reproduced",
            evidence="\n".join(["They still pass when:", *(f"- {each.description}" for each in survivors)]),
            reproduction=proof,
            tests=list(map(str, tests)),
        )
