"""Records what unittest and pytest run, and narrows them to the tests that are asked for.

It runs in the repository's own Python, 3.7 or later, and writes what `formats/events.py` reads.
PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from json import dumps, load
from time import CLOCK_MONOTONIC, clock_gettime
from typing import Any, Iterator  # noqa: UP035

_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_CHECKOUT = "/src"
_FULL_TEXTS, _LINGER_S = 300, 5
_PAST_FAILURES = "PATCHGATE_PAST_FAILURES" in os.environ


class _Session:
    def __init__(self) -> None:
        self._file = open(f"{_FOLDER}/records", "ab", buffering=0)  # noqa: SIM115
        self._claim = f"{_FOLDER}/claimed-by-{os.getpid()}"
        os.mkdir(self._claim)
        self._name, self._failures = os.urandom(8).hex(), 0
        self.say(planned=[])

    def say(self, **event: Any) -> None:
        self._file.write(dumps({"runner": "python", "session": self._name, **event}).encode() + b"\n")

    def result(self, test: list[str], state: str, text: str = "", line: int | None = None) -> None:
        self._failures += state == "failed"
        most = 12_000 if self._failures <= _FULL_TEXTS else 900
        if len(text) > most:
            text = f"{text[: most // 3]}\n[...]\n{text[-2 * most // 3 :]}"
        self.say(test=test, state=state, text=text, line=line)

    def end(self) -> None:
        self.say(ended=True)
        self._file.close()
        with suppress(OSError):
            os.rmdir(self._claim)
        if "multiprocessing" in sys.modules:
            _end_soon(sys.modules["multiprocessing"].active_children())


def _end_soon(workers: list[Any]) -> None:
    """Python would wait for ever to exit, for a worker that a test left running."""
    from threading import Timer

    for worker in workers:
        timer = Timer(_LINGER_S, worker.kill)
        timer.daemon = True
        timer.start()


class _Reach:
    """Records which watched lines each test ran, where a run has any."""

    def __init__(self, is_worker: bool = False) -> None:
        self._module = sys.modules.get("_patchgate_marks")
        self._started = 0.0
        if self._module:
            self._marks = self._module.marks(is_worker)
            self._file = open(f"{_FOLDER}/records", "ab", buffering=0)  # noqa: SIM115

    def take(self, test: list[str] | None = None) -> None:
        """What has been marked since the last call is that test's, or else was run outside any."""
        if not self._module:
            return
        slots, at = [], self._marks.find(b"\1", 0)
        while at >= 0:
            slots.append(at)
            self._marks[at] = 0
            at = self._marks.find(b"\1", at)
        # Libraries that freeze time leave this clock alone.
        started, self._started = self._started, clock_gettime(CLOCK_MONOTONIC)
        if test or slots:
            event = {"runner": "marks", "by": test, "ran": slots, "seconds": self._started - started}
            self._file.write(dumps(event).encode() + b"\n")

    def end(self) -> None:
        if self._module:
            self._file.close()
            with suppress(OSError):
                self._module.note_loaded()


def _is_nested() -> bool:
    """A runner that a test starts is part of that test. So is a worker of the runner that is recorded."""
    process = str(os.getpid())
    while process not in ("0", "1"):
        if os.path.exists(f"{_FOLDER}/claimed-by-{process}"):
            return True
        try:
            with open(f"/proc/{process}/stat", "rb") as status:
                process = status.read().rpartition(b")")[2].split()[1].decode()
        except OSError:
            return True
    return False


class _Selection:
    """Files and functions. All of a function's parameters are run, since their names may vary."""

    def __init__(self) -> None:
        with open(f"{_FOLDER}/selection.json", encoding="utf-8") as file:
            chosen = load(file)
        self.is_everything = chosen is None
        self._tests = {tuple(test) for test in chosen or ()}
        self.files = {test[0] for test in self._tests}

    def __contains__(self, test: list[str]) -> bool:
        function = (test[0], test[1], test[2].partition("[")[0].partition(" (")[0])
        return self.is_everything or function in self._tests or (test[0], "", "") in self._tests


def _relative(path: object) -> str:
    return os.path.relpath(os.path.join(_CHECKOUT, str(path)), _CHECKOUT)


def _file_of(module: str) -> str:
    loaded = getattr(sys.modules.get(module), "__file__", None)
    stems = [os.path.abspath(os.path.join(folder, *module.split("."))) for folder in sys.path]
    guesses = (path for stem in stems for path in (f"{stem}.py", stem) if os.path.exists(path))
    return _relative(os.path.abspath(loaded) if loaded else next(guesses, module))


def _identity(test: Any) -> list[str]:
    test = getattr(test, "test_case", test)
    kind = type(test)
    if kind.__module__ == "unittest.loader":
        # It stands for a module that failed to import, or that skipped itself.
        return [_file_of(test._testMethodName), "", ""]
    if kind.__module__ in ("doctest", "unittest.case"):
        return ["", "", test.id()]
    return [_file_of(kind.__module__), kind.__qualname__, getattr(test, "_testMethodName", None) or test.id()]


def _kept(suite: Any, selection: _Selection) -> Iterator[Any]:
    """The suite's tests, from which those that are not selected are taken out."""
    if not hasattr(suite, "__iter__"):
        yield suite
        return
    if hasattr(suite, "_tests") and not selection.is_everything:
        suite._tests = [test for test in suite if hasattr(test, "__iter__") or _identity(test) in selection]
    for inner in suite:
        yield from _kept(inner, selection)


