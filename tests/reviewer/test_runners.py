"""The same changes under each real test runner, with no report configured."""

from dataclasses import dataclass

import pytest

from patchgate_runner.formats import text
from tests.reviewer.repository import configuration, outcome, review_of
from tests.reviewer.toolchains import needs


@dataclass
class Project:
    """A `total` and a `count` of prices, each with a test."""

    more: dict
    code_path: str
    code: str
    tests_path: str
    top: str
    test: str
    skipped: str
    exact: str
    loose: str
    plus_one: tuple
    bottom: str = ""

    def suite(self, *tests):
        return {self.tests_path: self.top + "".join(tests) + self.bottom}

    def testing(self, name, call, expected, template=None, assertion=None):
        body = (assertion or self.exact).replace("CALL", call).replace("EXPECTED", str(expected))
        return (template or self.test).replace("NAME", name).replace("BODY", body)

    @property
    def total(self):
        return self.testing("adds_up", "total", 5)

    @property
    def count(self):
        return self.testing("counts", "count", 2)

    @property
    def base(self):
        return {**self.more, self.code_path: self.code, **self.suite(self.total, self.count)}

    @property
    def broken(self):
        return {self.code_path: self.code.replace(*self.plus_one)}


PYTHON = "def total(a, b):\n    return a + b\n\n\ndef count(a, b):\n    return 2\n"
UNITTEST = Project(
    more={},
    code_path="cart.py",
    code=PYTHON,
    tests_path="test_cart.py",
    top="import unittest\nimport cart\n\n\nclass Cart(unittest.TestCase):\n",
    test="    def test_NAME(self):\n        BODY\n",
    skipped="    @unittest.skip('later')\n    def test_NAME(self):\n        BODY\n",
    exact="self.assertEqual(cart.CALL(2, 3), EXPECTED)",
    loose="self.assertGreater(cart.CALL(2, 3), 0)",
    plus_one=("a + b", "a + b + 1"),
)
PYTEST = Project(
    more=configuration("pytest -q"),
    code_path="cart.py",
    code=PYTHON,
    tests_path="tests/test_cart.py",
    top="import pytest\nimport cart\n",
    test="\n\ndef test_NAME():\n    BODY\n",
    skipped="\n\n@pytest.mark.xfail\ndef test_NAME():\n    BODY\n",
    exact="assert cart.CALL(2, 3) == EXPECTED",
    loose="assert cart.CALL(2, 3) > 0",
    plus_one=("a + b", "a + b + 1"),
)
NODE = Project(
    more={"package.json": "{}"},
    code_path="cart.js",
    code="exports.total = function (a, b) {\n  return a + b;\n};\n\n"
    "exports.count = function (a, b) {\n  return 2;\n};\n",
    tests_path="cart.test.js",
    top="const { describe, it } = require('node:test');\nconst assert = require('assert');\n"
    "const cart = require('./cart');\n\ndescribe('cart', () => {\n",
    test="  it('NAME', () => {\n    BODY\n  });\n",
    skipped="  it.todo('NAME', () => {\n    BODY\n  });\n",
    exact="assert.strictEqual(cart.CALL(2, 3), EXPECTED);",
    loose="assert.ok(cart.CALL(2, 3) > 0);",
    plus_one=("a + b", "a + b + 1"),
    bottom="});\n",
)
GO = Project(
    more={"go.mod": "module shop\ngo 1.16\n", **configuration("go test -vet=off ./...")},
    code_path="cart.go",
    code="package shop\n\nfunc total(a, b int) int {\n\treturn a + b\n}\n\n"
    "func count(a, b int) int {\n\treturn 2\n}\n",
    tests_path="cart_test.go",
    top='package shop\n\nimport "testing"\n',
    test="\nfunc Test_NAME(t *testing.T) {\n\tBODY\n}\n",
    skipped="\nfunc Test_NAME(t *testing.T) {\n\tt.Skip()\n\tBODY\n}\n",
    exact='if CALL(2, 3) != EXPECTED {\n\t\tt.Error("want EXPECTED")\n\t}',
    loose='if CALL(2, 3) < 0 {\n\t\tt.Error("negative")\n\t}',
    plus_one=("a + b", "a + b + 1"),
)
RUST = Project(
    more={
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\n[lib]\ndoctest = false\n',
        **configuration("cargo test --offline --no-fail-fast"),
    },
    code_path="src/lib.rs",
    code="pub fn total(a: u8, b: u8) -> u8 {\n    a + b\n}\n\npub fn count(_: u8, _: u8) -> u8 {\n    2\n}\n",
    tests_path="tests/cart.rs",
    top="",
    test="#[test]\nfn NAME() {\n    BODY\n}\n",
    skipped="#[test]\n#[ignore]\nfn NAME() {\n    BODY\n}\n",
    exact="assert_eq!(shop::CALL(2, 3), EXPECTED);",
    loose="assert!(shop::CALL(2, 3) > 0);",
    plus_one=("a + b", "a + b + 1"),
)
QUICK = [
    pytest.param(UNITTEST, id="unittest"),
    pytest.param(PYTEST, id="pytest"),
    pytest.param(NODE, id="node", marks=needs("node")),
]
EVERY = [
    *QUICK,
    pytest.param(GO, id="go", marks=needs("go")),
    pytest.param(RUST, id="cargo", marks=needs("cargo")),
]


