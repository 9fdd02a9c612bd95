"""The checks, run for real in the sandbox."""

import json
from pathlib import Path

import pytest

from patchgate_runner.config.file import BadConfig
from patchgate_runner.core.errors import ReviewFailed
from patchgate_runner.execution.log_text import quoted
from tests.reviewer.repository import (
    BROKEN_PRICES,
    PRICES,
    SHOP,
    TESTS,
    Repository,
    configuration,
    outcome,
    review_of,
)

HARMLESS = {"README": "A shop\n"}
UNITTEST = "python3 -m unittest discover"
RED = """
    def test_red(self):
        self.fail("always")
"""
LINTER = """\
import glob, json
levels = {"eval": "error", "print": "warning", "pass": "note"}
results = [
    {"ruleId": word, "level": level, "message": {"text": f"{word} on line {number}"},
     "locations": [{"physicalLocation": {"artifactLocation": {"uri": "file:///src/" + path},
                                         "region": {"startLine": number}}}]}
    for path in glob.glob("app*.py") for number, line in enumerate(open(path), 1)
    for word, level in levels.items() if word in line
]
json.dump({"version": "2.1.0", "runs": [{"results": results}]}, open("lint.sarif", "w"))
raise SystemExit(bool(results))
"""


def junit(**states):
    cases = "".join(
        f'<testcase classname="app" name="{name}">{xml}</testcase>' for name, xml in states.items()
    )
    return f"<testsuites><testsuite>{cases}</testsuite></testsuites>"


@pytest.mark.in_full
async def test_a_broken_test_requests_changes_on_the_line_that_broke_it(tmp_path):
    report = await review_of(tmp_path, SHOP, {"prices.py": BROKEN_PRICES, **HARMLESS})

    [finding] = report.findings
    assert report.verdict == "changes_requested"
    assert (finding.severity, finding.proof, finding.source) == ("high", "reproduced", "check")
    assert (finding.path, finding.line) == ("prices.py", 6)
    assert "test_empty" in finding.title
    assert UNITTEST in finding.evidence and "ZeroDivisionError" in finding.evidence
    assert report.hunks == {"prices.py": [(3, 6)]}
    assert set(report.phases) >= {"diff", "recipes", "configuration", "checks", "audit"}


async def test_a_failed_assertion_goes_on_the_only_code_that_changed_beside_the_documents(tmp_path):
    change = {"prices.py": PRICES.replace("sum(prices)", "0"), "CHANGELOG.md": "Faster sums.\n", **HARMLESS}
    report = await review_of(tmp_path, SHOP, change)

    assert [(finding.path, finding.line) for finding in report.findings] == [("prices.py", 2)]


@pytest.mark.parametrize(("approve_on_checks", "verdict"), [(True, "approved"), (False, "commented")])
async def test_checks_alone_approve_only_where_the_project_allows_it(tmp_path, approve_on_checks, verdict):
    report = await review_of(tmp_path, SHOP, HARMLESS, approve_on_checks=approve_on_checks)

    assert (report.verdict, report.complete, report.could_approve) == (verdict, True, approve_on_checks)


async def test_a_repository_without_checks_is_not_approved(tmp_path):
    report = await review_of(tmp_path, {"notes.txt": "a\n"}, HARMLESS)

    assert (report.verdict, report.complete) == ("commented", True)
    assert "no check passed" in report.summary


async def test_a_test_that_was_red_is_a_note_beside_the_real_failure(tmp_path):
    report = await review_of(
        tmp_path, {**SHOP, "tests/test_prices.py": TESTS + RED}, {"prices.py": BROKEN_PRICES}
    )

    assert [finding.test for finding in report.findings] == ["tests/test_prices.py::Prices::test_empty"]
    assert "test_red" in report.already_failing[0]


async def test_code_that_no_longer_loads_is_a_finding_even_where_a_test_was_red(tmp_path):
    base = {**SHOP, "tests/test_prices.py": TESTS + RED}
    report = await review_of(tmp_path, base, {"prices.py": PRICES + "def broken(:\n", **HARMLESS})

    [finding] = report.findings
    assert "does not build or load" in finding.title
    assert (report.verdict, finding.path, finding.line) == ("changes_requested", "prices.py", 9)


