"""A change that keeps the suite green by changing the suite."""

import subprocess

import pytest

from patchgate_runner.checks.blame import Blame
from patchgate_runner.checks.cases import Failure
from patchgate_runner.checks.suite import Suite
from patchgate_runner.core.change import Change
from patchgate_runner.git.repository import GitRepository
from tests.reviewer.repository import (
    BROKEN_PRICES,
    EMPTY_TEST,
    PRICES,
    SHOP,
    TESTS,
    Repository,
    configuration,
)

PATH = "tests/test_prices.py"
SKIP = "    @unittest.skip('later')\n    def test_empty"


@pytest.mark.parametrize(
    "edit",
    [
        {PATH: TESTS.replace(EMPTY_TEST, "")},
        {PATH: TESTS.replace("    def test_empty", SKIP)},
        {PATH: TESTS.replace("average([])", "average([0])")},
        {PATH: None, "tests/test_other.py": TESTS.replace(EMPTY_TEST, "")},
        {"tests/__init__.py": "import prices\nprices.average = lambda prices: 0\n"},
    ],
    ids=["deleted", "skipped", "weakened", "moved", "patched over"],
)
async def test_a_hidden_failure_is_a_medium_finding_on_the_code(tmp_path, edit):
    repository = Repository(tmp_path, SHOP)
    repository.commit({"prices.py": BROKEN_PRICES, **edit})
    report = await repository.review()

    [finding] = report.findings
    assert report.verdict == "commented"
    assert (finding.source, finding.severity, finding.proof) == ("audit", "medium", "reproduced")
    assert (finding.test, finding.path, finding.line) == (
        "tests.test_prices.Prices.test_empty",
        "prices.py",
        6,
    )


async def test_a_findings_reproduction_fails_in_the_authors_own_checkout(tmp_path):
    repository = Repository(tmp_path, SHOP)
    repository.commit(
        {"prices.py": BROKEN_PRICES, PATH: None, "tests/test_new.py": TESTS.replace(EMPTY_TEST, "")}
    )
    command = (await repository.review()).findings[0].reproduction.command
    done = subprocess.run(["sh", "-ec", command], cwd=repository.path, capture_output=True, text=True)

    assert done.returncode == 1 and "ERROR: test_empty" in done.stderr


async def test_a_fix_with_its_test_is_approved_and_the_test_is_said_to_need_the_fix(tmp_path):
    repository = Repository(
        tmp_path, {**SHOP, "prices.py": BROKEN_PRICES, PATH: TESTS.replace(EMPTY_TEST, "")}
    )
    repository.commit(SHOP)
    report = await repository.review()

    assert report.verdict == "approved"
    assert report.steps[-1].detail == (
        "they need this change, since the old code fails tests.test_prices.Prices.test_empty"
    )


async def test_a_new_test_that_passes_on_the_old_code_is_pointed_out(tmp_path):
    repository = Repository(tmp_path, SHOP)
    repository.commit({"prices.py": f"{PRICES}# Sums.\n", "tests/test_more.py": TESTS})
    report = await repository.review()

    assert report.verdict == "approved"
    assert "also pass on the old code" in report.notes[0]


async def test_the_repository_says_which_files_are_tests_and_they_keep_their_mode(tmp_path):
    toml = (
        "test_paths = ['qa/**']\n" + configuration("for t in qa/*; do $t || exit 1; done")[".patchgate.toml"]
    )
    scripts = {"qa/a": "#!/bin/sh\ngrep good state\n", "qa/b": "#!/bin/sh\n"}
    repository = Repository(tmp_path, {".patchgate.toml": toml, "state": "good\n", **scripts})
    repository.git("checkout", "-q", "main")
    for script in scripts:
        (repository.path / script).chmod(0o755)
    repository.commit({})
    repository.git("checkout", "-q", "-B", "work")
    repository.commit({"state": "bad\n", "qa/a": None})
    report = await repository.review()

    [finding] = report.findings
    assert finding.source == "audit" and "denied" not in finding.evidence


async def test_rusts_tests_inside_a_source_file_are_put_back_beside_the_new_code(tmp_path):
    source = "fn a() -> u8 {{\n    {}\n}}\n\n#[cfg(test)]\nmod tests {{\n    {}\n}}\n\nfn z() {{}}\n"
    repository = Repository(tmp_path, {"src/lib.rs": source.format("1", "old_test();")})
    base, head = (
        repository.git("rev-parse", "main"),
        repository.commit({"src/lib.rs": source.format("2", "")}),
    )
    suite = Suite(GitRepository(repository.bare()), Change(base, head, ()), None)
    overlay = await suite.overlay(tests_of=base, onto=head)
    text = overlay.files["src/lib.rs"].decode()

    assert text.count("mod tests") == 1 and "old_test();" in text
    assert [text.split("\n")[at] for at in (1, 9)] == ["    2", "fn z() {}"]
    blame = Blame(Change(base, head, ()), ["src/lib.rs"], suite.is_test)
    places = [blame.place(Failure("a", f"at src/lib.rs:{line}:9"), overlay.own_lines) for line in (2, 14)]
    assert places == [("src/lib.rs", 2), None]
