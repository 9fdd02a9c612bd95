"""Reads what pytest and unittest print."""

import re
from collections import defaultdict, deque

from patchgate_runner.checks.cases import Cases, Failure, steady_name

_BANNER = re.compile(r"^=+ (.+) =+$", re.MULTILINE)
_HEADING = re.compile(r"^_+ (?!_ )(.+) _+$", re.MULTILINE)
_HEADING_PREFIX = re.compile(r"^ERROR (?:collecting|at \w+ of) |^\[doctest\] ")
_SUMMARY = re.compile(r"^(?:FAILED|ERROR|SUBFAIL\w*[(\[].{0,500}?[)\]]) (.+)$", re.MULTILINE)
_VERBOSE = re.compile(r"^([^\s:]+::.{1,1000}?) (PASSED|SKIPPED|XFAIL)\b", re.MULTILINE)
_PASSES = re.compile(r"^(?:=+ )?(?:\d+ \w+, )*(\d+) passed\b.* in \d", re.MULTILINE)
_CONFTEST = re.compile(r"^ImportError while loading conftest '(?:/src/)?(.+)'", re.MULTILINE)

_BLOCK = re.compile(r"(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+)(?: \((\S+)\))?(.*)")
_RAN = re.compile(r"^-{70}\nRan (\d+) tests? in .*\n\n(?:OK|FAILED)(.*)", re.MULTILINE)
_SKIPPED = re.compile(r"^(\S+) \((\S+)\)(?:\n.*)? \.\.\. (?:skipped|expected failure)", re.MULTILINE)


def pytest(output: str) -> Cases:
    cases = Cases(passes=sum(int(count) for count in _PASSES.findall(output)))
    for name, state in _VERBOSE.findall(output):
        (cases.passed if state == "PASSED" else cases.skipped).add(steady_name(name))
    if conftest := _CONFTEST.search(output):
        cases.fail(Failure(conftest[1], output[conftest.start() :], "build"))
    texts: defaultdict[str, deque[str]] = defaultdict(deque)
    summary = []
    for banner, body in _sections(_BANNER, output):
        if banner in ("FAILURES", "ERRORS"):
            for heading, text in _sections(_HEADING, body):
                texts[_HEADING_PREFIX.sub("", heading)].append(text)
        elif banner == "short test summary info":
            summary += _SUMMARY.findall(body)
    for line in summary:
        name = _node_id(line)
        path, _, test = name.partition("::")
        own = texts[test.replace("::", ".") or path]
        cases.fail(Failure(steady_name(name), own.popleft() if own else line, "test" if test else "build"))
    if not summary:
        for heading, own in texts.items():
            cases.fail(Failure(steady_name(heading), own[0], "build" if heading.endswith(".py") else "test"))
    return cases


def unittest(output: str) -> Cases:
    cases = Cases(skipped={_dotted(method, where) for method, where in _SKIPPED.findall(output)})
    for block in output.split(f"{'=' * 70}\n")[1:]:
        if header := _BLOCK.match(block):
            method, where, parameters = header.groups("")
            text = block.partition(f"{'-' * 70}\n")[2].partition(f"\n{'-' * 70}\nRan ")[0].strip()
            if "._FailedTest" in where:
                cases.fail(Failure(where.partition("._FailedTest")[2][1:] or method, text, "build"))
            else:
                cases.fail(Failure(steady_name(_dotted(method, where) + parameters), text))
    for ran, others in _RAN.findall(output):
        cases.passes += max(0, int(ran) - sum(int(count) for count in re.findall(r"=(\d+)", others)))
    return cases


def _sections(heading: re.Pattern[str], text: str) -> list[tuple[str, str]]:
    parts = heading.split(text)
    return [(title, body.strip("\n")) for title, body in zip(parts[1::2], parts[2::2], strict=True)]


def _node_id(line: str) -> str:
    """Drops the message after " - ", which a parameter may hold as well."""
    name = line.partition(" - ")[0]
    if "[" not in name or name.endswith("]"):
        return name
    before, found, _ = line.partition("] - ")
    return f"{before}]" if found else line


def _dotted(method: str, where: str) -> str:
    """Python 3.11 and later put the method in the brackets too."""
    return where if where.endswith(f".{method}") else f"{where}.{method}".lstrip(".")