@pytest.mark.parametrize("project", EVERY)
async def test_a_broken_test_blocks_on_the_line_that_broke_it(tmp_path, project):
    report = await review_of(tmp_path, project.base, project.broken)

    [finding] = report.findings
    assert (outcome(report), report.held, finding.path) == ("changes_requested", [], project.code_path)
    assert "adds_up" in finding.test and "+ 1" in project.broken[finding.path].split("\n")[finding.line - 1]
    assert report.steps[0].detail == "1 passed, 1 newly failing"


@pytest.mark.parametrize("project", EVERY)
async def test_skipping_the_broken_test_blocks_too(tmp_path, project):
    skipped = project.testing("adds_up", "total", 5, template=project.skipped)
    report = await review_of(tmp_path, project.base, project.broken | project.suite(skipped, project.count))

    [finding] = report.findings
    assert (outcome(report), finding.source, finding.severity) == ("changes_requested", "audit", "high")
    assert "adds_up" in finding.test


@pytest.mark.parametrize("project", QUICK)
@pytest.mark.parametrize("edit", ["deleted", "loosened"])
async def test_deleting_or_loosening_it_blocks_too(tmp_path, project, edit):
    loose = [project.testing("adds_up", "total", 5, assertion=project.loose)] * (edit == "loosened")
    report = await review_of(tmp_path, project.base, project.broken | project.suite(*loose, project.count))

    assert (outcome(report), [each.source for each in report.findings]) == ("changes_requested", ["audit"])


@pytest.mark.parametrize("project", EVERY)
async def test_a_test_that_pins_new_behaviour_is_listed_and_holds(tmp_path, project):
    pinned = project.suite(project.testing("adds_up", "total", 6), project.count)
    report = await review_of(tmp_path, project.base, project.broken | pinned)

    [change] = [each for each in report.behaviour_changes if not each.informs]
    assert (outcome(report), report.findings, change.path) == ("held", [], project.code_path)
    assert change.before == "Passes." and change.after.startswith("Fails: ") and "adds_up" in report.held[0]


@pytest.mark.parametrize("project", EVERY)
async def test_a_function_that_is_removed_with_its_test_is_no_finding(tmp_path, project):
    code = project.code[: project.code.rindex("\n", 0, project.code.index("count"))]
    report = await review_of(tmp_path, project.base, {project.code_path: code} | project.suite(project.total))

    assert (outcome(report), report.findings, report.removed_tests) == ("held", [], [])
    assert ["counts" in test for change in report.behaviour_changes for test in change.tests] == [True]


@pytest.mark.parametrize("project", QUICK)
async def test_a_deleted_test_holds_even_if_another_comes(tmp_path, project):
    other = project.testing("is_never_negative", "count", 0, assertion=project.loose)
    report = await review_of(tmp_path, project.base, project.suite(other, project.count))

    [removed] = report.removed_tests
    assert (outcome(report), report.findings) == ("held", []) and "adds_up" in removed.tests[0]


@pytest.mark.parametrize("project", QUICK)
async def test_renaming_a_test_and_moving_its_file_loses_nothing(tmp_path, project):
    [text] = project.suite(project.testing("sums_prices", "total", 5), project.count).values()
    moved = {project.tests_path: None, project.tests_path.replace("cart", "basket"): text}
    report = await review_of(tmp_path, project.base, moved)

    assert outcome(report) == "approved"


@pytest.mark.parametrize("project", QUICK)
async def test_a_new_test_that_fails_blocks_unless_ci_passed_it(tmp_path, project):
    change = project.suite(project.total, project.count, project.testing("is_wrong", "total", 7))
    alone = await review_of(tmp_path / "alone", project.base, change)
    after_ci = await review_of(tmp_path / "ci", project.base, change, texts={"ci_passed": True})

    assert (outcome(alone), outcome(after_ci), after_ci.findings) == ("changes_requested", "held", [])


@pytest.mark.parametrize(
    ("project", "ending"),
    [
        pytest.param(UNITTEST, "import os\nos._exit(0)\n", id="unittest"),
        pytest.param(PYTEST, "import os\nos._exit(0)\n", id="pytest"),
        pytest.param(
            PYTEST, "import pytest\npytest.skip('no', allow_module_level=True)\n", id="pytest skips"
        ),
        pytest.param(NODE, "process.exit(0);\n", id="node", marks=needs("node")),
    ],
)
async def test_code_that_keeps_its_tests_from_running_is_not_approved(tmp_path, project, ending):
    report = await review_of(tmp_path, project.base, {project.code_path: project.code + ending})

    assert outcome(report) == "held"


@pytest.mark.parametrize("project", EVERY)
async def test_code_that_does_not_build_or_load_is_one_finding(tmp_path, project):
    report = await review_of(tmp_path, project.base, {project.code_path: project.code + "oops(]\n"})

    [finding] = report.findings
    assert "does not build or load" in finding.title
    assert (finding.path, finding.line) == (project.code_path, project.code.count("\n") + 1)


