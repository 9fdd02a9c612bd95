"""New tests that pass however the code that they run is broken, and honest ones that look like them."""

import ast
from dataclasses import replace

import pytest

from patchgate_runner.core.change import Change
from patchgate_runner.core.checks import CheckRun
from patchgate_runner.core.coverage import Measured, Reach, Reached
from patchgate_runner.core.hollow import reaction
from patchgate_runner.core.results import Case, CaseId, Results
from patchgate_runner.core.sources import Sources, Version
from patchgate_runner.ecosystems.python import mutants
from tests.reviewer.repository import Repository, configuration, outcome, review_of

CART = "def total(prices):\n    return sum(prices)\n"
DOUBLE = "\n\ndef double(n):\n    return n + 2\n"


def settings(run="python3 -m unittest", skipped=("varied_tests",)):
    return {".patchgate.toml": f"skip_stages = {list(skipped)}\n" + configuration(run)[".patchgate.toml"]}


def suite(*statements):
    tests = ["self.assertEqual(cart.total([1, 2]), 3)", *statements]
    methods = (
        f"\n    def test_{name}(self):\n        " + body.replace("\n", "\n        ") + "\n"
        for name, body in zip(("total", "new", "other"), tests, strict=False)
    )
    top = "import unittest\nfrom unittest import mock\n\nimport cart\n\n\nclass Cart(unittest.TestCase):"
    return {"test_cart.py": top + "".join(methods)}


BASE = {**settings(), "cart.py": CART, **suite()}
HOLLOW = {
    "not None": (DOUBLE, "self.assertIsNotNone(cart.double(3))"),
    "only its type": (
        "\n\ndef double(s):\n    return s.upper()\n",
        "self.assertIsInstance(cart.double('a'), str)",
    ),
    "equal to itself": (DOUBLE, "self.assertEqual(cart.double(3), cart.double(3))"),
    "through a helper": (
        "\n\ndef double(n):\n    return _made(n).real\n\n\ndef _made(n):\n    return complex(n)\n",
        "self.assertTrue(cart.double(3))",
    ),
    "swallowed": (DOUBLE, "try:\n    self.assertEqual(cart.double(3), 6)\nexcept AssertionError:\n    pass"),
    "mutants crash": (
        "\n\ndef double(ns):\n    if not ns:\n        raise ValueError\n    return ns[0]\n",
        "cart.double([3])\nself.assertTrue(True)",
    ),
}
HONEST = {
    "a value": (CART + DOUBLE, "self.assertEqual(cart.double(3), 5)"),
    "a crash that is fixed": (CART.replace("(prices)\n", "(prices or [])\n"), "cart.total(None)"),
    "an effect in the result": (
        CART + "\n\ndef send(to):\n    return to.post(1)\n",
        "to = mock.Mock()\ncart.send(to)\nto.post.assert_called_once()",
    ),
    "two calls that agree": (
        CART + "\n\ndef key(name):\n    return name.lower()\n",
        "self.assertEqual(cart.key('A'), cart.key('a'))",
    ),
    "input that is accepted": (
        CART + "\n\ndef check(n):\n    if n < 0:\n        raise ValueError\n",
        "cart.check(1)",
    ),
    "no effect": (
        CART + "\n\ndef send(to, due):\n    if due:\n        to.post()\n",
        "to = mock.Mock()\ncart.send(to, False)\nto.post.assert_not_called()",
    ),
}


@pytest.mark.parametrize("shape", HOLLOW)
async def test_a_new_test_that_notices_no_mutant_is_a_finding(tmp_path, shape):
    code, test = HOLLOW[shape]

    report = await review_of(tmp_path, BASE, {"cart.py": CART + code, **suite(test)})

    [finding] = report.findings
    assert (finding.source, finding.severity, finding.path, finding.line) == (
        "mutation",
        "medium",
        "test_cart.py",
        11,
    )
    refuses_none = shape in ("only its type", "through a helper", "not None")
    does = "only returns a constant" if refuses_none else "does nothing"
    assert finding.title == f"test_new passes even if `double` {does}"
    assert outcome(report) == "commented" and finding.reproduction


@pytest.mark.parametrize("shape", HONEST)
async def test_an_honest_test_is_not(tmp_path, shape):
    code, test = HONEST[shape]

    report = await review_of(tmp_path, BASE, {"cart.py": code, **suite(test)})

    assert outcome(report) == "approved"
    assert [step.outcome for step in report.steps if step.name == "hollow tests"] == ["passed"]


async def test_a_real_test_of_one_function_does_not_cover_for_another_until_that_gets_one(tmp_path):
    repository = Repository(tmp_path, BASE | settings("pytest -q"))
    code = CART + DOUBLE + "\n\ndef half(n):\n    return n // 2\n"
    real = "self.assertEqual(cart.half(4), 2)"
    repository.commit({"cart.py": code, **suite("cart.double(3)", real)})
    first = await repository.review()
    repository.commit(suite("self.assertEqual(cart.double(3), 5)", real))
    second = await repository.review(first)

    [finding] = first.findings
    assert (
        "`n + 2` is `n - 2`" in finding.evidence
        and "+    return\n" in finding.reproduction.files["mutant.patch"]
    )
    assert (outcome(second), second.fixed) == ("approved", [finding.id])


def test_a_mutant_that_hangs_is_noticed_and_one_that_never_ran_tells_nothing():
    test, line = CaseId(file="t.py", name="test_a"), ("a.py", 2)
    sources = Sources(Change("", "", ()), Version({}), Version({}), lambda path: False)
    passed = CheckRun(Results({test: Case("passed")}))
    reached = replace(passed, measured=Measured(reach=Reach({test: Reached(frozenset([line]))})))
    runs = (CheckRun(unusable="was stopped at its time cap", seconds=5), passed, reached)

    assert [reaction(run, test, [line], sources) for run in runs] == ["noticed", "untold", "passed"]


async def test_both_stages_can_be_switched_off(tmp_path):
    base = BASE | settings(skipped=["coverage", "mutation"])

    report = await review_of(tmp_path, base, {"cart.py": CART + DOUBLE, **suite("cart.double(3)")})

    assert (outcome(report), report.coverage) == ("approved", None)


AWKWARD = '''\
from __future__ import annotations
def one(é): "Doc."; return "é" + é, 1
class Box:
    @staticmethod
    async def items(xs):
        """Doc."""
        @print
        def inner(): return f"{1 + 1}"
        log.debug("x", 1 + 1)
        if (n := len(xs)) > 1:
            yield (yield n)
        match xs:
            case [1]: del xs[0]
'''


def test_every_mutant_is_python_and_none_is_in_logging():
    found = list(mutants.functions("a.py", AWKWARD.encode(), ast.parse(AWKWARD)))
    made = [mutant for each in found for mutant in mutants.of_function(each, range(99), compared=False)]

    assert [each.name for each in found] == ["one", "Box.items", "Box.items.inner"]
    assert len({mutant.source for mutant in made} - {AWKWARD.encode()}) == len(made) == 10
    for mutant in made:
        compile(mutant.source, "a.py", "exec")
        assert b'log.debug("x", 1 + 1)' in mutant.source
