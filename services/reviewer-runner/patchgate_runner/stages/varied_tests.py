"""Finds what green tests miss: runs Python's tests with other inputs at both commits, and compares."""

import ast
import asyncio
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from posixpath import basename
from typing import NamedTuple

from patchgate_contracts.report import Finding, Reproduction, Step
from patchgate_runner.context import ReviewContext
from patchgate_runner.core.change import FileChange
from patchgate_runner.core.checks import CheckSpec
from patchgate_runner.core.comparison import is_new_or_edited
from patchgate_runner.core.coverage import Reached
from patchgate_runner.core.proof import disproves
from patchgate_runner.core.results import CaseId
from patchgate_runner.core.stage import VARIED_TESTS, StageResult
from patchgate_runner.core.varied import report
from patchgate_runner.core.varied.declarations import Declaration, is_declared
from patchgate_runner.core.varied.differences import Difference, difference
from patchgate_runner.core.varied.plan import files_to_read, plan, same_code
from patchgate_runner.core.varied.reproduction import reproducing_module
from patchgate_runner.core.wording import counted
from patchgate_runner.ecosystems.python.imports import parsed
from patchgate_runner.ecosystems.python.narrowing import narrowed
from patchgate_runner.ecosystems.registry import ECOSYSTEMS
from patchgate_runner.execution.suite import suite_for
from patchgate_runner.execution.varied import Exploration, Explorer

_OTHER_LANGUAGES = tuple(suffix for each in ECOSYSTEMS for suffix in each.suffixes if suffix != ".py")
_MOST_SOURCES, _MOST_PROOFS, _MOST_FINDINGS, _MOST_LISTED = 100, 4, 2, 5


class _Search(NamedTuple):
    check: CheckSpec
    explored: Exploration
    by_cause: dict[str, list[Difference]]
    reach: Mapping[CaseId, Reached]
    sources: Mapping[str, ast.Module]


async def run(context: ReviewContext) -> StageResult:
    code = [file for file in context.change.files if not (file.left_out or context.is_test(file.path))]
    files = [file for file in code if file.path.endswith(".py")]
    # New files must not crowd out those that had results.
    files.sort(key=lambda file: file.status == "added")
    del files[_MOST_SOURCES:]
    if any(suite.checks for suite in context.suites):
        files = await _with_other_code(context, files)
    # New files change no old result, unless old code now uses them or gives way to them.
    if all(file.status == "added" for file in files):
        result = StageResult(fixed=context.earlier_from(VARIED_TESTS))
        is_other = any(file.path.endswith(_OTHER_LANGUAGES) for file in code)
        return result | _skipped("only Python's tests are varied") if is_other else result
    # The search goes on beside the audit, which only its report needs.
    search = None if _tests_fail(await context.found_by("checks")) else await _search(context, files)
    so_far = await context.found_by("checks", "audit")
    earlier = await _recheck(context, bool(_declarations(so_far, None)))
    if search is None or _tests_fail(so_far):
        return earlier | _skipped("tests fail as they are")
    if isinstance(search, str):
        return earlier | _skipped(search)
    return earlier | await _judged(context, search, _declarations(so_far, search), earlier.findings)


def _declarations(so_far: StageResult, search: _Search | None) -> list[Declaration]:
    if any(each.tests for each in so_far.behaviour_changes):
        return [Declaration()]
    reach = {str(test): each for test, each in search.reach.items() if each.lines} if search else {}
    turns = {str(test): each for test, each in search.explored.turns.items()} if search else {}
    return [
        Declaration(failure, reach.get(test), turns.get(test, frozenset()))
        for test, failure in so_far.pinning_tests.items()
    ]


def _tests_fail(so_far: StageResult) -> bool:
    return any(finding.severity == "high" and finding.check for finding in so_far.findings)


async def _with_other_code(context: ReviewContext, files: Sequence[FileChange]) -> list[FileChange]:
    if not files:
        return []
    old = await context.texts(context.change.merge_base, [file.paths[0] for file in files])
    new = await context.texts(context.change.head, [file.path for file in files])

    def differs(file: FileChange) -> bool:
        tree = parsed(new.get(file.path))
        return not (tree and same_code(parsed(old.get(file.paths[0])), tree))

    return await asyncio.to_thread(list, filter(differs, files))


def _skipped(why: str) -> StageResult:
    return StageResult(steps=[Step(name=report.NAME, outcome="skipped", detail=why)])


async def _recheck(context: ReviewContext, declared: bool) -> StageResult:
    """A finding is gone once its reproduction passes. Once tests declare anything, it must be found anew."""
    result = StageResult()
    for finding in context.assignment.open_findings:
        if finding.source != VARIED_TESTS or not finding.reproduction:
            continue
        if (declared and not finding.id.startswith(report.ACCIDENT)) or disproves(
            await context.prover.replay(finding.reproduction, finding.path, context.change.head)
        ):
            result.fixed.append(finding.id)
        else:
            result.findings.append(finding)
    return result


