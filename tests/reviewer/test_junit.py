"""JUnit XML, as its producers write it."""

import shutil
import subprocess
import sys

import pytest

from patchgate_runner.core.results import CaseId
from patchgate_runner.formats import Unreadable, junit

FAILED = '<failure message="no">it broke</failure>'


def case(name, inside="", classname="Cart", more=""):
    return f'<testcase classname="{classname}" name="{name}" {more}>{inside}</testcase>'


def suite(name, *inside, more=""):
    return f'<testsuite name="{name}" {more}>{"".join(inside)}</testsuite>'


def read(*inside, more=""):
    return junit.read(f"<testsuites {more}>{''.join(inside)}</testsuites>".encode())


def states(results):
    return {str(test): "retried" if each.retried else each.state for test, each in results.cases.items()}


@pytest.mark.parametrize("family", ["xunit1", "xunit2"])
def test_what_pytest_writes(tmp_path, family):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_gone.py").write_text("import not_there\n")
    (tmp_path / "tests/test_cart.py").write_text(
        "import pytest\n"
        "@pytest.fixture\ndef messy():\n    yield\n    raise OSError('in teardown')\n"
        "class TestTotal:\n    def test_sum(self): pass\n"
        "def test_twice(messy): assert 1 == 2\n"
        "def test_after(messy): pass\n"
        "@pytest.mark.xfail\ndef test_known(): assert False\n"
    )
    flags = ["--junitxml=r.xml", "--continue-on-collection-errors", "-o", f"junit_family={family}"]
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run(
        [sys.executable, "-m", "pytest", *flags], cwd=tmp_path, env=environment, capture_output=True
    )

    results = junit.read((tmp_path / "r.xml").read_bytes())

    assert states(results) == {
        "tests/test_gone.py": "failed",
        "tests/test_cart.py::TestTotal::test_sum": "passed",
        "tests/test_cart.py::test_twice": "failed",
        "tests/test_cart.py::test_after": "failed",
        "tests/test_cart.py::test_known": "skipped",
    }
    twice = results.cases[CaseId(file="tests/test_cart.py", name="test_twice")]
    assert "1 == 2" in twice.text and "in teardown" in twice.text
    assert twice.place == (("tests/test_cart.py", 8) if family == "xunit1" else None)
    assert CaseId(file="tests/test_gone.py") in results.cases
    assert (results.cut_short, results.sessions, results.lint) == (None, 1, None)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_what_node_writes(tmp_path):
    (tmp_path / "a.test.mjs").write_text(
        "import {test, describe} from 'node:test';\n"
        "test('same', () => { throw Error('\\x1b[31mred\\x01') }); test('same', () => {});\n"
        "test('later', {todo: true}, () => { throw Error('x') });\n"
        "describe('a', () => { test('x', () => { throw Error('x') }); test('x', () => {});\n"
        "  describe('b', () => { test('x', () => {}) }) });\n"
    )
    written = subprocess.run(["node", "--test", "--test-reporter=junit"], cwd=tmp_path, capture_output=True)

    results = junit.read(written.stdout)

    assert {(test.suite, test.name): each.state for test, each in results.cases.items()} == {
        ("", "same"): "failed",
        ("", "same #2"): "passed",
        ("", "later"): "skipped",
        ("a", "x"): "failed",
        ("a", "x #2"): "passed",
        ("a > b", "x"): "passed",
    }
    assert results.cut_short is None


@pytest.mark.parametrize(
    ("report", "name"),
    [
        (suite("shop.Cart", case("adds", classname="shop.Cart")), "shop.Cart::adds"),
        (suite("unit", case("adds")), "unit > Cart::adds"),
        (suite("Cart-20240101120000", case("adds")), "Cart::adds"),
        (suite("run 2024-01-01T12:00:00.5Z", case("adds"), more='hostname="a1"'), "run > Cart::adds"),
        (suite("a.test.ts", case("cart > adds", classname="a.test.ts")), "a.test.ts::cart > adds"),
        (suite("cart", case("cart adds", classname="cart adds")), "cart::cart adds"),
        (suite("A\\B", case("adds", classname="A.B", more='file="/src/t/B.php"')), "t/B.php::A.B::adds"),
        (suite("Cart", case("of[object at 0x7f93c1078610]")), "Cart::of[object at 0x…]"),
        (suite("Cart", case("reads lib/src/a")), "Cart::reads lib/src/a"),
        (suite("Cart", case("")), "Cart::(unnamed)"),
    ],
)
def test_names_are_short_and_the_same_in_every_run(report, name):
    assert states(read(report)) == {name: "passed"}


def test_two_suites_with_a_test_of_one_name_have_two_tests():
    results = read(suite("a", case("x", FAILED)), suite("b", case("x")), suite("a", case("x")))
    assert states(results) == {"a > Cart::x": "failed", "b > Cart::x": "passed", "a > Cart::x #2": "passed"}


