"""Reads what real test runners print and write. A runner that is not installed is skipped."""

import os
import shutil
import subprocess
import sys

import pytest

from patchgate_runner.checks.output import plain, read_output
from patchgate_runner.checks.reports import Unreadable, read_report

PYTEST = {
    "test_a.py": """\
import pytest
@pytest.mark.parametrize("word", ["a - b", "ok"])
def test_word(word): assert word == "ok"
class TestCart:
    def test_add(self): raise ValueError("no - way")
@pytest.fixture
def database(): raise OSError("refused")
def test_query(database): pass
@pytest.mark.skip
def test_later(): pass
""",
    "test_b.py": "import absent\n",
}
UNITTEST = {
    "test_a.py": '''\
import unittest
class Cart(unittest.TestCase):
    def test_add(self):
        """Has a description."""
        self.assertEqual(1, 2)
    def test_each(self):
        for n in (1, 2):
            with self.subTest(n=n): self.assertEqual(n, 1)
    def test_ok(self): pass
''',
    "test_b.py": "import absent\n",
}
NODE = {
    "a.test.js": """\
const { describe, it } = require('node:test');
describe('cart', () => {
  it('adds', () => require('assert').equal(1, 2));
  it('ok', () => {});
  it.skip('later', () => {});
});
""",
    "b.test.js": "require('absent');\n",
}
GO = {
    "go.mod": "module shop\ngo 1.16\n",
    "cart/cart_test.go": """\
package cart
import "testing"
func TestOk(t *testing.T) {}
func TestAdd(t *testing.T) {
    t.Run("two", func(t *testing.T) { t.Error("one is not two") })
    t.Run("one", func(t *testing.T) {})
}
""",
    "till/till_test.go": 'package till\nimport "testing"\nfunc TestX(t *testing.T) { absent() }\n',
}
CARGO = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": """\
#[test] fn adds() { assert_eq!(1, 2, "one is not two"); }
#[test] fn ok() {}
#[test] #[ignore] fn later() {}
""",
}


def run(folder, files, *command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "GOPROXY": "off"}
    done = subprocess.run(
        command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    return read_output(plain(done.stdout.replace(str(folder), "/src")))


def kinds(cases):
    return {name: failure.kind for name, failure in cases.failed.items()}


@pytest.mark.parametrize("options", [["-q"], ["-v", "--color=yes", "--tb=short"]], ids=["quiet", "coloured"])
def test_pytest_is_read_from_its_output_and_from_its_report(tmp_path, options):
    always = ["--continue-on-collection-errors", "--junitxml=report.xml"]
    cases = run(tmp_path, PYTEST, sys.executable, "-m", "pytest", *always, *options)
    reported = read_report((tmp_path / "report.xml").read_bytes())

    assert kinds(cases) == {
        "test_a.py::test_word[a - b]": "test",
        "test_a.py::TestCart::test_add": "test",
        "test_a.py::test_query": "test",
        "test_b.py": "build",
    }
    assert "OSError: refused" in cases.failed["test_a.py::test_query"].text
    assert "test_a.py:5" in cases.failed["test_a.py::TestCart::test_add"].text
    assert sorted(kinds(reported).values()) == ["build", "test", "test", "test"]
    assert (cases.passes, reported.passes, reported.skipped) == (1, 1, {"test_a.test_later"})


def test_unittest_is_read_from_its_output(tmp_path):
    cases = run(tmp_path, UNITTEST, sys.executable, "-m", "unittest")

    assert kinds(cases) == {
        "test_a.Cart.test_add": "test",
        "test_a.Cart.test_each (n=2)": "test",
        "test_b": "build",
    }
    assert cases.failed["test_a.Cart.test_add"].text.endswith("AssertionError: 1 != 2")
    assert cases.passes == 1


@pytest.mark.parametrize(("reporter", "name"), [("tap", "cart > adds"), ("spec", "adds")])
def test_nodes_runner_is_read_in_both_its_formats(tmp_path, reporter, name):
    cases = run(tmp_path, NODE, "node", "--test", f"--test-reporter={reporter}")

    assert kinds(cases) == {name: "test", "b.test.js": "build"}
    assert "a.test.js:3" in cases.failed[name].text
    assert "Cannot find module 'absent'" in cases.failed["b.test.js"].text
    assert cases.passes == 1


@pytest.mark.parametrize("options", [[], ["-v"]], ids=["quiet", "verbose"])
def test_go_is_read_from_its_output(tmp_path, options):
    cases = run(tmp_path, GO, "go", "test", "-vet=off", *options, "./...")

    assert kinds(cases) == {"shop/cart.TestAdd/two": "test", "shop/till": "build"}
    assert "cart_test.go:5: one is not two" in cases.failed["shop/cart.TestAdd/two"].text
    assert "undefined: absent" in cases.failed["shop/till"].text


def test_cargo_is_read_from_its_output(tmp_path):
    cases = run(tmp_path, CARGO, "cargo", "test", "--offline")
    unbuilt = run(tmp_path, {"src/lib.rs": "fn a() { absent() }\n"}, "cargo", "test", "--offline")

    assert (kinds(cases), cases.passed, cases.skipped) == ({"adds": "test"}, {"ok"}, {"later"})
    assert "one is not two" in cases.failed["adds"].text
    assert kinds(unbuilt) == {"shop": "build"} and "src/lib.rs:1" in unbuilt.failed["shop"].text


def test_a_rust_test_binary_that_crashes_is_named_beside_the_other_failures(tmp_path):
    endless = "fn deeper(n: u64) -> u64 { deeper(n + 1) + 1 }\n#[test] fn nests() { deeper(0); }\n"
    cases = run(tmp_path, CARGO | {"tests/till.rs": endless}, "cargo", "test", "--offline", "--no-fail-fast")

    assert kinds(cases) == {"adds": "test", "till": "crash"}
    crash = cases.failed["till"].text
    assert "'nests'" in crash and "overflowed its stack" in crash and "one is not two" not in crash


@pytest.mark.parametrize(
    "content",
    [
        b"<testsuite><testcase",
        b"<html/>",
        b'<!DOCTYPE t [<!ENTITY a "b">]><testsuite>&a;</testsuite>',
        b'{"runs": [{"results": [7]}]}',
        b'{"a":' * 100_000,
    ],
    ids=["cut off", "not junit", "entities", "not sarif", "nested"],
)
def test_a_report_that_cannot_be_read_is_not_taken_for_an_empty_one(content):
    with pytest.raises(Unreadable, match="is not valid"):
        read_report(content)


def test_output_that_only_resembles_results_names_no_failure():
    output = "ERROR could not reach the cache\nFAILED to warm up\nERROR: retrying (3)\nnot ok 1 - maybe\n"

    assert read_output(output).failed == {}
