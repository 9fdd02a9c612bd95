"""Decides what has become of a check's earlier finding. It needs no earlier commit, which may be gone."""

from collections.abc import Mapping
from typing import Literal

from patchgate_contracts.report import AddedTest, Finding
from patchgate_runner.core.audit import Audited
from patchgate_runner.core.comparison import Comparison, Row
from patchgate_runner.core.findings import is_unnamed, keys_of, spelt_alike
from patchgate_runner.core.matching import family
from patchgate_runner.core.results import WHOLE, CaseId
from patchgate_runner.core.sources import Sources, calls, is_empty

# "rewritten" and "dropped" wait for a ruling. The first goes on blocking meanwhile, and the second holds.
Standing = Literal["open", "rewritten", "dropped", "fixed"]
_GRAVEST_FIRST: tuple[Standing, ...] = ("open", "rewritten", "dropped", "fixed")
_NOT_THE_CHANGES = ("passes", "flaky", "already_failing", "sandbox_lacks")


def added_test(comparison: Comparison, test: CaseId, sources: Sources) -> AddedTest:
    return AddedTest(among=len(_added(comparison)), calls=sorted(calls(sources.new.body(test)))[:20])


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
    hollow = row is not None and (row.after == "skipped" or is_empty(sources.new.body(row.new)))
    if finding.tests_from and (row is None or (hollow and row.before == "absent")):
        if comparison.head.results.unnamed_passes or _was_replaced(finding, comparison, sources):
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


def _was_replaced(finding: Finding, comparison: Comparison, sources: Sources) -> bool:
    """True if the change adds as many tests as it did, and one that passes calls what the lost one called."""
    was, added = finding.added_test, _added(comparison)
    bodies = [sources.new.body(row.new) for row in added if row.after == "passed"]
    real = [body for body in bodies if not is_empty(body)]
    if was is None or len(added) - (len(bodies) - len(real)) < was.among:
        return False
    return any(body is None or not was.calls or calls(body).intersection(was.calls) for body in real)


def _added(comparison: Comparison) -> list[Row]:
    """One row for each function."""
    rows = (row for row in comparison.rows if row.before == "absent" and row.after in ("passed", "failed"))
    return list({family(row.new): row for row in rows}.values())
