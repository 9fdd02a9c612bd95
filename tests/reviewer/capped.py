"""Inputs at the runner's limits. `python -m tests.reviewer.capped NAME` reads one under a 512 MiB cap."""

import json
import resource
import sys

from patchgate_runner.config import bounded_yaml, file, gates, toml, workflows
from patchgate_runner.ecosystems import detection
from patchgate_runner.ecosystems.snapshot import MAX_BRACKETS, Snapshot
from patchgate_runner.formats import MAX_REPORT_BYTES, Unreadable, junit, sarif, xml_tree

CAP = 512 * 2**20
WORKFLOW = ".github/workflows/ci.yml"
STEP = "on: push\njobs: {test: {steps: [{run: pytest}]}}\n"
RUN = '{"runs": [{"results": [], "more": [%s"😀*"]}]}'


def numbered(unit, times):
    return "".join(unit % n for n in range(times))


def tables(size):
    """The costliest TOML of this size: as many tables as can be, by the longest keys that are allowed."""
    unit = "[t%04x" + ".a" * toml.MAX_DOTS + "]\n"
    return numbered(unit, size // len(unit % 0)).ljust(size)


def filled(template, unit=b"x", size=MAX_REPORT_BYTES):
    """With 😀 beside it, the filling takes four bytes a character once it is decoded."""
    template = template.encode()
    return template.replace(b"*", unit * ((size - len(template) + 1) // len(unit))).ljust(size)


def config(text):
    try:
        file.parse(text.encode())
    except file.BadConfig as error:
        return "is not a known key" in str(error)
    return True


def manifest(text):
    return Snapshot({}, {"pyproject.toml": text}).table("pyproject.toml", toml.loads)


def package(text):
    return Snapshot({}, {"package.json": text}).table("package.json", json.loads)


def detected(text):
    names = ("pyproject.toml", "tox.toml", "hatch.toml", "Cargo.toml")
    commit = Snapshot(dict.fromkeys((*names, "tests/test_a.py", "src/lib.rs")), dict.fromkeys(names, text))
    return detection.detect(commit, commit)


def workflow(text):
    return [*workflows.jobs_in({WORKFLOW: text}), *gates.steps_in({WORKFLOW: text})]


def aliases(depth):
    lists = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(depth))
    return f"a0: &a0 x\n{lists}on: push\njobs: {{test: {{if: *a{depth}, steps: [{{run: pytest}}]}}}}"


def suite(elements=0, attributes=0):
    tests, names = numbered('<testcase name="%x"/>', elements), numbered('a%x="" ', attributes)
    return junit.read(filled(f"<testsuite {names}>{tests}😀*</testsuite>"))


def namespaced(length):
    return junit.read(f'<testsuite xmlns:n="{"u" * length}"/>'.encode())


def shared_text(results):
    driver = {"globalMessageStrings": {"m": {"text": "😀" * 1993 + "{0}"}}}
    result = {"message": {"id": "m", "arguments": ["abc"]}}
    return sarif.read(
        json.dumps({"runs": [{"tool": {"driver": driver}, "results": [result] * results}]}).encode()
    )


# Each is true if its input was read.
READ = {
    "config": lambda: config(tables(file.MAX_BYTES)),
    "manifest": lambda: manifest(tables(toml.MAX_CHARACTERS)),
    "projects beside a long key": lambda: detected("a" + ".a" * 20_000 + " = 1"),
    "json": lambda: package(
        filled('{"😀": [%s*0]}' % ('{"":0},' * (MAX_BRACKETS - 2)), b'"ab",', 8 * 2**20).decode()
    ),
    "yaml size": lambda: workflow((STEP + "#").ljust(bounded_yaml.MAX_CHARACTERS, "x")),
    "yaml values": lambda: workflow(STEP + f"a: [{'{},' * (bounded_yaml.MAX_VALUES - 20)}]"),
    "yaml aliases": lambda: workflow(aliases(4)),
    "junit": lambda: suite(xml_tree.MAX_ELEMENTS - 1, xml_tree.MAX_ATTRIBUTES - xml_tree.MAX_ELEMENTS + 1),
    "junit colours": lambda: junit.read(filled("<testsuite>😀*</testsuite>", b"abcde\x01")),
    "junit bad bytes": lambda: junit.read(filled("<testsuite>😀*</testsuite>", b"\xff")),
    "junit namespace": lambda: namespaced(xml_tree.MAX_NAMESPACE),
    "sarif": lambda: sarif.read(filled(RUN % ('{"":{"":{"":{}}}},' * (sarif.MAX_JSON_MARKS // 8 - 2)))),
    "sarif texts": lambda: shared_text(sarif.MAX_RESULT_CHARACTERS // 2000),
}
REFUSED = {
    "config past": lambda: config(tables(file.MAX_BYTES + 1)),
    "manifest past": lambda: manifest(tables(toml.MAX_CHARACTERS + 1)),
    "key past": lambda: manifest("a" + ".a" * (toml.MAX_DOTS + 1) + " = 1"),
    "json past": lambda: package('{"a": [%s0]}' % ("{}," * (MAX_BRACKETS - 1))),
    "yaml size past": lambda: workflow(STEP.ljust(bounded_yaml.MAX_CHARACTERS + 1)),
    "yaml values past": lambda: workflow(
        STEP + f"a: &a [{'x,' * 99}]\nb: [{'*a,' * (bounded_yaml.MAX_VALUES // 100)}]"
    ),
    "yaml aliases past": lambda: workflow(aliases(12)),
    "yaml alias of itself": lambda: workflow(STEP + "a: &a [*a, *a]\nb: *a"),
    "junit size past": lambda: junit.read(b"<testsuite/>".ljust(MAX_REPORT_BYTES + 1)),
    "junit elements past": lambda: junit.read(
        b"<testsuite>%b</testsuite>" % (b"<a/>" * xml_tree.MAX_ELEMENTS)
    ),
    "junit attributes past": lambda: junit.read(
        f"<testsuite {numbered('a%x = %%s ', xml_tree.MAX_ATTRIBUTES + 1)}/>".replace("%s", "''").encode()
    ),
    "junit namespace past": lambda: namespaced(xml_tree.MAX_NAMESPACE + 1),
    "sarif size past": lambda: sarif.read(filled(RUN % "", size=MAX_REPORT_BYTES + 1)),
    "sarif marks past": lambda: sarif.read((RUN % ("0," * sarif.MAX_JSON_MARKS)).encode()),
    "sarif texts past": lambda: shared_text(sarif.MAX_RESULT_CHARACTERS // 2000 + 1),
}

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    for name in sys.argv[1:]:
        try:
            print(name, "is read" if (READ | REFUSED)[name]() else "is refused")
        except Unreadable as error:
            print(name, "is refused" if "too large" in str(error) else error)
