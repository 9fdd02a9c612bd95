"""Which changed lines each Python test runs, under the real runners."""

import pytest

from patchgate_runner import pipeline
from patchgate_runner.core.change import FileChange
from patchgate_runner.core.coverage import watched_lines
from patchgate_runner.core.stage import StageResult
from tests.reviewer.repository import configuration, outcome, review_of

CODE = '''\
"""Prices."""
from __future__ import annotations

RATE = 5


def tax(
    cents,
):
    """A fifth."""
    if cents < 0:
        raise ValueError(
            cents
        )
    try:
        return cents // RATE
    except TypeError:
        return None


def unused():
    return 1
'''
TESTS = """\
import subprocess, sys, unittest


class Tax(unittest.TestCase):
    def test_plain(self):
        import cart
        self.assertEqual(cart.tax(10), 2)

    def test_in_a_child_that_is_killed(self):
        code = "import cart, os\\ntry: cart.tax(-1)\\nfinally: os.kill(os.getpid(), 9)"
        self.assertEqual(subprocess.run([sys.executable, "-c", code]).returncode, -9)

    def test_script(self):
        self.assertEqual(subprocess.check_output([sys.executable, "tool.py"]), b"1\\n")

    def test_with_a_tracer_of_its_own(self):
        import cart
        self.assertIsNone(sys.gettrace())
        seen = []

        def trace(frame, event, _):
            seen.append((event, frame.f_lineno))
            return trace

        sys.settrace(trace)
        cart.tax(10)
        sys.settrace(None)
        self.assertEqual(seen, [("call", 7), ("line", 11), ("line", 15), ("line", 16), ("return", 16)])

    @unittest.skip("later")
    def test_skipped(self):
        pass
"""
SCRIPT = "import sys\nif sys.argv[1:]:\n    print(0)\nprint(1)\n"


@pytest.fixture
def reaches(monkeypatch):
    found = []

    async def stage(context):
        found.append(await context.suites[0].reach())
        return StageResult()

    monkeypatch.setattr(pipeline, "STAGES", {"checks": pipeline.STAGES["checks"], "reach": stage})
    return found


@pytest.mark.parametrize("run", ["python3 -m unittest", "pytest -q", "pytest -q -p xdist.plugin -n 2"])
async def test_each_passing_test_is_told_with_the_changed_lines_that_it_ran(tmp_path, reaches, run):
    base = {**configuration(run), "test_old.py": "import unittest\n"}

    report = await review_of(tmp_path, base, {"cart.py": CODE, "tool.py": SCRIPT, "test_cart.py": TESTS})

    assert outcome(report) == "approved", report.held
    tests = {test.name: reached for test, reached in reaches[0].tests.items()}
    assert {name: sorted(line for _, line in each.lines) for name, each in tests.items()} == {
        "test_plain": [7, 8, 9, 11, 15, 16],
        "test_in_a_child_that_is_killed": [7, 8, 9, 11, 12, 13, 14],
        "test_script": [],
        "test_with_a_tracer_of_its_own": [7, 8, 9, 11, 15, 16],
    }
    assert tests["test_plain"].entered == {("cart.py", 7)}
    assert tests["test_script"].seconds > 0 and tests["test_script"].check == "tests"
    assert reaches[0].at_import == {
        *(("cart.py", line) for line in (4, 7, 8, 9, 21)),
        *(("tool.py", line) for line in (1, 2, 4)),
    }


async def test_a_test_that_measuring_would_fail_is_judged_without_it(tmp_path, reaches):
    test = "import cart\n\n\ndef test_bytecode():\n    assert cart.one.__code__.co_names == ()\n"
    test += "\n\ndef test_one():\n    assert cart.one() == 1\n"
    base = {**configuration("pytest -q"), "cart.py": "def one():\n    return 1\n", "test_cart.py": test}

    report = await review_of(tmp_path, base, {"cart.py": "def one():\n    return 2 - 1\n"})

    assert outcome(report) == "approved" and not report.notes
    assert [test.name for test in reaches[0].tests] == ["test_one"]


@pytest.mark.parametrize(
    ("hunk", "added", "watched"),
    [
        (" a\n-b\n c\n", (), {1, 2}),
        (" a\n \n-b\n \n c\n", (), {1, 4}),
        ("-b\n c\n", (), {1}),
        (" a\n-b\n", (), {1}),
        (" a\n-b\n+B\n c\n", (2,), {2}),
    ],
)
def test_the_lines_beside_a_deletion_are_watched(hunk, added, watched):
    file = FileChange("a.py", "modified", patch=f"@@ -1,9 +1,9 @@\n{hunk}", added_lines=frozenset(added))

    assert watched_lines(file) == watched
