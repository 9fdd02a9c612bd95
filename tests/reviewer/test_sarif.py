"""SARIF 2.1.0, as the standard defines it."""

import json
import subprocess
import sys

import pytest

from patchgate_runner.formats import Unreadable, sarif

STRICT = {"id": "S1", "guid": "g-1", "defaultConfiguration": {"level": "error"}}
WORDED = {"id": "W1", "messageStrings": {"unused": {"text": "{0} is unused in {{{1}}}"}}}
TOOL = {
    "driver": {"name": "lint", "rules": [WORDED, STRICT], "globalMessageStrings": {"all": {"text": "Bad."}}},
    "extensions": [{"name": "pack", "rules": [{"id": "P1", "defaultConfiguration": {"level": "note"}}]}],
}


def read(*results, **run):
    listed = [{"message": {"text": "Wrong."}} | result for result in results]
    return sarif.read(json.dumps({"runs": [{"tool": TOOL, "results": listed} | run]}).encode())


def test_what_ruff_writes(tmp_path):
    (tmp_path / "a b.py").write_text("\nimport os\n")
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F401", "--output-format=sarif"]
    written = subprocess.run(command, cwd=tmp_path, capture_output=True).stdout

    results = sarif.read(written.replace(bytes(tmp_path), b"/src"))

    assert [(each.severity, each.place) for each in results.lint] == [("high", ("a b.py", 2))]
    assert (results.cut_short, results.sessions, results.cases) == (None, 0, {})


@pytest.mark.parametrize(
    ("result", "rule", "severity"),
    [
        ({}, "lint", "medium"),
        ({"ruleId": "S1", "level": "note"}, "S1", "low"),
        ({"ruleId": "S1"}, "S1", "high"),
        ({"ruleId": "S1/sub"}, "S1/sub", "high"),
        ({"ruleIndex": 1}, "S1", "high"),
        ({"ruleId": "other", "ruleIndex": -1}, "other", "medium"),
        ({"rule": {"guid": "g-1"}}, "S1", "high"),
        ({"rule": {"index": 0, "toolComponent": {"index": 0}}}, "P1", "low"),
        ({"rule": {"id": "P1", "toolComponent": {"name": "pack"}}}, "P1", "low"),
    ],
)
def test_where_a_level_comes_from(result, rule, severity):
    assert [(each.rule, each.severity) for each in read(result).lint] == [(rule, severity)]


def test_an_invocation_overrides_the_rule_but_not_the_result():
    raised = {
        "ruleConfigurationOverrides": [{"descriptor": {"index": 0}, "configuration": {"level": "error"}}]
    }
    alone = read({"ruleId": "W1"}, {"ruleId": "W1", "level": "note"}, invocations=[raised])
    each = [{"ruleId": "W1", "provenance": {"invocationIndex": index}} for index in (0, 1)]

    assert [result.severity for result in alone.lint] == ["high", "low"]
    assert [result.severity for result in read(*each, invocations=[{}, raised]).lint] == ["medium", "high"]


@pytest.mark.parametrize(
    ("result", "count"),
    [
        ({"suppressions": []}, 1),
        ({"suppressions": [{"kind": "inSource"}]}, 0),
        ({"suppressions": [{"status": "accepted"}]}, 0),
        ({"suppressions": [{"status": "rejected"}]}, 1),
        ({"suppressions": [{"status": "underReview"}]}, 1),
        ({"baselineState": "absent"}, 0),
        ({"baselineState": "unchanged"}, 1),
        ({"kind": "pass"}, 0),
        ({"kind": "fail"}, 1),
    ],
)
def test_which_results_count(result, count):
    assert len(read(result).lint) == count


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"id": "unused", "arguments": ["x", "f"]}, "x is unused in {f}"),
        ({"id": "all"}, "Bad."),
        ({"id": "unknown"}, "W1"),
        ({"text": "{0} and {1}", "arguments": ["x"]}, "x and {1}"),
        ({"text": "Use {{ a }}"}, "Use {{ a }}"),
    ],
)
def test_messages(message, text):
    assert read({"ruleId": "W1", "message": message}).lint[0].text == text


@pytest.mark.parametrize(
    ("location", "path"),
    [
        ({"uri": "./a%20b.js"}, "a b.js"),
        ({"uri": "file:///src/a.js"}, "a.js"),
        ({"uri": "file:/src/a.js"}, "a.js"),
        ({"uri": "a.js", "uriBaseId": "%SRCROOT%"}, "a.js"),
        ({"uri": "a.js", "uriBaseId": "WEB"}, "web/a.js"),
        ({"uri": "a.js", "uriBaseId": "CIRCLE"}, "a.js"),
        ({"index": 0}, "web/listed.js"),
    ],
)
def test_places(location, path):
    bases = {
        "ROOT": {"uri": "file:///src/"},
        "WEB": {"uri": "web/", "uriBaseId": "ROOT"},
        "CIRCLE": {"uriBaseId": "CIRCLE"},
    }
    result = {"locations": [{"physicalLocation": {"artifactLocation": location, "region": {"startLine": 3}}}]}
    artifacts = [{"location": {"uri": "listed.js", "uriBaseId": "WEB"}}]
    assert read(result, originalUriBaseIds=bases, artifacts=artifacts).lint[0].place == (path, 3)


def noted(level):
    note = {"level": level, "message": {"text": "No parser."}}
    return {"invocations": [{"executionSuccessful": True, "toolConfigurationNotifications": [note]}]}


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        ({}, None),
        (noted("warning"), None),
        (noted("error"), "reported that its tool failed: No parser."),
        ({"invocations": [{"executionSuccessful": False}]}, "reported that its tool failed"),
        ({"results": None}, "reported a run with no list of results"),
    ],
)
def test_a_tool_that_failed_is_not_clean(run, cause):
    results = read(**run)
    assert (results.lint, results.cut_short) == ([], cause)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("runs", ["[]", "null"])
def test_a_log_with_no_run_is_not_clean(runs, encoding):
    results = sarif.read(f'{{"runs": {runs}}}'.encode(encoding))
    assert (results.lint, results.cut_short) == ([], "reported no run of its tool")


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"[]",
        b"{}",
        b'{"runs": [1]}',
        b'{"runs": [{"results": [{}]}]}',
        pytest.param(b"[" * 10**5, id="deep"),
    ],
)
def test_what_is_not_a_report_is_refused(content):
    with pytest.raises(Unreadable, match="is not valid SARIF"):
        sarif.read(content)
