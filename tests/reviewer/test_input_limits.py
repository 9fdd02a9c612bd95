"""Each limit on the runner's input, just past it and at its worst below it, under a 512 MiB cap."""

import subprocess
import sys
from pathlib import Path

import pytest

from patchgate_runner.formats import junit
from tests.reviewer.capped import READ, REFUSED

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is set as on Linux")


def capped(*names):
    command = [sys.executable, "-m", "tests.reviewer.capped", *names]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize("kind", ["config manifest projects json yaml", "junit", "sarif"])
def test_the_worst_input_below_each_limit_is_read(kind):
    names = [name for name in READ if name.split()[0] in kind.split()]
    assert capped(*names) == [f"{name} is read" for name in names]


def test_input_past_each_limit_is_refused():
    assert capped(*REFUSED) == [f"{name} is refused" for name in REFUSED]


@pytest.mark.parametrize("before", range(1, 12, 2))
def test_a_colour_code_is_removed_wherever_a_large_report_is_cut_into_chunks(before):
    start = b'<testsuite><testcase name="a"><failure>'.rjust(2**20 - before)
    [case] = junit.read(start + "é&#27;[31mred</failure></testcase></testsuite>".encode()).cases.values()
    assert case.text == "éred"