@pytest.mark.parametrize(
    ("name", "attempts", "expected"),
    [
        ("Cart", [FAILED, FAILED, ""], ["retried"]),
        ("Cart", ["", FAILED], ["passed", "failed"]),
        ("Cart", ["", FAILED, ""], ["passed", "failed", "passed"]),
        ("Cart", [FAILED, "<skipped/>"], ["failed", "skipped"]),
        ("Cart", ["<flakyFailure/><flakyError/>"], ["retried"]),
        ("Cart", [FAILED + "<rerunFailure/>"], ["failed"]),
        ("pytest", ["", ""], ["retried"]),
        ("pytest", ["", "", FAILED], ["failed"]),
    ],
)
def test_retries_and_namesakes(name, attempts, expected):
    assert list(states(read(suite(name, *(case("x", each) for each in attempts)))).values()) == expected


def test_nodes_classname_alone_does_not_rule_out_a_retry():
    assert states(read(suite("a", case("x", FAILED, "test"), case("x", "", "test")))) == {"a::x": "retried"}


@pytest.mark.parametrize("runner", ["jest tests", "vitest tests", "Mocha Tests"])
def test_a_namesake_is_no_retry_where_the_runner_does_not_list_attempts(runner):
    results = read(suite("Cart", case("x", FAILED), case("x")), more=f'name="{runner}"')
    assert states(results) == {"Cart::x": "failed", "Cart::x #2": "passed"}


@pytest.mark.parametrize(
    ("inside", "more", "state"),
    [
        ("", 'status="run" result="completed"', "passed"),
        ("", 'status="notrun"', "skipped"),
        ("", 'status="disabled"', "skipped"),
        ("", 'status="run" result="suppressed"', "skipped"),
        ("", 'status="something new"', "skipped"),
        ("", 'status="fail"', "failed"),
        ('<skipped type="todo"/>' + FAILED, "", "skipped"),
        ("<skipped/><error/>", "", "failed"),
    ],
)
def test_only_a_test_that_ran_and_passed_is_passed(inside, more, state):
    assert states(read(case("x", inside, more=more))) == {"Cart::x": state}


def test_an_empty_element_is_no_pass_and_hides_no_failure():
    assert states(read(f"<testcase>{FAILED}</testcase><testcase/>")) == {"(unnamed)": "failed"}


@pytest.mark.parametrize(
    "element",
    [
        case("/src/a.test.js", FAILED, classname="test"),
        case("a.test.js", FAILED, classname="a.test.js"),
        case("a.test.js", "<error/>", classname="Test suite failed to run"),
    ],
)
def test_a_file_that_did_not_load_has_no_name(element):
    assert read(element).having("failed") == [CaseId(file="a.test.js")]


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        (suite("a", case("x"), more='tests="3"'), "counted 3 tests in the suite a and listed 1"),
        (suite("a", more='errors="1"'), "counted a failure in the suite a and named no failing test"),
        (suite("a", case("x"), '<error message="no db"/>'), "reported an error in the suite a: no db"),
        (suite("pytest", case("internal", "<error/>", "pytest")), "stopped at an internal error of pytest"),
        (suite("a", case("x", "<flakyFailure/>"), more='tests="2" failures="1"'), None),
        (suite("a", suite("b", case("x"), case("y")), more='tests="2"'), None),
        (suite("a", case("x"), more='tests="2" skipped="1"'), None),
        (suite("pytest", case("x"), more='tests="9"'), None),
    ],
)
def test_a_suite_that_does_not_account_for_itself_is_cut_short(report, cause):
    assert read(report).cut_short == cause


def test_a_missing_suite_is_noticed():
    assert (
        read(suite("a", case("x")), more='tests="4"').cut_short
        == "counted 4 tests in its report and listed 1"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "ISO-8859-1"])
def test_encodings_and_control_characters(encoding):
    failure = "<failure>\x1b[31mred&#27;[0m\x00&#x1;&#8;&#10;line</failure>"
    report = f'<?xml version="1.0" encoding="{encoding}"?>' + suite("Cart", case("é", failure))
    assert junit.read(report.encode(encoding)).cases[CaseId(suite="Cart", name="é")].text == "red\nline"


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(b"", id="empty"),
        pytest.param(b"<html/>", id="another format"),
        pytest.param(b"<testsuite><testcase name='x'/>", id="cut off"),
        pytest.param(b"<!DOCTYPE t [<!ENTITY a 'b'>]><testsuite name='&a;'/>", id="entities"),
        pytest.param(b"<testsuite>" * 5000 + b"</testsuite>" * 5000, id="deep"),
        pytest.param(b"<testsuite>" + b"<a/>" * 1_000_000 + b"</testsuite>", id="large"),
    ],
)
def test_what_is_not_a_report_is_refused(content):
    with pytest.raises(Unreadable):
        junit.read(content)
