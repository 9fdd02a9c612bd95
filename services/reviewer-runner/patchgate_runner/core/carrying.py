"""Decides what has become of a check's earlier finding. It needs no earlier commit, which may be gone."""

from collections.abc import Mapping
from typing import Literal

from patchgate_contracts.report import AddedTest, Finding
from patchgate_runner.core.audit import Audited
from patchgate_runner.core.comparison import Comparison, Row
from patchgate_runner.core.findings import is_unnamed, keys_of, spelt_alike
from patchgate_runner.core.matching import family
from patchgate_runner.core.results import WHOLE, CaseId
from patchgate_runner.core.sources import Sources
from patchgate_runner.core.test_text import calls, exactness, is_empty

# "rewritten" and "dropped" wait for a ruling. The first goes on blocking meanwhile, and the second holds.
Standing = Literal["open", "rewritten", "dropped", "fixed"]
_GRAVEST_FIRST: tuple[Standing, ...] = ("open", "rewritten", "dropped", "fixed")
_NOT_THE_CHANGES = ("passes", "flaky", "already_failing", "sandbox_lacks")


def added_test(comparison: Comparison, test: CaseId, sources: Sources) -> AddedTest:
    body = sources.new.body(test)
    return AddedTest(
        among=len(_added(comparison)),
        cases=_cases(comparison, test),
        calls=sorted(calls(body))[:20],
        comparisons=exactness(body),
    )


def rows_of(finding: Finding, comparison: Comparison) -> list[Row | None]:
    """None stands for a test that neither commit has."""
    named = {
        name: row for row in comparison.rows for name in (f"{family(row.new)}[…]", str(row.old), str(row.new))
    }
    return [
        named.get(str(WHOLE) if is_unnamed(key) else key)
        or next((row for row in comparison.rows if not finding.tests and spelt_alike(key, row.old)), None)
        for key in keys_of(finding)
    ]


def standing(
    finding: Finding, comparison: Comparison, audited: Mapping[CaseId, Audited], sources: Sources
) -> Standing:
    """For a finding that this round has not raised again. It is fixed only when a run shows it."""
    head = comparison.head
    if head.unusable or head.results.cut_short or head.report_problem:
        return "open"
    each = [_standing(finding, row, comparison, audited, sources) for row in rows_of(finding, comparison)]
    return min(each, key=_GRAVEST_FIRST.index)


def _standing(
    finding: Finding,
    row: Row | None,
    comparison: Comparison,
    audited: Mapping[CaseId, Audited],
    sources: Sources,
) -> Standing:
    if finding.tests_from and (
        row is None or (row.before == "absent" and row.after in ("passed", "skipped"))
    ):
        if comparison.head.results.unnamed_passes or _lives_on(finding, row, comparison, sources):
            return "fixed"
        return "open" if any(not each.new.name for each in comparison.having("broken")) else "dropped"
    result = audited.get(row.old if row else WHOLE)
    if result and result.result == "behaviour_change":
        return "rewritten"
    if row is None:
        return "open" if comparison.head.fails_unexplained else "fixed"
    if result and row.before == "passed":
        return "fixed" if result.replay.after == "passed" or result.result is None else "open"
    return "fixed" if row.outcome in _NOT_THE_CHANGES or row.before == "failed" else "open"


def _lives_on(finding: Finding, row: Row | None, comparison: Comparison, sources: Sources) -> bool:
    """True if a test that the change added passes, under some name, and is no less of a test than it was."""
    was, added = finding.added_test, _added(comparison)
    if was is None or (row and row.after == "skipped"):
        return row is not None and row.after == "passed"
    code = "\n".join(text for path, text in sources.new.texts.items() if not sources.is_test(path))
    # What it called may have been renamed with it.
    renamed = not any(name in code for name in was.calls) and bool(sources.new_names)

    def stands_for_it(test: CaseId) -> bool:
        body = sources.new.body(test)
        about = sources.new_names if renamed else was.calls
        related = row is not None or not was.calls or not calls(body).isdisjoint([*about, *was.calls])
        whole = body is None or (
            related and not is_empty(body) and exactness(body) >= min(was.comparisons, 1)
        )
        return whole and _cases(comparison, test) >= was.cases

    if row:
        return stands_for_it(row.new)
    return len(added) >= was.among and any(
        stands_for_it(each.new) for each in added if each.after == "passed"
    )


def _cases(comparison: Comparison, test: CaseId) -> int:
    return sum(family(each) == family(test) for each in comparison.head.results.cases)


def _added(comparison: Comparison) -> list[Row]:
    """One row for each function."""
    rows = (row for row in comparison.rows if row.before == "absent" and row.after in ("passed", "failed"))
    return list({family(row.new): row for row in rows}.values())
