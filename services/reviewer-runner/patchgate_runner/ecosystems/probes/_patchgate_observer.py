"""Runs one varied test, and notes the values that it sees and how it ends.

It runs in the repository's own Python, 3.7 or later.
"""

from __future__ import annotations

import re
import signal
import sys
from contextlib import contextmanager
from opcode import opmap
from operator import length_hint
from typing import Any, Callable, Iterator  # noqa: UP035
from zlib import crc32

FILENAME = "<varied test>"
_CHECKOUT = "/src/"
_ADDRESS = re.compile(r" at 0x[0-9a-f]+| id='\d+'")
_NOTHING = re.compile(r"(?:None|False|\[]|\{}|\(\)|'')$|\w*(?:Error|Failure)\(")
_COLLECTIONS = ("list", "tuple", "set", "frozenset", "range", "deque", "generator", "list_iterator")
_LONGEST, _MOST_SEEN = 1500, 400


class TooSlow(BaseException):
    pass


def _too_slow(*_: Any) -> None:
    raise TooSlow


def _shown(value: object) -> str:
    try:
        text = _ADDRESS.sub("", repr(value))
    except Exception:
        return "<no repr>"
    if len(text) <= _LONGEST:
        return text
    return f"{text[:_LONGEST]}... ({crc32(text.encode('utf-8', 'replace')):x})"


class Observer:
    def __init__(self, sources: list[str], watched: dict[str, list[int]]) -> None:
        self._sources, self._watched = set(sources), {path: set(lines) for path, lines in watched.items()}
        self._paths: dict[str, str | None] = {}
        self.start()

    def start(self) -> None:
        self.events: list[dict[str, Any]] = []
        self.calls: dict[str, dict[str, str]] = {}
        self.last_line: tuple[str, int] | None = None
        self._iterators: list[tuple[Iterator[Any], int]] = []
        # The test's arguments: the latest, and what they were each time that a changed line first ran.
        self._latest: dict[str, str] = {}
        self.arguments: dict[str, list[str]] = {}
        self._lines_run: set[tuple[str, int]] = set()

    def given(self, place: str, value: Any) -> Any:
        if type(value) in (str, bytes, int, float, list, tuple, dict):
            text = _shown(value)
            # A path would be another in the next run.
            if "/tmp/" not in text and _CHECKOUT not in text:
                self._latest[place] = text
        return value

    def repacked(self, container: Any, items: Any) -> Any:
        """Refuses text and mappings, and as an iterator a tuple that may well be a record."""
        is_record = isinstance(items, tuple) and (len(items) < 3 or len(set(map(type, items))) > 1)
        if (
            (container is iter and is_record)
            or type(items) is container
            or type(items).__name__ not in _COLLECTIONS
        ):
            raise TypeError
        other = container(items)
        if container is iter:
            self._iterators.append((other, length_hint(other)))
        return other

    @property
    def left_unread(self) -> bool:
        """Code that never reads an iterator has not shown that it takes one."""
        return bool(self._iterators) and all(length_hint(each) == size for each, size in self._iterators)

    def seen(self, site: int, value: Any) -> Any:
        self._note(site=site, text=_shown(value))
        return value

    @contextmanager
    def raising(self, site: int) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self._raised(site, error)
        else:
            self._note(site=site, text="no exception")

    def run(self, test: Callable[[], object], limit_s: float, traced: bool) -> None:
        self.start()
        for alarm in (signal.SIGPROF, signal.SIGALRM):
            signal.signal(alarm, _too_slow)
        try:
            try:
                # Load on the machine must not look like a hang, so the limit that counts is processor time.
                signal.setitimer(signal.ITIMER_PROF, limit_s, limit_s)
                signal.setitimer(signal.ITIMER_REAL, 5 * limit_s)
                sys.settrace(self._entered if traced else None)
                test()
            finally:
                sys.settrace(None)
                signal.setitimer(signal.ITIMER_PROF, 0)
                signal.setitimer(signal.ITIMER_REAL, 0)
        except BaseException as error:
            del self.events[_MOST_SEEN - 1 :]
            self._raised(-1, error)

    def _note(self, **event: Any) -> None:
        if len(self.events) < _MOST_SEEN:
            says_no = bool(event.get("origin") or _NOTHING.match(event["text"]))
            self.events.append({**event, "after": self.last_line, "says_no": says_no})

    def _raised(self, site: int, error: BaseException) -> None:
        """The origin is the innermost frame that is no library's."""
        origin, place, trace = "test", None, error.__traceback__
        while trace:
            code = trace.tb_frame.f_code
            path = self._path(code.co_filename)
            if path in self._sources:
                by_raise = code.co_code[trace.tb_lasti] == opmap["RAISE_VARARGS"]
                # A project may ship the helpers that its tests assert with.
                by_raise = by_raise or isinstance(error, AssertionError)
                origin, place = "refusal" if by_raise else "accident", (path, trace.tb_lineno)
            elif path is not None:
                origin = "test"
            trace = trace.tb_next
        kind = type(error)
        home = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
        if self._path(home) in self._sources:
            origin = "own error"
        try:
            message = _ADDRESS.sub("", str(error))[:300]
        except Exception:
            message = ""
        origin = "hang" if kind is TooSlow else origin
        self._note(site=site, text=kind.__name__, origin=origin, place=place, message=message)

    def _path(self, filename: str) -> str | None:
        """As the repository has it, also where the project was installed as a copy."""
        if filename not in self._paths:
            _, installed, inner = filename.rpartition("site-packages/")
            path = filename if filename == FILENAME else None
            if installed:
                path = next((each for each in (inner, f"src/{inner}") if each in self._sources), None)
            elif filename.startswith(_CHECKOUT):
                path = filename[len(_CHECKOUT) :]
            elif filename and filename[0] not in "/<":
                path = filename[2:] if filename.startswith("./") else filename
            self._paths[filename] = path
        return self._paths[filename]

    def _entered(self, frame: Any, *_: Any) -> Any:
        code = frame.f_code
        path = self._path(code.co_filename)
        if path in self._sources and frame.f_back and frame.f_back.f_code.co_filename == FILENAME:
            known = self.calls.setdefault(f"{path}:{code.co_firstlineno}", {})
            for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
                kinds = {*known.get(name, "").split(), type(frame.f_locals.get(name)).__name__}
                known[name] = " ".join(sorted(kinds))
        return self._stepped if path in self._watched else None

    def _stepped(self, frame: Any, event: str, _: Any) -> Any:
        path = self._paths[frame.f_code.co_filename] or ""
        if event == "line" and frame.f_lineno in self._watched[path]:
            self.last_line = (path, frame.f_lineno)
            if self.last_line not in self._lines_run:
                self._lines_run.add(self.last_line)
                for place, text in self._latest.items():
                    self.arguments.setdefault(place, []).append(text)
        return self._stepped
