"""Reads JUnit XML, which has no specification beyond what its producers write."""

import re
from collections import Counter
from dataclasses import replace
from xml.etree.ElementTree import Element, ParseError

from patchgate_runner.core.change import CHECKOUT
from patchgate_runner.core.results import Case, CaseId, Recorded, Results
from patchgate_runner.formats import Unreadable, xml_tree

_MAX_DEPTH = 50
_MAX_NAME = 500
_MAX_PRINTED = 8000
_UNNAMED = "(unnamed)"

_SUITES = ("testsuites", "testsuite")
_FAILURES = ("failure", "error", "rerunFailure", "rerunError")
_FLAKES = ("flakyFailure", "flakyError")
_PASSED = {"", "run", "completed", "pass", "passed", "success", "ok"}
_FAILED = {"fail", "failed", "failure", "error", "panicked", "timedout", "interrupted", "aborted"}
# These write one element for each test however often they try it, and allow two tests one name.
_NEVER_REPEAT = {"jest tests", "vitest tests", "Mocha Tests", "bun test"}
# The classname of every test in Node's own report.
_NODE = "test"
_CONSTANT_NAMES = {"", "pytest", "Root Suite", "undefined", "(empty)", _NODE}

_TIMESTAMP = re.compile(r"-\d{14}$| ?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.:+Z-]*")
_SCRIPT = re.compile(r"\S+\.[cm]?[jt]sx?")
_PYTEST_MODULE = re.compile(r"((?:[\w-]+\.)*(?:test_\w*|\w+_test))(?:\.([\w.]+))?")


def read(content: bytes) -> Results:
    root = _parse(content)
    results = Results(sessions=1)
    _read_suite(root, (), root, results)
    return results


def _parse(content: bytes) -> Element:
    try:
        root = xml_tree.parse(content)
    except (ValueError, LookupError, ParseError) as error:
        raise Unreadable(f"is not valid JUnit XML ({error})") from None
    if root.tag not in _SUITES:
        raise Unreadable(f"is not valid JUnit XML (it starts with <{root.tag[:50]}>)")
    return root


def _read_suite(suite: Element, path: tuple[str, ...], root: Element, results: Results) -> Counter[str]:
    """Adds the suite's tests, and returns how many elements of each kind it holds."""
    if len(path) > _MAX_DEPTH:
        raise Unreadable("has suites that are nested too deeply")
    path = (*path, _steady(_TIMESTAMP.sub("", suite.get("name", ""))) if suite.tag == "testsuite" else "")
    held: Counter[str] = Counter()
    namesakes: dict[tuple[str, ...], list[Element]] = {}
    for child in suite:
        if child.tag in _SUITES:
            held += _read_suite(child, path, root, results)
        elif child.tag == "testcase":
            held.update(["testcase", _state(child), *(part.tag for part in child if part.tag != "skipped")])
            key = tuple(child.get(part, "") for part in ("file", "classname", "name"))
            namesakes.setdefault(key, []).append(child)
    for elements in namesakes.values():
        _add(elements, path, root, results)
    results.cut_short = results.cut_short or _shortfall(suite, root, held)
    return held


def _add(elements: list[Element], path: tuple[str, ...], root: Element, results: Results) -> None:
    """Adds a suite's elements of one name, which are either attempts at one test or different tests."""
    first = elements[0]
    name, classname = first.get("name", "").strip(), first.get("classname", "").strip()
    by_pytest = path[-1] == "pytest"
    cases = [_case(element, by_pytest) for element in elements]
    if not name and not classname:
        # pytest leaves an empty element for the test that it was interrupted in.
        cases = [case for case in cases if case.state != "passed"]
    elif by_pytest and (classname, name) == ("pytest", "internal"):
        results.cut_short = "stopped at an internal error of pytest"
    elif by_pytest:
        cases = [_last_attempt(cases)]
    elif _may_be_repeated(first, root):
        *earlier, last = cases
        if last.state == "passed" and all(case.state == "failed" for case in earlier):
            cases = [_last_attempt(cases)]
    for case in cases:
        results.add(_identity(first, path, case), case)


def _may_be_repeated(element: Element, root: Element) -> bool:
    """False where a second element of this name is sure to be another test."""
    name, classname = element.get("name"), element.get("classname")
    # Only Node repeats a failure as an attribute, and Jest uses the name as the classname.
    by_node = classname == _NODE and "failure" in element.attrib
    return bool(name) and name != classname and not by_node and root.get("name") not in _NEVER_REPEAT


def _last_attempt(attempts: list[Case]) -> Case:
    """pytest writes a retried attempt as if it had passed, and an error in teardown as a second element."""
    failed = [attempt for attempt in attempts if attempt.state == "failed"]
    last = attempts[-1]
    if last.state == "passed":
        return replace(last, retried=last.retried or len(attempts) > 1)
    return replace(failed[0], text="\n".join(attempt.text for attempt in failed)) if failed else last