async def _search(context: ReviewContext, files: Sequence[FileChange]) -> _Search | str:
    """Or else why there was none."""
    suite = suite_for(context.suites, [file.path for file in files])
    reach = (await suite.reach()).tests
    shares = Counter(each.check for each in reach.values() if each.lines)
    checks = [check for check in suite.checks if narrowed(check, [], "")]
    if not checks:
        return "no check starts pytest, unittest or Django's runner by name"
    check = max(checks, key=lambda check: shares[check.name])
    reach = {test: each for test, each in reach.items() if each.check == check.name}
    trees = await _trees(context, [file.path for file in files])
    compared, tests = await suite.compared(), await _trees(context, files_to_read(reach))
    rows = (row for each in compared.comparisons for row in each.having("passes"))
    own = await asyncio.to_thread(list, (row.new for row in rows if is_new_or_edited(row, compared.sources)))
    planned = await asyncio.to_thread(plan, files, trees, tests, reach, own)
    if not (planned.seeds or planned.guesses):
        return "no quick test that can be varied runs the changed lines"
    paths = {
        *await context.repository.tree(suite.head.commit),
        *await context.repository.tree(suite.base.commit),
    }
    sources = sorted(path for path in paths if path.endswith(".py") and not context.is_test(path))
    edited = {file.path for file in context.change.files}
    explored = await Explorer(suite, check, sources, planned).explore(edited)
    if not (explored.tried or explored.observed):
        return "no variation of a test that runs the changed lines could be run at both commits"
    return _Search(check, explored, await _differences(context, explored, trees), reach, trees)


async def _judged(
    context: ReviewContext,
    search: _Search,
    declarations: Sequence[Declaration],
    still_open: Sequence[Finding],
) -> StageResult:
    explored, groups = search.explored, search.by_cause
    known = {finding.id for finding in (*still_open, *context.assignment.dismissed_findings)}
    result = await _reported(context, search, declarations, known)
    # A listed difference that the model called a defect has no reproduction. It lasts while it is seen.
    ruled = set(context.earlier_from(VARIED_TESTS)) - known
    said = f"{counted(explored.tried, 'variation')} of {counted(explored.tests, 'test')}: "
    said += counted(len(groups), "difference") if groups else "the same at both commits"
    step = Step(
        name=report.NAME, outcome="failed" if result.findings or still_open else "passed", detail=said
    )
    return replace(
        result, steps=[step], fixed=sorted(ruled - set(groups)), awaiting={key: {key} for key in ruled}
    )


async def _trees(context: ReviewContext, paths: Iterable[str]) -> dict[str, ast.Module]:
    texts = await context.texts(context.change.head, paths)
    return await asyncio.to_thread(lambda: {path: tree for path in texts if (tree := parsed(texts[path]))})


async def _differences(
    context: ReviewContext, explored: Exploration, trees: dict[str, ast.Module]
) -> dict[str, list[Difference]]:
    called = {place.rpartition(":")[0] for each in explored.observed for place in each.head.calls}
    trees = trees | await _trees(context, sorted(called - set(trees)))
    added = {file.path: file.added_lines for file in context.change.files}
    return report.by_cause(
        filter(None, (difference(each, added, trees) for each in explored.observed)), trees
    )


async def _reported(
    context: ReviewContext, search: _Search, declarations: Sequence[Declaration], known: Collection[str]
) -> StageResult:
    """A difference is a finding only once an ordinary test has shown it in clean checkouts."""
    result, proofs = StageResult(), 0

    def counts(found: Difference) -> bool:
        return report.is_finding(found, declared=is_declared(found, declarations, search.sources))

    for key, some in ((key, some) for key, some in search.by_cause.items() if key not in known):
        finding = None
        counting = list(filter(counts, some))
        for found in counting[:2]:
            if not finding and proofs < _MOST_PROOFS and len(result.findings) < _MOST_FINDINGS:
                proofs += 1
                reproduction = _reproduction(search.check, found)
                proof = await context.prover.prove(reproduction, found.place[0] if found.place else None)
                if proof.result == "reproduced":
                    finding = report.finding(key, found, reproduction, counting)
        if finding:
            result.findings.append(finding)
        elif len(result.behaviour_changes) < _MOST_LISTED:
            result.behaviour_changes.append(report.listed_change(key, some[0]))
    return result


def _reproduction(check: CheckSpec, found: Difference) -> Reproduction:
    seed = found.observed.seed
    test = "::".join(filter(None, (seed.path, seed.test.suite, seed.function + seed.parameters)))
    command = narrowed(check, [test], basename(seed.path))
    return Reproduction(files={seed.path: reproducing_module(found)}, command=command or "")
