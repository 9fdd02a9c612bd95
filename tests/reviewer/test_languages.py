"""One real review under each runner that Debian has, with setup and checks detected."""

import json

import pytest

from tests.reviewer.repository import configuration, outcome, review_of
from tests.reviewer.test_runners import Project
from tests.reviewer.toolchains import NODE_RUNNERS, needs

PLUS_ONE = ("a + b", "a + b + 1")
unpacked = pytest.mark.skipif(not NODE_RUNNERS, reason="PATCHGATE_TEST_NODE_RUNNERS names no Jest and Mocha")


def node(runner, exact):
    script = f"NODE_PATH={NODE_RUNNERS}/share/nodejs {runner}"
    return Project(
        more={"package.json": json.dumps({"scripts": {"test": script}})},
        code_path="cart.js",
        code="exports.total = function (a, b) {\n  return a + b;\n};\n\nexports.count = () => 2;\n",
        tests_path="test/cart.test.js",
        top="const cart = require('../cart');\n\ndescribe('cart', () => {\n",
        test="  it('NAME', () => {\n    BODY\n  });\n",
        skipped="  it.skip('NAME', () => {\n    BODY\n  });\n",
        exact=exact,
        loose="",
        plus_one=PLUS_ONE,
        bottom="});\n",
    )


JEST = node("jest --bail", "expect(cart.CALL(2, 3)).toBe(EXPECTED);")
MOCHA = node("mocha", "require('assert').strictEqual(cart.CALL(2, 3), EXPECTED);")
RUBY = "def total(a, b)\n  a + b\nend\n\ndef count(a, b)\n  2\nend\n"
RSPEC = Project(
    more={"Gemfile": "gem 'rspec'\n"},
    code_path="lib/cart.rb",
    code=RUBY,
    tests_path="spec/cart_spec.rb",
    top="require 'cart'\n\nRSpec.describe 'cart' do\n",
    test="  it 'NAME' do\n    BODY\n  end\n",
    skipped="  xit 'NAME' do\n    BODY\n  end\n",
    exact="expect(CALL(2, 3)).to eq(EXPECTED)",
    loose="",
    plus_one=PLUS_ONE,
    bottom="end\n",
)
MINITEST = Project(
    more={},
    code_path="lib/cart.rb",
    code=RUBY,
    tests_path="test/cart_test.rb",
    top="require 'minitest/autorun'\nrequire 'cart'\n\nclass CartTest < Minitest::Test\n",
    test="  def test_NAME\n    BODY\n  end\n",
    skipped="  def test_NAME\n    skip\n    BODY\n  end\n",
    exact="assert_equal EXPECTED, CALL(2, 3)",
    loose="",
    plus_one=PLUS_ONE,
    bottom="end\n",
)
PHPUNIT = Project(
    more={},
    code_path="src/cart.php",
    code="<?php\nfunction cart_total($a, $b) {\n    return $a + $b;\n}\n\n"
    "function cart_count($a, $b) {\n    return 2;\n}\n",
    tests_path="tests/CartTest.php",
    top="<?php\nrequire 'src/cart.php';\n\nclass CartTest extends PHPUnit\\Framework\\TestCase {\n",
    test="    function test_NAME() {\n        BODY\n    }\n",
    skipped="    function test_NAME() {\n        $this->markTestSkipped();\n        BODY\n    }\n",
    exact="$this->assertSame(EXPECTED, cart_CALL(2, 3));",
    loose="",
    plus_one=("$a + $b", "$a + $b + 1"),
    bottom="}\n",
)
CTEST = Project(
    more={
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.21)\nproject(shop C)\nenable_testing()\n"
        "add_executable(cart cart.c)\nadd_subdirectory(tests)\n"
    },
    code_path="cart.c",
    code="int total(int a, int b) {\n    return a + b;\n}\n\nint main(int count, char **words) {\n"
    "    return (*words[1] == 't' ? total(2, 3) : 2) != *words[2] - '0';\n}\n",
    tests_path="tests/CMakeLists.txt",
    top="",
    test="add_test(NAME BODY)\n",
    skipped="",
    exact="../cart CALL EXPECTED",
    loose="",
    plus_one=PLUS_ONE,
)
RUNNERS = [
    pytest.param(JEST, id="jest", marks=unpacked),
    pytest.param(MOCHA, id="mocha", marks=unpacked),
    pytest.param(RSPEC, id="rspec", marks=[needs("rspec"), needs("bundle")]),
    pytest.param(MINITEST, id="minitest", marks=needs("ruby")),
    pytest.param(PHPUNIT, id="phpunit", marks=needs("phpunit")),
    pytest.param(CTEST, id="ctest", marks=[needs("ctest"), needs("make"), needs("cc")]),
]


@pytest.mark.parametrize("project", RUNNERS)
async def test_deleting_the_test_that_a_change_breaks_blocks(tmp_path, project):
    report = await review_of(tmp_path, project.base, project.broken | project.suite(project.count))

    [finding] = report.findings
    assert (outcome(report), report.held, finding.source) == ("changes_requested", [], "audit")
    assert "adds_up" in finding.test and report.steps[0].detail.startswith("1 passed")


@unpacked
async def test_mocha_that_bails_at_an_old_failure_says_what_it_left_out(tmp_path):
    command = configuration(f"NODE_PATH={NODE_RUNNERS}/share/nodejs mocha --bail")
    report = await review_of(tmp_path, MOCHA.base | MOCHA.broken | command, {"notes.txt": "More.\n"})

    assert outcome(report) == "held" and "stopped early, with 1 test not run" in "".join(report.held)