def _state(element: Element) -> Recorded:
    statuses = {element.get(attribute, "").lower() for attribute in ("status", "result")}
    skipped = element.find("skipped")
    if "todo" in statuses or (skipped is not None and skipped.get("type") == "todo"):
        return "skipped"
    if statuses & _FAILED or any(part.tag in _FAILURES for part in element):
        return "failed"
    marked = skipped is not None or any(part.tag in ("disabled", "todo") for part in element)
    flagged = any(element.get(flag) in ("true", "1") for flag in ("disabled", "ignored", "skipped"))
    return "skipped" if marked or flagged or statuses - _PASSED else "passed"


def _case(element: Element, by_pytest: bool) -> Case:
    state = _state(element)
    parts = [part for part in element if part.tag in (("skipped",) if state == "skipped" else _FAILURES[:2])]
    file, line = _steady(element.get("file", "")), _number(element, "line")
    # pytest counts lines from 0.
    place = (file, (line + by_pytest if "line" in element.attrib else 0) or None) if file else None
    retried = state == "passed" and any(part.tag in _FLAKES for part in element)
    text = "\n".join(map(_text, parts))
    if state == "failed" and not any(part.text for part in parts):
        # CTest has only what the test printed.
        text = f"{element.findtext('system-out', '').strip()[-_MAX_PRINTED:]}\n{text}".strip()
    return Case(state, text, place, max(1, len(parts)), retried)


def _text(part: Element) -> str:
    message, body = part.get("message", "").strip(), (part.text or "").strip()
    return body if message[:200] in body else f"{message}\n{body}".strip()


def _identity(element: Element, path: tuple[str, ...], case: Case) -> CaseId:
    name, classname, file = (_steady(element.get(part, "")) for part in ("name", "classname", "file"))
    failed = case.state == "failed"
    if failed and case.text.startswith("collection failure"):
        module = ".".join(filter(None, (classname, name)))
        return CaseId(file=_pytest_place(module)[0] or file or module.replace(".", "/"))
    if failed and classname == "Test suite failed to run":
        return CaseId(file=name)
    if path[-1] == "pytest" and (found := _pytest_place(classname))[0]:
        file, classname = found
    elif not file and _SCRIPT.fullmatch(classname):
        file = classname
    elif not file and classname == _NODE and element.get("name", "").startswith(f"{CHECKOUT}/"):
        file = name
    if failed and name == file != "":
        return CaseId(file=file)
    # PHPUnit spells one class as A\B and as A.B.
    groups = {re.sub(r"[\\/]", ".", part): part for part in (*path, classname) if part not in _CONSTANT_NAMES}
    suite = " > ".join(part for part in groups.values() if part != file and not part == classname == name)
    return CaseId(file=file, suite=suite[-_MAX_NAME:], name=name or _UNNAMED)


def _pytest_place(dotted: str) -> tuple[str, str]:
    """The file and the class in one of pytest's dotted names, if the file has a conventional name."""
    found = _PYTEST_MODULE.fullmatch(dotted)
    return (found[1].replace(".", "/") + ".py", found[2] or "") if found else ("", dotted)


def _steady(name: str) -> str:
    """Without the checkout's path, or the memory addresses that would differ in each run."""
    relative = re.sub(rf"(?<![\w./-])(?:file://)?{CHECKOUT}/", "", name.strip()[:_MAX_NAME])
    return re.sub(r"\b0x[0-9a-f]{8,}\b", "0x…", relative.removeprefix("./"))


def _shortfall(suite: Element, root: Element, held: Counter[str]) -> str | None:
    """Says what the suite itself declares that its tests do not account for."""
    name = _steady(suite.get("name", ""))
    where = f"the suite {name}" if name else "its report"
    if errors := [part for part in suite if part.tag in _FAILURES]:
        return f"reported an error in {where}: {_text(errors[0])[:_MAX_NAME]}"
    failures = held["failed"] + sum(held[tag] for tag in (*_FAILURES, *_FLAKES))
    if not failures and (_number(suite, "failures") or _number(suite, "errors")):
        return f"counted a failure in {where} and named no failing test"
    # Surefire counts each attempt, and Mocha counts skipped tests that it does not list.
    attempts = held["testcase"] + sum(held[tag] for tag in (*_FAILURES[2:], *_FLAKES))
    unlisted = max(_number(suite, "skipped"), _number(root, "skipped")) - held["skipped"]
    declared = _number(suite, "tests")
    if declared > attempts + max(0, unlisted) and not any(map(_counts_more_than_tests, (suite, *suite))):
        return f"counted {declared} tests in {where} and listed {held['testcase']}"
    return None


def _counts_more_than_tests(suite: Element) -> bool:
    """True for pytest, which counts subtests, and for Catch2 and doctest, which count assertions."""
    return (
        suite.get("name") == "pytest" or suite.get("hostname") == "tbd" or "doctest_version" in suite.attrib
    )


def _number(element: Element, attribute: str) -> int:
    value = element.get(attribute, "")
    return int(value) if value.isdecimal() and len(value) < 10 else 0
