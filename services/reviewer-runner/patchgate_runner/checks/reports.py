"""Reads the report that a check wrote: JUnit XML or SARIF."""

import json
import re
from collections import Counter
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from patchgate_contracts.report import Severity
from patchgate_runner.checks.cases import Cases, Failure, Place, steady_name
from patchgate_runner.sandbox.protocol import CHECKOUT

_LEVELS: dict[str, Severity] = {"error": "high", "warning": "medium", "note": "low", "none": "low"}


class Unreadable(Exception):
    pass


def read_report(content: bytes) -> Cases:
    sarif = content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    try:
        return _sarif(json.loads(content)) if sarif else _junit(fromstring(content.lstrip()))
    except (ValueError, ParseError, RecursionError, LookupError, TypeError, AttributeError) as error:
        raise Unreadable(f"is not valid {'SARIF' if sarif else 'JUnit XML'} ({error})") from None


def _junit(root: Element) -> Cases:
    if root.tag not in ("testsuites", "testsuite"):
        raise ValueError(f"it starts with <{root.tag}>")
    cases = Cases()
    for suite in root.iter():
        for case in suite.findall("testcase"):
            _junit_case(case, suite.get("name", ""), cases)
    return cases


def _junit_case(case: Element, suite: str, cases: Cases) -> None:
    own, group = case.get("name", ""), case.get("classname", suite)
    name = steady_name(own if not group or own.startswith(group) else f"{group}.{own}")
    problems = [*case.findall("failure"), *case.findall("error")]
    if problems:
        text = "\n".join((problem.text or "").strip() or problem.get("message", "") for problem in problems)
        path, line = case.get("file"), case.get("line", "")
        place = (path, int(line) if line.isdecimal() else None) if path else None
        unloaded = problems[0].get("message") == "collection failure"
        cases.fail(Failure(name, text, "build" if unloaded else "test", place))
    elif case.find("skipped") is not None:
        cases.skipped.add(name)
    else:
        cases.succeed(name)


def _sarif(log: dict[str, Any]) -> Cases:
    cases, seen = Cases(), Counter[str]()
    for run in log["runs"]:
        rules = run.get("tool", {}).get("driver", {}).get("rules") or []
        defaults = {rule.get("id"): rule.get("defaultConfiguration", {}).get("level") for rule in rules}
        for result in run.get("results") or []:
            if result.get("kind", "fail") != "fail" or result.get("suppressions"):
                continue
            rule = str(result.get("ruleId") or result.get("rule", {}).get("id") or "lint")
            text = str(result["message"].get("text", rule))
            place = _sarif_place(result)
            # Lines move, so a result is known by its file, rule and words. Like ones are numbered.
            name = "\n".join((place[0] if place else "", rule, re.sub(r"\d+", "0", text)))
            seen[name] += 1
            severity = _LEVELS[result.get("level") or defaults.get(rule) or "warning"]
            cases.fail(Failure(f"{name}\n{seen[name]}", text, "lint", place, severity, rule))
    return cases


def _sarif_place(result: dict[str, Any]) -> Place | None:
    location = (result.get("locations") or [{}])[0].get("physicalLocation", {})
    if not (uri := location.get("artifactLocation", {}).get("uri")):
        return None
    line = location.get("region", {}).get("startLine")
    path = unquote(uri).removeprefix("file://").removeprefix(f"{CHECKOUT}/").removeprefix("./")
    return path, int(line) if line else None
