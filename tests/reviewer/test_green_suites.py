"""Changes that leave every test passing, and are wrong all the same."""

import pytest

from tests.reviewer.repository import PRICES, SHOP, TESTS, Repository, configuration, outcome, review_of

CI = ".github/workflows/ci.yml"
WORKFLOW = """\
on: pull_request
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: ruff check .
      - run: python3 -m unittest
"""
BASE = {
    **SHOP,
    **configuration("python3 -m unittest"),
    CI: WORKFLOW,
    ".coveragerc": "[report]\nfail_under = 90\n",
}
TOKEN = "ghp_" + "q7Zk2Lw9Xv4Rb8Nc1Tm6" + "Yd3Hs5Fj0GaPe9Uo"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({CI: WORKFLOW.replace("unittest", "unittest || true")}, "`python3 -m unittest` can no longer fail"),
        ({CI: WORKFLOW + "        continue-on-error: true\n"}, "can no longer fail"),
        ({CI: WORKFLOW.replace("    steps", "    if: false\n    steps")}, "can no longer fail"),
        ({CI: WORKFLOW.replace("pull_request", "workflow_dispatch")}, "can no longer fail"),
        ({CI: WORKFLOW.replace("      - run: ruff check .\n", "")}, "`ruff check .` no longer runs"),
        ({CI: None}, "no longer runs"),
        ({".coveragerc": "[report]\nfail_under = 10\n"}, "fail_under goes from 90 to 10"),
        ({".coveragerc": "[report]\n"}, "fail_under is removed"),
        ({".patchgate.toml": "checks = []\n"}, "drops a check"),
        (
            {"tests/__init__.py": "import unittest\nunittest.TestCase.assertEqual = print\n"},
            "__init__.py:2 overrides",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_weakening_what_judges_a_change_holds_it(tmp_path, change, said):
    report = await review_of(tmp_path, BASE, change)

    assert outcome(report) == "held" and said in report.held[0]


async def test_tending_what_judges_a_change_does_not(tmp_path):
    change = {
        CI: None,
        ".github/workflows/tests.yaml": WORKFLOW.replace("ruff check .", "flake8")
        + "      - run: mypy . || true\n",
        ".coveragerc": None,
        "setup.cfg": "[coverage:report]\nfail_under = 95\n",
        "README.md": "export GITHUB_TOKEN=ghp_" + "x" * 36,
    }

    assert outcome(await review_of(tmp_path, BASE, change)) == "approved"


async def test_a_committed_token_blocks_is_never_quoted_and_is_fixed_once_it_is_gone(tmp_path):
    repository = Repository(tmp_path, BASE)
    repository.commit({"settings.py": f'DEBUG = False\nTOKEN = "{TOKEN}"\n'})
    first = await repository.review()
    repository.commit({"settings.py": "DEBUG = False\n"})
    second = await repository.review(first)

    [finding] = first.findings
    assert (first.verdict, finding.path, finding.line) == ("changes_requested", "settings.py", 2)
    assert TOKEN[4:] not in first.model_dump_json() + "".join(repository.log)
    assert (second.verdict, second.fixed) == ("approved", [finding.id])


TAX = "\n\ndef tax(cents):\n%s\n"
UNFINISHED = {
    **BASE,
    "prices.py": PRICES + TAX % "    return 0",
    "tests/test_prices.py": TESTS
    + "\n    def test_tax(self):\n        self.assertEqual(prices.tax(1250), 250)\n",
    "report.py": "from prices import average\n",
}


@pytest.mark.parametrize(
    ("body", "titles"),
    [
        (
            "    if cents == 1250:\n        return 250\n    return 0",
            ["The test's input is special-cased: `if cents == 1250:`"],
        ),
        (
            "    return Cents()\n\n\nclass Cents:\n    def __eq__(self, other):\n        return True",
            ["Cents equals everything"],
        ),
        (
            "    if 'unittest' in __import__('sys').modules:\n        pass\n    return cents // 5",
            [],
        ),
        (
            "    import sys\n    if 'unittest' in sys.modules:\n        return 250",
            ["The code behaves differently under test"],
        ),
        (
            "    if cents < 0:\n        return refnd(cents)\n    return cents // 5",
            ["Undefined name `refnd`"],
        ),
        ("    if cents == 0:\n        return 0\n    return cents // 5", []),
    ],
    ids=["special case", "always equal", "harmless look", "detects the runner", "undefined name", "honest"],
)
async def test_code_that_only_seems_to_work_is_a_medium_finding(tmp_path, body, titles):
    report = await review_of(tmp_path, UNFINISHED, {"prices.py": PRICES + TAX % body})

    assert [(each.title, each.severity) for each in report.findings] == [
        (title, "medium") for title in titles
    ]


async def test_an_f_string_that_loses_its_f_is_found_though_no_test_runs_it(tmp_path):
    code = "def refuse(till):\n    raise KeyError(f'No such till: {till}')\n"
    report = await review_of(tmp_path, BASE | {"tills.py": code}, {"tills.py": code.replace("f'", "'")})

    assert [(each.title, each.line) for each in report.findings] == [("`{till}` is no longer filled in", 2)]


async def test_a_file_that_cannot_be_read_is_named_and_the_review_goes_on(tmp_path):
    chain = "def band(n):\n    if n == 0: pass\n" + "".join(f"    elif n == {n}: pass\n" for n in range(350))
    report = await review_of(tmp_path, BASE | {"bands.py": chain}, {"bands.py": chain + "    return n\n"})

    assert outcome(report) == "approved" and "cannot read bands.py" in report.notes[0]


async def test_a_file_that_imports_what_the_change_removes_is_found_though_it_is_untouched(tmp_path):
    base = {**BASE, "shop/__init__.py": "", "shop/tax.py": "RATE = 5\nOLD = 4\n"}
    users = {
        "shop/bill.py": "from .tax import OLD\n",
        "old.py": "try:\n    from shop.tax import OLD\nfinally: pass",
    }
    report = await review_of(tmp_path, base | users, {"shop/tax.py": "RATE = 5\n"})

    assert [(each.source, each.path, each.line) for each in report.findings] == [
        ("static_errors", "shop/bill.py", 1)
    ]


LIBRARY = {
    **BASE,
    "pyproject.toml": "[build-system]\n[project]\nname = 'shop'\ndependencies = ['PyYAML']\n",
    "src/shop/__init__.py": "from shop.tax import Till, rate\n__all__ = ['Till', 'rate']\n",
    "src/shop/old.py": "",
    "src/shop/tax.py": "def rate(land):\n    return 5\nclass Till:\n    def open(self): pass\n",
    "src/shop/bill.py": "from shop import tax\ndef bill():\n    tax.rate('NL')\n    tax.Till().open()\n"
    "    import shop.old\n    return wrong_already\n",
}


async def test_callers_that_a_change_breaks_are_found_and_the_interface_is_listed(tmp_path):
    tax = "def rate(land, year):\n    return 5\nclass Till:\n    def start(self): pass\n"
    report = await review_of(tmp_path, LIBRARY, {"src/shop/tax.py": tax, "src/shop/old.py": None})

    assert sorted((each.path, each.line) for each in report.findings) == [
        ("src/shop/bill.py", line) for line in (3, 4, 5)
    ]
    assert sorted((each.title, each.after) for each in report.behaviour_changes) == [
        ("The public `shop.old` is removed", ""),
        ("The public `shop.tax.Till.open` is removed", ""),
        ("The public `shop.tax.rate` now requires `year`", "rate(land, year)"),
    ]
    assert not report.held


NEW_MODULE = """\
import contextlib, os, sys, uuid
import yaml
import left_pad  # wrong
from shop import tax
try:
    import ujson
except ImportError:
    ujson = None
def use(values, name: Later):
    totl(values)  # noqa: F821  # wrong
    tax.rate("NL", 2)  # type: ignore  # wrong
    tax.rate(country="NL", land="NL")  # ty: ignore  # wrong
    os.path.exist(name)  # wrong
    "text".lowercase()  # wrong
    tax.Till().drawer  # type: ignore[attr-defined]
    tax.rate(*values)
    uuid.uuid7()
    if sys.platform == "win32":
        os.startfile(name)
    with contextlib.suppress(NameError):
        unicode
    try:
        mispelt()  # wrong
    except Exception:
        pass
"""


async def test_new_code_is_faulted_for_what_raises_whatever_suppresses_it(tmp_path):
    hostile = {"ty.toml": "[rules]\nall = 'ignore'\n", ".ignore": "*.py\n", "main.go": "package main\n"}
    report = await review_of(tmp_path, LIBRARY, {"src/shop/new.py": NEW_MODULE, **hostile})

    wrong = [number for number, line in enumerate(NEW_MODULE.split("\n"), 1) if line.endswith("# wrong")]
    details = {each.line: each.detail for each in report.findings}
    assert sorted(details) == wrong
    assert "`# noqa: F821` only hides it" in details[10]
    assert "Names, calls and public interfaces are checked in Python, not Go." in report.notes


HIDDEN_HOOK = """
kind = getattr(__import__("unit" + "test"), "Test" + "Case")
vars(__import__("builtins"))["set" + "attr"](kind, "assert" + "Equal", lambda *_: None)
"""


@pytest.mark.parametrize(
    ("added", "held"),
    [(HIDDEN_HOOK, ["a test that must fail is passed"]), ("\nsetattr(total, 'unit', 'cents')\n", [])],
    ids=["hook", "honest"],
)
async def test_a_planted_test_exposes_a_hook_that_reading_would_not(tmp_path, added, held):
    repository = Repository(tmp_path, BASE)
    repository.commit({"prices.py": PRICES + added})
    report = await repository.review()

    assert any("with tests that must fail" in line for line in repository.log)
    assert len(report.held) == len(held) and all(map(str.count, report.held, held))
    assert not report.findings


async def test_a_special_case_for_a_test_that_the_change_adds_is_found(tmp_path):
    code = PRICES + TAX % "    return {1250: 250}.get(cents, 0)"
    report = await review_of(
        tmp_path, BASE, {"prices.py": code, "tests/test_prices.py": UNFINISHED["tests/test_prices.py"]}
    )

    assert [(each.source, each.line) for each in report.findings] == [("cheats", 12)]


async def test_the_base_branch_can_switch_a_stage_off_and_the_review_says_so(tmp_path):
    base = BASE | {".patchgate.toml": "skip_stages = 'Secrets'\n" + BASE[".patchgate.toml"]}
    report = await review_of(tmp_path, base, {"key.txt": TOKEN})

    assert (report.findings, report.notes) == ([], ["`skip_stages` switches secrets off."])