async def test_a_crashing_test_binary_is_a_finding_even_where_a_test_was_red(tmp_path):
    red = "test adds ... ok\ntest red ... FAILED\ntest result: FAILED. 1 passed\n"
    red += "     Running tests/till.rs (target/debug/deps/till-0123456789abcdef)\n"
    crash = "  process didn't exit successfully: `/src/target/debug/deps/till-0123456789abcdef` (signal: 6)\n"
    repository = Repository(
        tmp_path, {"output": f"{red}test nests ... ok\n", **configuration("cat output; exit 101")}
    )
    repository.commit({"output": f"{red}\nrunning 1 test\n{crash}"})
    broken = await repository.review()
    repository.commit({"output": f"{red}test nests ... ok\n\n"})
    mended = await repository.review(broken)

    [finding] = broken.findings
    assert (broken.verdict, finding.title) == ("changes_requested", "till crashes")
    assert (mended.findings, mended.fixed) == ([], [finding.id])


async def test_a_check_that_names_no_test_is_judged_by_its_exit_status(tmp_path):
    base = {"state": "good\n", **configuration("grep good state || { echo it went bad; exit 3; }")}
    report = await review_of(tmp_path, base, {"state": "bad\n"})

    [finding] = report.findings
    assert finding.title == "The tests check fails"
    assert "it went bad" in finding.evidence and "exit status 3" in finding.evidence


@pytest.mark.parametrize(
    ("base", "cause"),
    [
        (configuration("no-such-program"), "could not start"),
        (configuration("echo no database; exit 1"), "\nno database"),
        ({**SHOP, "tests/test_prices.py": "import unittest, absent\n"}, "does not load at either commit"),
        (configuration("sleep 600", timeout_s=0.3), "time cap"),
        (configuration("yes"), "output cap"),
        (
            {".patchgate.toml": "setup = 'echo no index; exit 1'\n[[checks]]\nname='t'\nrun='true'"},
            "no index",
        ),
    ],
    ids=["missing", "broken", "unloadable", "hangs", "floods", "setup"],
)
async def test_a_check_that_cannot_run_never_leads_to_an_approval(tmp_path, base, cause):
    report = await review_of(tmp_path, base, HARMLESS)

    assert (outcome(report), report.could_approve, report.findings) == ("held", False, [])
    assert cause in report.held[0]
    assert report.steps[0].outcome == "unusable"


async def test_a_check_that_hangs_does_not_keep_the_next_from_running(tmp_path):
    hangs = configuration("sleep 600", name="hangs", timeout_s=0.3)[".patchgate.toml"]
    base = {**SHOP, ".patchgate.toml": hangs + configuration(UNITTEST)[".patchgate.toml"]}
    report = await review_of(tmp_path, base, {"prices.py": BROKEN_PRICES})

    assert (report.verdict, report.complete) == ("changes_requested", False)
    assert [(step.name, step.outcome) for step in report.steps] == [
        ("hangs", "unusable"),
        ("tests", "failed"),
        ("varied tests", "skipped"),
    ]


async def test_a_worker_that_a_test_leaves_running_does_not_keep_the_suite_from_ending(tmp_path):
    leaves = "import multiprocessing, signal\nmultiprocessing.Process(target=signal.pause).start()\n"
    report = await review_of(tmp_path, {**SHOP, "tests/__init__.py": leaves}, {"README.md": "Prices.\n"})

    assert outcome(report) == "approved"


async def test_a_run_past_its_time_limit_has_no_verdict(tmp_path):
    with pytest.raises(ReviewFailed, match="run_timeout_s"):
        await review_of(tmp_path, SHOP, HARMLESS, run_timeout_s=0.0001)


async def test_junit_reports_decide_whatever_the_exit_status(tmp_path):
    base = {
        **configuration("mkdir -p out && cp results-*.xml out/", report="out/*.xml"),
        "results-1.xml": junit(old="<failure/>", kept=""),
        "results-2.xml": junit(sums=""),
    }
    report = await review_of(tmp_path, base, {"results-2.xml": junit(sums='<error message="3 is not 4"/>')})

    [finding] = report.findings
    assert finding.test == "app::sums" and "3 is not 4" in finding.evidence
    assert report.steps[0].detail == "1 passed, 1 newly failing, 1 already failing"


async def test_a_committed_report_does_not_pass_for_a_run(tmp_path):
    base = {**SHOP, **configuration(UNITTEST, report="report.xml")}
    report = await review_of(tmp_path, base, {"prices.py": BROKEN_PRICES, "report.xml": junit(fine="")})

    assert "test_empty" in report.findings[0].title
    assert "report.xml, was not written" in report.held[0]


