"""Each limit on the runner's input, just past it and at its worst below it, under a 512 MiB cap."""

import subprocess
import sys
from pathlib import Path

import pytest

from patchgate_runner import manifests
from patchgate_runner.config import bounded_yaml
from patchgate_runner.ecosystems.base import PROBES
from patchgate_runner.formats import events, junit
from tests.reviewer.capped import READ, REFUSED, STEP, WORKFLOW
from tests.reviewer.repository import PRICES, SHOP, configuration, outcome, review_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is set as on Linux")


def capped(*names):
    command = [sys.executable, "-m", "tests.reviewer.capped", *names]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize(
    "kind", ["config manifest projects json yaml diff", "repository", "records", "junit", "sarif"]
)
@pytest.mark.long
def test_the_worst_input_below_each_limit_is_read(kind):
    names = [name for name in READ if name.split()[0] in kind.split()]
    assert capped(*names) == [f"{name} is read" for name in names]


@pytest.mark.long
def test_input_past_each_limit_is_refused():
    assert capped(*REFUSED) == [f"{name} is refused" for name in REFUSED]


@pytest.mark.parametrize("before", range(1, 12, 2))
def test_a_colour_code_is_removed_wherever_a_large_report_is_cut_into_chunks(before):
    start = b'<testsuite><testcase name="a"><failure>'.rjust(2**20 - before)
    [case] = junit.read(start + "é&#27;[31mred</failure></testcase></testsuite>".encode()).cases.values()
    assert case.text == "éred"


EDIT = {"prices.py": f"{PRICES}# Tidied.\n"}
LARGE_PACKAGE = '{"scripts": {"test": "false"}}'.ljust(manifests.TOTAL_BYTES["JSON manifests"] + 1)
LARGE_WORKFLOW = STEP.ljust(bounded_yaml.MAX_CHARACTERS + 1)


async def test_large_files_that_only_refine_a_run_are_named_and_hold_nothing(tmp_path):
    lock = " " * (manifests.TOTAL_BYTES["lock files"] + 1)
    large = {"uv.lock": lock, WORKFLOW: LARGE_WORKFLOW, "web/package.json": LARGE_PACKAGE}
    report = await review_of(tmp_path, SHOP | large, EDIT)

    assert outcome(report) == "approved", report.held
    [note] = [each for each in report.notes if "Not read" in each]
    assert all(name in note for name in large) and ".patchgate.toml" in note


@pytest.mark.parametrize(
    ("base", "change", "cause"),
    [
        (
            {"package.json": LARGE_PACKAGE},
            EDIT,
            "package.json does not fit in the 2 MiB that are read of JSON manifests. Make it smaller, or",
        ),
        ({WORKFLOW: LARGE_WORKFLOW}, {WORKFLOW: None}, f"{WORKFLOW} is larger than 512 KB. Make it smaller"),
        (
            configuration(f"python3 -m unittest && yes | head -n {events.MAX_LINES} >>{PROBES}/records"),
            EDIT,
            "too large to read, past 64 MiB or 1,000,000 lines or values. Split it",
        ),
    ],
    ids=["manifest", "workflow", "records"],
)
async def test_input_past_a_limit_that_may_hide_a_failure_holds_the_review(tmp_path, base, change, cause):
    report = await review_of(tmp_path, SHOP | base, change)
    assert outcome(report) == "held" and cause in " ".join(report.held), report.held
