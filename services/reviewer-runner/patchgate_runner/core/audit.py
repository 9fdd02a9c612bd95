"""The test audit's table: what it means that a test of the merge base was edited, skipped or removed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from patchgate_runner.core import failures
from patchgate_runner.core.checks import CheckRun
from patchgate_runner.core.comparison import Comparison, Row, compare, outcome
from patchgate_runner.core.matching import family, pair
from patchgate_runner.core.results import WHOLE, CaseId, State
from patchgate_runner.core.sources import Sources
from patchgate_runner.core.test_text import WORD, calls, exactness, is_weaker, values, was_hollowed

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


def needing_the_change(
    comparison: Comparison, on_old_code: CheckRun, tried: list[Row]
) -> dict[CaseId, str | None]:
    """The head's tests that do not pass on the old code, each with its failure if it loaded."""
    results = on_old_code.results
    names = pair(comparison.head.results.cases, results.cases)
    unnamed = results.having("failed") if comparison.head.results.unnamed_passes else []
    pinning: dict[CaseId, str | None] = {}
    for test in (*(row.new for row in tried), *unnamed):
        there = names.get(test, test)
        # A test that hangs there needs the change too.
        if (state := on_old_code.state(there)) in ("failed", "not_loaded") or there == results.running:
            pinning[test] = None if state == "not_loaded" else on_old_code.case(there).text
    return pinning


def audit(
    comparison: Comparison, replayed: CheckRun, pinning: Mapping[CaseId, str | None], sources: Sources
) -> Iterator[Audited]:
    """`replayed` is the merge base's tests on the new code. `pinning` need the change in order to pass."""
    rows, replays = {row.old: row for row in comparison.rows}, _replays(comparison, replayed)
    successors = _Successors(comparison, pinning, sources)
    for old, replay in replays.items():
        state = comparison.head.state(old)
        row = rows.get(old) or Row(old, old, replay.before, state, outcome(replay.before, state))
        if row.before not in ("passed", "failed") or row.outcome not in ("passes", "removed"):
            continue
        text = replayed.case(replay.new).text if replay.after in ("failed", "not_loaded") else ""
        cause = _cause(replay, text, sources) if replay.after in ("failed", "not_loaded") else None
        fate = "kept" if not cause and successors.absorb(row) else _fate(row, sources)
        pinned = successors.pin(row, cause) or (cause == "subject_gone" and replay.after == "failed")
        yield Audited(row, replay, fate, judge(row.before, fate, cause, pinned=pinned), text)
    if not comparison.base.results.sessions:
        yield from _dropped_from_the_files(sources)


class _Successors:
    """The new and edited tests, as what may have taken an old test's place."""

    def __init__(
        self, comparison: Comparison, pinning: Mapping[CaseId, str | None], sources: Sources
    ) -> None:
        self._pinning, self._sources = pinning, sources
        passing = [row for row in comparison.rows if row.after == "passed"]
        added = {row.new for row in passing if row.before == "absent" or row.old != row.new}
        # One new name keeps a whole file from loading on the old code, which says little of the rest.
        telling = [test for test, text in pinning.items() if text is not None or test in added]
        self._families = set(map(family, telling))
        bodies = (sources.new.body(test) for test in telling if self._pins_behaviour(test))
        self._called = {name for body in bodies for name in calls(body)}
        edited = {row.new for row in passing if sources.old.body(row.old) != sources.new.body(row.new)}
        texts = {sources.new.with_decorators(test) for test in added | edited}
        self._texts = [(calls(text), values(text)) for text in texts if exactness(text)]

    def _pins_behaviour(self, test: CaseId) -> bool:
        """A test of something that the old code lacks altogether takes no old test's place."""
        if (failure := self._pinning[test]) is not None:
            return not failures.lacks_a_name(failure)
        return self._sources.new_names.isdisjoint(WORD.findall(self._sources.new.body(test) or ""))

    def pin(self, row: Row, cause: Cause | None) -> bool:
        if row.old == WHOLE or row.new in self._pinning:
            return bool(self._pinning)
        if row.after == "skipped":
            return False
        replaced = cause == "behaviour" and not self._called.isdisjoint(
            calls(self._sources.old.body(row.old))
        )
        return replaced or family(row.new) in self._families

    def absorb(self, row: Row) -> bool:
        """True for a test that was split, merged or parametrised: its calls and values all live on."""
        old = self._sources.old
        if (row.before, row.after) != ("passed", "absent") or self._sources.new.body(row.new) is not None:
            return False
        wanted, tried = calls(old.body(row.old)), values(old.with_decorators(row.old))
        related = [(called, given) for called, given in self._texts if called & wanted]
        kept = {word for both in related for words in both for word in words}
        return bool(related) and wanted | tried <= kept


def _replays(comparison: Comparison, replayed: CheckRun) -> dict[CaseId, Row]:
    """A file that does not load is audited through its tests, where the merge base names them."""
    base = comparison.base
    rows = compare(comparison.check, base, replayed).rows
    return {row.old: row for row in rows if row.old.name or row.before == "failed" or not base.results.cases}


def _fate(row: Row, sources: Sources) -> Fate:
    old, new = sources.old.body(row.old), sources.new.body(row.new)
    if row.outcome == "removed" or was_hollowed(old, new):
        return "removed"
    return "weakened" if is_weaker(old, new) else "kept"


def _cause(replay: Row, text: str, sources: Sources) -> Cause:
    if sources.subject_is_gone(replay.old, text):
        return "subject_gone"
    if sources.fails_in_the_code(replay.old, text):
        # A module that the change declares may only be missing here.
        manifests = (file for file in sources.change.files if file.path not in sources.new.texts)
        module = WORD.findall(failures.error_line(text))[-1:]
        is_declared = failures.lacks_a_module(text) and module[0] in sources.added_text(manifests).replace(
            "-", "_"
        )
        return "helper_gone" if is_declared else "behaviour"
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
