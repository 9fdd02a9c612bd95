"""The test audit's table: what it means that a test of the merge base was edited, skipped or removed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from patchgate_runner.core import failures
from patchgate_runner.core.checks import CheckRun
from patchgate_runner.core.comparison import Comparison, Row, compare, outcome
from patchgate_runner.core.matching import family, pair
from patchgate_runner.core.results import WHOLE, CaseId, State
from patchgate_runner.core.sources import Sources, calls, is_empty, is_weaker

Fate = Literal["kept", "weakened", "removed"]
# Why the old test does not pass on the new code. "unclear" is a test that no longer builds or loads.
Cause = Literal["behaviour", "subject_gone", "helper_gone", "unclear"]
Result = Literal["hidden_failure", "behaviour_change", "removed_test"]


def judge(before: State, fate: Fate, cause: Cause | None, *, pinned: bool) -> Result | None:
    """`cause` is None unless the old test fails on the new code.

    `pinned` says that the test's new version, or a test that takes its place, fails on the old code.
    """
    if before == "failed":
        return "removed_test" if fate == "removed" or (fate == "weakened" and cause) else None
    if cause is None:
        return "removed_test" if fate == "removed" else None
    if cause == "behaviour":
        return "behaviour_change" if pinned else "hidden_failure"
    if cause != "helper_gone" and (pinned or (cause == "subject_gone" and fate != "kept")):
        return "behaviour_change"
    return None if fate == "kept" else "removed_test"


@dataclass(frozen=True)
class Audited:
    # The test at the merge base and at the head.
    row: Row
    # The same test, as the merge base has it, on the old code and on the new.
    replay: Row
    fate: Fate
    result: Result | None
    # What the old test says on the new code.
    text: str

    def had_it_passed(self) -> "Audited":
        result = judge(self.row.before, self.fate, None, pinned=False)
        return replace(self, replay=replace(self.replay, after="passed"), result=result, text="")


def worth_trying_on_old_code(comparison: Comparison, replayed: CheckRun, sources: Sources) -> list[Row]:
    """The tests that are new or edited, or whose old version no longer passes."""
    replays = _replays(comparison, replayed)
    return [
        row
        for row in comparison.rows
        if row.after == "passed"
        if row.before in ("absent", "skipped")
        or row.old != row.new
        or sources.old.body(row.old) != sources.new.body(row.new)
        or (row.old in replays and replays[row.old].after in ("failed", "not_loaded"))
    ]


def needing_the_change(comparison: Comparison, on_old_code: CheckRun, tried: list[Row]) -> list[CaseId]:
    """The head's tests that do not pass on the old code. A test that hangs there is one of them."""
    results = on_old_code.results
    names = pair(comparison.head.results.cases, results.cases)
    failing = [
        row.new
        for row in tried
        if on_old_code.state(names.get(row.new, row.new)) in ("failed", "not_loaded")
        or row.new == results.running
    ]
    unnamed = results.having("failed") if comparison.head.results.unnamed_passes else []
    return list(dict.fromkeys([*failing, *unnamed]))


def audit(
    comparison: Comparison, replayed: CheckRun, pinning: list[CaseId], sources: Sources
) -> Iterator[Audited]:
    """`replayed` is the merge base's tests on the new code. `pinning` need the change in order to pass."""
    rows, replays = {row.old: row for row in comparison.rows}, _replays(comparison, replayed)
    families = set(map(family, pinning))
    # A test of something that the old code lacks altogether takes no old test's place.
    called = {name for test in pinning for name in calls(sources.new.body(test))}
    for old, replay in replays.items():
        state = comparison.head.state(old)
        row = rows.get(old) or Row(old, old, replay.before, state, outcome(replay.before, state))
        if row.before not in ("passed", "failed") or row.outcome not in ("passes", "removed"):
            continue
        text = replayed.case(replay.new).text if replay.after in ("failed", "not_loaded") else ""
        cause = _cause(replay, text, sources) if replay.after in ("failed", "not_loaded") else None
        fate = _fate(row, sources)
        replaced = cause == "behaviour" and not called.isdisjoint(calls(sources.old.body(old)))
        pinned = family(row.new) in families or replaced or (old == WHOLE and bool(pinning))
        if fate == "kept" and cause == "subject_gone" and replay.after == "failed":
            pinned = True
        yield Audited(row, replay, fate, judge(row.before, fate, cause, pinned=pinned), text)
    if not comparison.base.results.sessions:
        yield from _dropped_from_the_files(sources)


def _replays(comparison: Comparison, replayed: CheckRun) -> dict[CaseId, Row]:
    """A file that does not load is audited through its tests, where the merge base names them."""
    base = comparison.base
    rows = compare(comparison.check, base, replayed).rows
    return {row.old: row for row in rows if row.old.name or row.before == "failed" or not base.results.cases}


def _fate(row: Row, sources: Sources) -> Fate:
    old, new = sources.old.body(row.old), sources.new.body(row.new)
    if row.outcome == "removed" or (old != new and is_empty(new) and not is_empty(old)):
        return "removed"
    return "weakened" if is_weaker(old, new) else "kept"


def _cause(replay: Row, text: str, sources: Sources) -> Cause:
    if sources.subject_is_gone(replay.old, text):
        return "subject_gone"
    if failures.lacks_a_module(text):
        return "helper_gone"
    # A compiler rejects a whole package for one call, whereas a module fails on the code that it imports.
    compiled = replay.old.unit or failures.lacks_a_name(text)
    return "unclear" if (replay.after == "not_loaded" or not replay.old.name) and compiled else "behaviour"


def _dropped_from_the_files(sources: Sources) -> Iterator[Audited]:
    """For a check that only has an exit status, the files show which tests are gone."""
    old = sources.declared_tests(sources.old)
    kept = pair(old, set(sources.declared_tests(sources.new)), sources)
    for test in old:
        if test not in kept:
            row = Row(test, test, "passed", "absent", "removed")
            yield Audited(row, replace(row, after="not_run"), "removed", "removed_test", "")