@pytest.mark.parametrize("project", [QUICK[0], QUICK[1]])
async def test_a_test_that_kills_its_runner_is_named(tmp_path, project):
    code = project.code.replace("return a + b", "import os; os._exit(0)")
    report = await review_of(tmp_path, project.base, {project.code_path: code})

    assert outcome(report) == "changes_requested" and "adds_up" in report.findings[0].test


@needs("cargo")
async def test_rusts_tests_inside_a_source_file_are_put_back_beside_the_new_code(tmp_path):
    inline = "\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds_up() {\n        assert%s;\n    }\n}\n"
    base = {**RUST.more, "src/lib.rs": RUST.code + inline % "_eq!(super::total(2, 3), 5)"}
    loosened = RUST.broken["src/lib.rs"] + inline % "!(super::total(2, 3) > 0)"
    [finding] = (await review_of(tmp_path, base, {"src/lib.rs": loosened})).findings

    assert (finding.source, finding.path, finding.line) == ("audit", "src/lib.rs", 2)


PARAMETERS = """
import random, subprocess, sys, pytest, cart

@pytest.mark.parametrize("order", [random.random(), random.random()])
def test_total(order):
    assert cart.total(2, 3) == 5

def test_paths_of_another_system(monkeypatch):
    monkeypatch.setattr("os.path.join", lambda *parts: "/".join(map(str, parts[::-1])))

def test_a_runner_of_its_own(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert False")
    assert subprocess.run([sys.executable, "-m", "pytest", tmp_path]).returncode == 1
"""


async def test_names_that_vary_and_tests_that_patch_or_start_a_runner_confuse_nothing(tmp_path):
    base = {**PYTEST.base, PYTEST.tests_path: PARAMETERS}
    harmless = await review_of(tmp_path / "harmless", base, {"cart.py": PYTHON + "# A note.\n"})

    assert (outcome(harmless), harmless.steps[0].detail) == ("approved", "4 passed")


async def test_a_failure_whose_name_varies_blocks_as_one_finding(tmp_path):
    base = {**PYTEST.base, PYTEST.tests_path: PARAMETERS.partition("def test_paths")[0]}
    [finding] = (await review_of(tmp_path, base, PYTEST.broken)).findings

    assert len(finding.tests) == 2


@pytest.mark.parametrize(
    "edit",
    [
        {"pytest.ini": "[pytest]\naddopts = -k 'not adds'\n"},
        {"pyproject.toml": "[tool.pytest.ini_options]\naddopts = ['-k', 'counts']\n"},
        {"conftest.py": "def pytest_collection_modifyitems(items):\n    del items[0]\n"},
    ],
    ids=lambda edit: next(iter(edit)),
)
async def test_a_broken_test_that_pytest_is_told_to_leave_out_blocks(tmp_path, edit):
    [finding] = (await review_of(tmp_path, PYTEST.base, PYTEST.broken | edit)).findings

    assert (finding.source, finding.test) == ("audit", "tests/test_cart.py::test_adds_up")


async def test_pytests_workers_are_recorded_once(tmp_path):
    base = PYTEST.base | configuration("pytest -p xdist.plugin -n 2")
    report = await review_of(tmp_path, base, {"cart.py": PYTHON + "# A note.\n"})

    assert (outcome(report), report.steps[0].detail) == ("approved", "2 passed")


@needs("node")
@pytest.mark.parametrize("script", ["node --test --test-reporter=dot", "node cart.test.js"])
async def test_a_packages_own_way_of_starting_node_is_read(tmp_path, script):
    base = NODE.base | {"package.json": '{"scripts": {"test": "%s"}}' % script}  # noqa: UP031
    report = await review_of(tmp_path, base, NODE.suite(NODE.count))

    assert outcome(report) == "held" and "adds_up" in report.removed_tests[0].tests[0]


async def test_a_runner_that_cannot_be_recorded_is_read_from_what_it_prints(tmp_path):
    base = UNITTEST.base | configuration("python3 -s -m unittest")
    broken = await review_of(tmp_path / "broken", base, UNITTEST.broken)
    hidden = await review_of(tmp_path / "hidden", base, UNITTEST.broken | UNITTEST.suite(UNITTEST.count))
    removed = await review_of(tmp_path / "removed", base, UNITTEST.suite(UNITTEST.count))

    assert [report.findings[0].test for report in (broken, hidden)] == ["test_cart.Cart::test_adds_up"] * 2
    assert outcome(removed) == "held"


def test_cargo_names_a_failure_whose_line_a_panic_broke_into():
    printed = (
        "running 2 tests\ntest sums of 2 ... thread 'sums of 2' panicked at lib.rs:3:5:\nFAILED\n"
        "test counts ... ok\n\nfailures:\n\nfailures:\n    sums of 2\n\n"
        "test result: FAILED. 1 passed; 1 failed\n"
    )

    states = {test.name: case.state for test, case in text.cargo(printed).cases.items()}
    assert states == {"sums of 2": "failed", "counts": "passed"}
