"""Compares a check's tests at two commits. One table says what each pair of states means."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from patchgate_runner.core import failures
from patchgate_runner.core.checks import CheckRun, CheckSpec
from patchgate_runner.core.matching import pair
from patchgate_runner.core.results import WHOLE, CaseId, State
from patchgate_runner.core.sources import Sources

Outcome = Literal[
    "passes",
    # It passed at the merge base, or is new, and fails.
    "broken",
    "added_failing",
    "already_failing",
    # It fails, and the merge base does not show whether it did before.
    "no_baseline",
    # It ran at the merge base, and is skipped or absent.
    "removed",
    "not_counted",
    # What a failure can turn out to be, once it has been looked into.
    "flaky",
    "unsteady",
    "unconfirmed",
    "sandbox_lacks",
]

_FAILING_AFTER: dict[State, Outcome] = {
    "passed": "broken",
    "failed": "already_failing",
    "skipped": "added_failing",
    "absent": "added_failing",
    "not_loaded": "no_baseline",
    "not_run": "no_baseline",
}
# A test that is skipped for want of one of these cannot pass here, any more than one that fails for it.
_WANTS_A_SERVICE = re.compile(
    r"database|\bdb\b|postgres|redis|mysql|mongo|docker|_URL\b|_DSN\b", re.IGNORECASE
)


def outcome(before: State, after: State) -> Outcome:
    if after == "passed":
        return "passes"
    if after == "failed":
        return _FAILING_AFTER[before]
    if after in ("skipped", "absent") and before in ("passed", "failed"):
        return "removed"
    return "not_counted"


@dataclass(frozen=True)
class Row:
    """One test. Its two identities differ if it was renamed or moved."""

    old: CaseId
    new: CaseId
    before: State
    after: State
    outcome: Outcome
    # How many of its subtests may fail, because that many did at the merge base.
    tolerated: int = 0


@dataclass(frozen=True)
class Comparison:
    check: CheckSpec
    base: CheckRun
    head: CheckRun
    rows: list[Row] = field(default_factory=list)

    @property
    def is_lint(self) -> bool:
        runs = (self.base.results, self.head.results)
        only_lint = any(run.lint is not None for run in runs) and not any(run.cases for run in runs)
        return self.check.kind == "lint" or only_lint

    def having(self, *outcomes: Outcome) -> list[Row]:
        return [row for row in self.rows if row.outcome in outcomes]

    def cured(self) -> list[Row]:
        """The tests that failed at the merge base, and now pass."""
        return [row for row in self.having("passes") if row.before == "failed"]

    def revised(self, outcomes: Mapping[Row, Outcome]) -> "Comparison":
        rows = [replace(row, outcome=outcomes[row]) if row in outcomes else row for row in self.rows]
        return replace(self, rows=rows)

    def skipped_for_a_service(self) -> list[Row]:
        skipped = (row for row in self.rows if row.after == "skipped")
        return [row for row in skipped if _WANTS_A_SERVICE.search(self.head.case(row.new).text)]


def compare(check: CheckSpec, base: CheckRun, head: CheckRun, sources: Sources | None = None) -> Comparison:
    rows = list(_rows(base, head, sources))
    newly_failing = any(row.outcome in ("broken", "added_failing") for row in rows)
    unreadable = not (base.results.sessions or head.results.sessions) and head.results.lint is None
    # An old failure must not stand for whatever else has begun to fail the command.
    masked = head.exit_code and not base.exit_code and head.results.having("failed") and not newly_failing
    if not head.unusable and (unreadable or masked or head.fails_unexplained):
        before, after = "absent" if check.is_new else base.state(WHOLE), head.state(WHOLE)
        rows.append(Row(WHOLE, WHOLE, before, after, outcome(before, after)))
    return Comparison(check, base, head, rows)


def _rows(base: CheckRun, head: CheckRun, sources: Sources | None) -> Iterator[Row]:
    pairs = pair(base.results.cases, head.results.cases, sources)
    paired = set(pairs.values())
    identities = [(test, pairs.get(test, test)) for test in base.results.cases]
    identities += [(test, test) for test in head.results.cases if test not in paired]
    for old, new in identities:
        before, after = base.state(old), head.state(new)
        row = Row(old, new, before, after, outcome(before, after))
        if row.outcome == "already_failing" and not (sources and new.file in sources.changed_paths):
            tolerated = base.case(old).failures
            if head.case(new).failures > tolerated:
                row = replace(row, outcome="broken", tolerated=tolerated)
        yield row


def excused(comparison: Comparison, sources: Sources, *, ci_passed: bool) -> dict[Row, Outcome]:
    """The new and edited tests that fail for want of something in the sandbox."""
    base, head = comparison.base, comparison.head
    known = {_sign(row.new, base.case(row.old).text) for row in comparison.having("already_failing")}
    lacking: dict[Row, Outcome] = {}
    for row in comparison.having("added_failing", "broken"):
        text, is_new = head.case(row.new).text, row.outcome == "added_failing"
        edited = sources.old.body(row.old) != sources.new.body(row.new) and not failures.is_assertion(text)
        if (is_new and ci_passed) or ((is_new or edited) and _sign(row.new, text) in known):
            lacking[row] = "sandbox_lacks"
    return lacking


def _sign(test: CaseId, text: str) -> tuple[str, str]:
    """Any two tests can fail an assertion in the same words, so that only counts within one file."""
    where = test.file or test.unit or test.suite if failures.is_assertion(text) else ""
    return where, failures.steadied(failures.error_line(text))


def is_new_or_edited(row: Row, sources: Sources) -> bool:
    """Of a test that passes at the head. One that used to fail counts too."""
    return row.before != "passed" or (
        row.new.file in sources.changed_paths
        and sources.old.with_decorators(row.old) != sources.new.with_decorators(row.new)
    )
