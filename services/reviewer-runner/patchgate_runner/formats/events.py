"""Reads the lines of JSON that our own recorders write from inside a test runner.

Each has a `runner` and a `session`. Then either `test`, as file, suite and name, with its `state`; or
`planned`, the tests that are about to run; or `ended`.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from patchgate_runner.core.results import Case, CaseId, Results, merged
from patchgate_runner.core.wording import counted

Event = dict[str, Any]

_RANK = {"not_run": 0, "skipped": 1, "passed": 2, "failed": 3}


def objects(lines: bytes) -> Iterator[Event]:
    """A runner that dies leaves half a line, and code under test can write there too."""
    for line in lines.splitlines():
        with suppress(ValueError, RecursionError):
            if isinstance(event := json.loads(line), dict):
                yield event


def read(events: Iterable[Event], runner: str) -> Results:
    sessions = defaultdict(list)
    for event in events:
        if event.get("runner") == runner:
            sessions[str(event.get("session"))].append(event)
    return merged(map(_session, sessions.values()))


def _session(events: list[Event]) -> Results:
    results, ended = Results(sessions=1, selectable=True), False
    for event in events:
        ended |= "ended" in event
        with suppress(TypeError, ValueError, LookupError):
            _take(event, results)
    waiting = len(results.having("not_run"))
    if not ended:
        results.cut_short = "ended in the middle of its run"
    elif waiting:
        results.cut_short = f"stopped early, with {counted(waiting, 'test')} not run"
    if ended or (results.running and results.cases[results.running].state != "not_run"):
        results.running = None
    return results


def _take(event: Event, results: Results) -> None:
    for planned in event.get("planned", ()):
        results.cases.setdefault(CaseId("", *map(str, planned)), Case("not_run"))
    if "test" not in event:
        return
    test, state = CaseId("", *map(str, event["test"])), event["state"]
    known = results.cases.setdefault(test, Case("not_run"))
    if state == "started":
        results.running = test
    elif state == "retried":
        results.cases[test] = Case("not_run", retried=True)
    elif state == known.state == "failed":
        results.cases[test] = replace(known, failures=known.failures + 1)
    elif _RANK[state] > _RANK[known.state]:
        place = (test.file, int(event.get("line") or 0) or None)
        results.cases[test] = Case(state, str(event.get("text", "")), place, retried=known.retried)