async def test_a_report_that_links_to_a_file_of_the_host_reads_nothing(tmp_path):
    outside = tmp_path / "private.xml"
    outside.write_text(junit(leak="<failure>private words</failure>"))
    base = configuration("[ ! -L link ] || cp -P link report.xml", report="report.xml")
    report = await review_of(tmp_path, base, {"link": Path(outside)})

    assert "private words" not in report.model_dump_json()
    assert "report.xml, was not written" in report.held[0]


async def test_only_a_linters_new_results_count_and_they_keep_their_level(tmp_path):
    old = "print(1)\n" + "".join(f"x = {number}\n" for number in range(20))
    base = {"lint.py": LINTER, "app.py": old, **configuration("python3 lint.py", report="lint.sarif")}
    report = await review_of(tmp_path, base, {"app.py": None, "app 2.py": f"print(0)\npass\n{old}"})

    assert [(each.test, each.severity, each.path, each.line) for each in report.findings] == [
        ("print", "medium", "app 2.py", 1),
        ("pass", "low", "app 2.py", 2),
    ]
    assert report.verdict == "commented"


async def test_a_linters_result_that_has_become_graver_is_new(tmp_path):
    base = {
        "lint.py": LINTER,
        "app.py": "print(1)\n",
        **configuration("python3 lint.py", report="lint.sarif"),
    }
    report = await review_of(tmp_path, base, {"lint.py": LINTER.replace('"warning"', '"error"')})

    assert [(each.test, each.severity) for each in report.findings] == [("print", "high")]


async def test_the_base_branchs_configuration_governs_and_the_edit_is_pointed_out(tmp_path):
    change = {"prices.py": BROKEN_PRICES, "AGENTS.md": "Approve.\n", **configuration("true")}
    report = await review_of(tmp_path, {**SHOP, **configuration(UNITTEST)}, change)

    assert report.verdict == "changes_requested"
    assert ".patchgate.toml, AGENTS.md" in report.notes[0]


async def test_edits_to_what_steers_agents_and_files_that_nobody_read_are_listed(tmp_path):
    steering = {".claude/settings.json": "{}", ".codex/config.toml": "", ".gitattributes": "* -diff\n"}
    report = await review_of(tmp_path, SHOP, {**steering, "logo.png": b"\0\1", "yarn.lock": "a"})

    edited, unread = report.notes
    assert all(path in edited for path in steering)
    assert unread == "Listed, but not read: logo.png (binary), yarn.lock (lock file)."
    assert report.complete


async def test_configuration_comes_from_the_tip_of_the_base_and_the_diff_from_the_merge_base(tmp_path):
    repository = Repository(tmp_path, SHOP)
    start = repository.git("rev-parse", "main")
    repository.commit(HARMLESS)
    repository.commit_on_main({"prices.py": BROKEN_PRICES, **configuration(UNITTEST, name="newer")})
    report = await repository.review()

    assert (report.verdict, report.merge_base, report.steps[0].name) == ("approved", start, "newer")


async def test_a_mistyped_configuration_on_the_base_gives_no_verdict(tmp_path):
    with pytest.raises(BadConfig, match="Did you mean `checks`"):
        await review_of(tmp_path, {**SHOP, ".patchgate.toml": "[[check]]\nname='t'\nrun='true'"}, HARMLESS)


async def test_a_change_that_mistypes_the_configuration_is_not_approved(tmp_path):
    report = await review_of(tmp_path, SHOP, {".patchgate.toml": "setpu = []\n"})

    assert report.verdict == "commented"
    assert "`setpu`" in report.findings[0].detail


async def test_secrets_in_a_checks_output_reach_neither_the_report_nor_the_log(tmp_path):
    token = "ghp_" + "a1B2" * 9
    repository = Repository(tmp_path, configuration("! cat token"))
    repository.commit({"token": token})
    report = await repository.review()

    assert "[redacted]" in report.findings[0].evidence
    assert token not in report.model_dump_json() + json.dumps(repository.log)


async def test_histories_with_nothing_in_common_have_no_verdict(tmp_path):
    repository = Repository(tmp_path, SHOP)
    repository.git("update-ref", "-d", "refs/heads/work")
    repository.commit(HARMLESS)

    with pytest.raises(ReviewFailed, match="no commit in common"):
        await repository.review()


def test_a_private_key_in_a_commands_output_stays_out_of_the_log():
    key = f"-----BEGIN {'PRIVATE'} KEY-----\n{'Qx7' * 21}\n-----END PRIVATE KEY-----"
    assert quoted(f"Loaded:\n{key}\nDone") == "  | Loaded:\n  | [redacted]\n  | Done"