def watch_unittest(runner: Any) -> None:
    run = runner.TextTestRunner.run

    def recorded_run(self: Any, test: Any) -> Any:
        if _is_nested():
            return run(self, test)
        session, reach, make_result = _Session(), _Reach(), self._makeResult
        self.failfast = self.failfast and not _PAST_FAILURES
        planned = {id(each): (type(each), _identity(each)) for each in _kept(test, _Selection())}
        session.say(planned=[identity for _, identity in planned.values()])
        self._makeResult = lambda: _listened_to(make_result(), session, reach, planned)
        result = run(self, test)
        reach.end()
        session.end()
        return result

    runner.TextTestRunner.run = recorded_run


def _listened_to(
    result: Any, session: _Session, reach: _Reach, planned: dict[int, tuple[type, list[str]]]
) -> Any:
    def meant_by(test: Any) -> list[list[str]]:
        if type(test).__name__ != "_ErrorHolder":
            known = planned.get(id(getattr(test, "test_case", test)))
            return [known[1] if known else _identity(test)]
        # "setUpClass (module.Class)" speaks for each test of that class or module.
        scope = test.description.partition(" (")[2][:-1]
        return [
            identity
            for kind, identity in planned.values()
            if scope in (kind.__module__, f"{kind.__module__}.{kind.__qualname__}")
        ]

    def listen(method: str, state: str) -> None:
        original = getattr(result, method)

        def heard(test: Any, *more: Any) -> Any:
            answer, error = original(test, *more), more[-1] if more else ""
            text = result._exc_info_to_string(error, test) if isinstance(error, tuple) else error or ""
            if method == "addSubTest" and error:
                text = f"{more[0]}\n{text}"
            for identity in meant_by(test):
                session.result(identity, "passed" if error is None else state, str(text))
            return answer

        setattr(result, method, heard)

    def before(method: str, action: Any) -> None:
        original = getattr(result, method)
        setattr(result, method, lambda test: (action(test), original(test))[1])

    before("startTest", lambda test: reach.take())
    before("stopTest", lambda test: reach.take(meant_by(test)[0]))
    listen("startTest", "started")
    listen("addSuccess", "passed")
    for method in ("addFailure", "addError", "addSubTest", "addUnexpectedSuccess"):
        listen(method, "failed")
    for method in ("addSkip", "addExpectedFailure"):
        listen(method, "skipped")
    return result


def watch_pytest(config: Any) -> None:
    config.default_plugins = (*config.default_plugins, __name__)


def pytest_configure(config: Any) -> None:
    if hasattr(config, "workerinput") or not _is_nested():
        selection = _Selection()
        config.pluginmanager.register(_Plugin(config, selection))
        files = selection.files
        # The hook has other parameters before pytest 7.
        if (
            hasattr(config, "stash")
            and files
            and all(os.path.isfile(f"{_CHECKOUT}/{path}") for path in files)
        ):
            config.pluginmanager.register(_OnlyFiles(files))
        if _PAST_FAILURES:
            config.option.maxfail, config.option.continue_on_collection_errors = 0, True


class _OnlyFiles:
    """Importing every test module is most of a short run."""

    def __init__(self, files: set[str]) -> None:
        self._files = files

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        is_a_module = collection_path.suffix == ".py" and collection_path.name != "__init__.py"
        return (is_a_module and _relative(collection_path) not in self._files) or None


class _Plugin:
    def __init__(self, config: Any, selection: _Selection) -> None:
        self._root, self._selection = str(config.rootdir), selection
        self._session: _Session | None = None
        self._reach = _Reach(hasattr(config, "workerinput"))
        # Worked out before any test runs, since tests replace parts of `os.path`.
        self._files: dict[str, str] = {}

    def _identity(self, node: str) -> list[str]:
        path, _, inner = node.partition("::")
        function, bracket, parameters = inner.partition("[")
        suite, _, name = function.rpartition("::")
        if path not in self._files:
            self._files[path] = _relative(os.path.join(self._root, path))
        return [self._files[path], suite, name + bracket + parameters]

    def pytest_sessionstart(self, session: Any) -> None:
        if not (hasattr(session.config, "workerinput") or session.config.option.collectonly):
            self._session = _Session()

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if not self._selection.is_everything:
            items[:] = [item for item in items if self._identity(item.nodeid) in self._selection]

    def pytest_collection_finish(self, session: Any) -> None:
        self.pytest_xdist_node_collection_finished([item.nodeid for item in session.items])

    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        if self._session:
            self._session.say(planned=[self._identity(node) for node in ids])

    # As `pytest.hookimpl(optionalhook=True)` would mark it: xdist may not be installed.
    pytest_xdist_node_collection_finished.pytest_impl = {"optionalhook": True}  # type: ignore[attr-defined]

    def pytest_collectreport(self, report: Any) -> None:
        if self._session and not report.passed:
            path = self._identity(report.nodeid)[0]
            self._session.result(["" if path == "." else path, "", ""], report.outcome, _told(report))

    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        test = self._identity(item.nodeid)
        self._reach.take()
        yield
        self._reach.take(test)

    pytest_runtest_protocol.pytest_impl = {"hookwrapper": True}  # type: ignore[attr-defined]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if self._session:
            self._session.result(self._identity(nodeid), "started")

    def pytest_runtest_logreport(self, report: Any) -> None:
        state = {"rerun": "retried"}.get(report.outcome, report.outcome)
        if hasattr(report, "wasxfail") and state != "failed":
            state = "skipped"
        if self._session and (state != "passed" or report.when == "call"):
            line = report.location[1]
            self._session.result(self._identity(report.nodeid), state, _told(report), line and line + 1)

    def pytest_sessionfinish(self) -> None:
        self._reach.end()
        if self._session:
            self._session.end()


def _told(report: Any) -> str:
    if report.passed or hasattr(report, "wasxfail"):
        return ""
    return str(report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext)
