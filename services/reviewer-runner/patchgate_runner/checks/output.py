"""Reads results from a check's output. One command may run several tools, so every reader has a look."""

import re
from collections import defaultdict
from itertools import filterfalse

from patchgate_runner.checks import python_output
from patchgate_runner.checks.cases import Cases, Failure, merged, steady_name
from patchgate_runner.sandbox.protocol import CHECKOUT

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\(B")

_GO_TEST = re.compile(r" *(?:--- (FAIL|PASS|SKIP): |=== (?:RUN|CONT|NAME|PAUSE) +)(\S+)")
_GO_PACKAGE = re.compile(r"(ok|FAIL) *\t(\S+)(.*)")
_GO_COMPILER = re.compile(r"^# (\S+).*\n((?:(?!# |FAIL|ok |\? |=== |--- ).+\n)+)", re.MULTILINE)

_CARGO_TARGET = re.compile(r"^ +(?:Running (?:unittests )?|Doc-tests )(\S+).*$", re.MULTILINE)
_CARGO_TEST = re.compile(r"^test (.+) \.\.\. (ok|FAILED|ignored)", re.MULTILINE)
_CARGO_TEXT = re.compile(r"^---- (.+) stdout ----$", re.MULTILINE)
_CARGO_VARIABLE = re.compile(r" \(line \d+\).*| - should panic$")
_CARGO_CRATE = re.compile(r"^error: could not compile `([^`\n]+)`", re.MULTILINE)
_CARGO_CRASH = re.compile(
    r"^  process didn't exit successfully: `[^`\s]*/deps/(\w+)-[0-9a-f]{16}\b.*\(signal: .*", re.MULTILINE
)
_CARGO_ERROR = re.compile(r"^error(?:\[\w+\])?: .+\n(?:.+\n)*", re.MULTILINE)

_TAP_RESULT = re.compile(r"( *)(ok|not ok) \d+ - (.*)")
_TAP_SUBTEST = re.compile(r"( *)# Subtest: (.*)")
_SPEC_FAILURE = re.compile(r"^test at (.+)\n✖ (.+) \([\d.]+ms\)$", re.MULTILINE)
_SPEC_PASSES = re.compile(r"^\u2139 pass (\d+)$", re.MULTILINE)
_SCRIPT = re.compile(r"\S+\.[cm]?[jt]s")


def plain(output: str) -> str:
    return _COLOUR.sub("", output).replace("\r\n", "\n")


def read_output(output: str) -> Cases:
    readers = (python_output.pytest, python_output.unittest, _go, _cargo, _node_tap, _node_spec)
    return merged(reader(output) for reader in readers)


def _go(output: str) -> Cases:
    cases, complaints = Cases(), dict(_GO_COMPILER.findall(output))
    every_complaint = "".join(complaints.values())
    states: dict[str, str] = {}
    texts: defaultdict[str, list[str]] = defaultdict(list)
    current = ""
    for line in output.split("\n"):
        if test := _GO_TEST.match(line):
            current = test[2]
            states[current] = test[1] or states.get(current, "")
        elif ended := _GO_PACKAGE.match(line):
            state, package, rest = ended.groups()
            if rest.endswith("failed]"):
                cases.fail(Failure(package, complaints.get(package, every_complaint), "build"))
            else:
                _go_package(cases, package, state == "ok", states, texts)
            states, texts, current = {}, defaultdict(list), ""
        elif line not in ("FAIL", "PASS"):
            texts[current].append(line)
    return cases


def _go_package(
    cases: Cases, package: str, ok: bool, states: dict[str, str], texts: dict[str, list[str]]
) -> None:
    failed = [test for test, state in states.items() if state == "FAIL"]
    parents = {test[:at] for test in failed for at, letter in enumerate(test) if letter == "/"}
    for test, state in states.items():
        name = steady_name(f"{package}.{test}")
        if state == "PASS":
            cases.succeed(name)
        elif state == "SKIP":
            cases.skipped.add(name)
        elif state == "FAIL" and test not in parents:
            cases.fail(Failure(name, "\n".join(texts[test])))
    if not ok and not failed:
        cases.fail(Failure(package, "\n".join(line for lines in texts.values() for line in lines), "build"))
    # Without -v, only the package is said to have passed.
    cases.uncounted_passes |= ok


def _cargo(output: str) -> Cases:
    cases = Cases()
    errors = "\n".join(_CARGO_ERROR.findall(output))
    for crate in _CARGO_CRATE.findall(output):
        cases.fail(Failure(crate, errors, "build"))
    parts = ["", *_CARGO_TARGET.split(output)]
    for target, body in zip(parts[::2], parts[1::2], strict=True):
        prefix = f"{target}::" if target.startswith("tests/") else ""
        pieces = _CARGO_TEXT.split(body)
        for test, text in zip(pieces[1::2], pieces[2::2], strict=True):
            cases.fail(
                Failure(prefix + _CARGO_VARIABLE.sub("", test), text.partition("\nfailures:\n")[0].strip())
            )
        for test, state in _CARGO_TEST.findall(body):
            name = prefix + _CARGO_VARIABLE.sub("", test)
            if state == "ok":
                cases.succeed(name)
            elif state == "ignored":
                cases.skipped.add(name)
            else:
                cases.fail(Failure(name))
        # The test that brings its binary down gets no result, and nor do those after it.
        for crash in _CARGO_CRASH.finditer(body):
            printed = body[: crash.end()].rpartition("\nrunning ")[2].split("\n")[1:]
            cases.fail(Failure(crash[1], "\n".join(filterfalse(_CARGO_TEST.match, printed)).strip(), "crash"))
    return cases


def _node_tap(output: str) -> Cases:
    cases = Cases()
    suites: dict[int, str] = {}
    comments: list[str] = []
    lines = iter(output.split("\n") if "TAP version" in output else ())
    pending: tuple[str, str] | None = None
    for line in lines:
        if subtest := _TAP_SUBTEST.match(line):
            suites[len(subtest[1])] = subtest[2]
        elif result := _TAP_RESULT.match(line):
            title, _, directive = result[3].partition(" # ")
            outer = [suites[depth] for depth in range(0, len(result[1]), 4) if depth in suites]
            name = steady_name(" > ".join([*outer, title]).replace(f"{CHECKOUT}/", "").replace("\\#", "#"))
            pending = None
            if directive.upper().startswith(("SKIP", "TODO")):
                cases.skipped.add(name)
            elif result[2] == "ok":
                cases.succeed(name)
            else:
                pending = name, "\n".join(comments)
            comments = []
        elif pending and line.strip() == "---":
            name, printed = pending
            text = "\n".join(iter(lambda: next(lines, "...").strip(), "..."))
            if "failureType: 'subtestsFailed'" not in text:
                cases.fail(_node_failure(name, printed if _SCRIPT.fullmatch(name) else text))
        elif line.startswith("# "):
            comments.append(line[2:])
    return cases


def _node_spec(output: str) -> Cases:
    cases = Cases(passes=sum(int(count) for count in _SPEC_PASSES.findall(output)))
    parts = _SPEC_FAILURE.split(output.partition("✖ failing tests:")[2])
    for place, name, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        name = steady_name(name.removeprefix(f"{CHECKOUT}/"))
        cases.fail(_node_failure(name, output if _SCRIPT.fullmatch(name) else f"{text.strip()}\n{place}"))
    return cases


def _node_failure(name: str, text: str) -> Failure:
    """Node reports a file that does not load as a test with the file's name."""
    return Failure(name, text, "build" if _SCRIPT.fullmatch(name) else "test")
