"""Stands in for a test's body, and runs the planned variations of it in forks, with the test's fixtures.

It runs in the repository's own Python, 3.7 or later, and writes what `core/varied/trials.py` reads.
PYTEST_DONT_REWRITE
"""

from __future__ import annotations
import __future__

import os
import re
import sys
from contextlib import suppress
from copy import deepcopy
from itertools import takewhile
from json import dumps, load, loads
from os import _exit, close, fork, kill, pipe, read, times, waitpid, write
from select import select
from signal import SIGKILL
from time import thread_time
from typing import Any, Iterator  # noqa: UP035
from zlib import crc32

from _patchgate_observer import FILENAME, Observer  # type: ignore[import-not-found]

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_RECORDS = os.open(f"{os.path.dirname(_FOLDER)}/records", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
with open(f"{_FOLDER}/plan.json", encoding="utf-8") as _file:
    _PLAN = load(_file)
_OBSERVER = Observer(_PLAN["sources"], _PLAN["watched"])
seen, given, raising, repacked = _OBSERVER.seen, _OBSERVER.given, _OBSERVER.raising, _OBSERVER.repacked
_REPACKS = re.compile(r"(?<![\w.'])(iter|tuple|list)\((?!\))")
_LONGEST_INPUT, _MOST_STALLS = 2000, 3


def pytest_collection_modifyitems(items: list[Any]) -> None:
    """A test may have thousands of other sets of parameters, and even passing over one takes time."""
    planned = {seed["parameters"] for seed in _PLAN["seeds"]}
    items[:] = [item for item in items if _parameters(item.nodeid) in planned]


def _parameters(test: str) -> str:
    return "".join(test.partition("[")[1:])


def explore(module: str, arguments: dict[str, Any], names: dict[str, Any]) -> None:
    # pytest says which set of parameters this is. A test that is called many times is explored once.
    parameters = _parameters(os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0])
    for seed in _PLAN["seeds"]:
        if seed["module"] == module and seed["parameters"] == parameters and "done" not in seed:
            seed["done"] = True
            _explore(seed, dict(arguments), names)


def _explore(seed: dict[str, Any], arguments: dict[str, Any], names: dict[str, Any]) -> None:
    waiting, stalls, start = seed["trials"][::-1], 0, times()
    spent, alone = 0.0, set(seed["alone"])
    while waiting and stalls < _MOST_STALLS:
        batch = list(takewhile(lambda trial: trial[0] not in alone, reversed(waiting))) or waiting[-1:]
        left = len(waiting) - len(batch)
        for line in _forked(seed, batch, arguments, names):
            record, trial = loads(line), waiting.pop()
            write(_RECORDS, line + b"\n")
            spent += record["seconds"]
            if trial[0] == 0 and record["ending"] and seed["purpose"] != "confirm":
                return
            if spent > seed["budget_s"] or times()[4] - start[4] > 5 * seed["budget_s"]:
                return
            if record["ending"] == "hang":
                stalls, left = stalls + 1, len(waiting)
                break
        if len(waiting) > left:
            # The fork died, or would not be interrupted.
            stalls += 1
            waiting.pop()


def _forked(
    seed: dict[str, Any], trials: list[Any], arguments: dict[str, Any], names: dict[str, Any]
) -> Iterator[bytes]:
    """A line for each trial that ends."""
    reading, writing = pipe()
    child = fork()
    if not child:
        try:
            own = os.getpid()
            with open(writing, "wb") as out:
                for trial in trials:
                    record = _trial(seed, trial, arguments, names)
                    if os.getpid() != own:
                        break
                    out.write(dumps(record).encode() + b"\n")
                    out.flush()
        finally:
            _exit(0)
    close(writing)
    try:
        rest, count = b"", 0
        while count < len(trials) and select([reading], [], [], 2 + 6 * seed["limit_s"])[0]:
            more = read(reading, 1 << 16)
            if not more:
                return
            *lines, rest = (rest + more).split(b"\n")
            count += len(lines)
            yield from lines
    finally:
        close(reading)
        with suppress(OSError):
            kill(child, SIGKILL)
            waitpid(child, 0)


def _trial(
    seed: dict[str, Any], trial: list[Any], arguments: dict[str, Any], names: dict[str, Any]
) -> dict[str, Any]:
    # While a timer runs, the process's own clock moves only in whole ticks.
    started, source, (number, edits, is_a_repeat) = thread_time(), seed["source"], trial
    record = {"seed": seed["id"], "trial": number}
    inputs = _inputs(seed["inputs"], arguments, names)
    for first, last, text in sorted(edits, reverse=True):
        source = source[:first] + _REPACKS.sub(r"_varied.repacked(\1, ", text) + source[last:]
    own = getattr(arguments.get("self"), "__dict__", {})
    attributes = dict(own)
    fresh = {name: _fresh(value) for name, value in arguments.items()}
    # Tracing is slow, so a repeat goes without.
    traced = seed["purpose"] != "search" and not is_a_repeat
    _OBSERVER.run(lambda: _call(source, fresh, names), seed["limit_s"], traced)
    own.update(attributes)
    events = _OBSERVER.events
    record["digest"] = crc32(dumps([(each["site"], each["text"]) for each in events]).encode())
    record["ending"] = events[-1]["origin"] if events and events[-1]["site"] < 0 else ""
    record["accident"] = any(each.get("origin") == "accident" for each in events)
    record["noes"] = sum(each["says_no"] for each in events)
    record["unread"] = _OBSERVER.left_unread
    if traced:
        record.update(events=events, calls=_OBSERVER.calls, reached=_OBSERVER.last_line)
        record["inputs"] = {
            **inputs,
            **{at: list(dict.fromkeys(some[::-1]))[:8] for at, some in _OBSERVER.arguments.items()},
        }
    record["seconds"] = thread_time() - started
    return record


def _call(source: str, arguments: dict[str, Any], names: dict[str, Any]) -> None:
    flags = __future__.annotations.compiler_flag if names.get("annotations") is __future__.annotations else 0
    made: dict[str, Any] = {}
    exec(compile(source, FILENAME, "exec", flags, dont_inherit=True), names, made)
    result = made.popitem()[1](**arguments)
    if hasattr(result, "cr_await"):
        asyncio = sys.modules.get("asyncio") or __import__("asyncio")
        asyncio.run(result)


def _fresh(value: Any) -> Any:
    with suppress(Exception):
        if type(value) in (list, dict, set):
            return deepcopy(value)
    return value


def _inputs(expressions: list[str], arguments: dict[str, Any], names: dict[str, Any]) -> dict[str, list[str]]:
    """The values that the test takes from outside its own text."""
    found = {}
    for expression in expressions:
        with suppress(Exception):
            text = repr(eval(expression, names, arguments))
            if len(text) <= _LONGEST_INPUT:
                found[expression] = [text]
    return found
