"""How tests are rewritten and varied, and what a difference counts as. Nothing here needs a sandbox."""

import ast
import re
from textwrap import dedent

import pytest

from patchgate_runner.config.file import Check
from patchgate_runner.core import syntax
from patchgate_runner.core.change import FileChange
from patchgate_runner.core.coverage import Reached
from patchgate_runner.core.results import CaseId
from patchgate_runner.core.varied import choice, hints, report
from patchgate_runner.core.varied.declarations import Declaration, is_declared
from patchgate_runner.core.varied.differences import Observed, difference
from patchgate_runner.core.varied.inputs import outside_inputs
from patchgate_runner.core.varied.made_up import made_up_seeds
from patchgate_runner.core.varied.reproduction import reproducing_module
from patchgate_runner.core.varied.seeds import seed_from
from patchgate_runner.core.varied.trials import END, Event, Trial
from patchgate_runner.core.varied.values import Hints
from patchgate_runner.core.varied.variations import Material, variations
from patchgate_runner.ecosystems.commands import describe
from patchgate_runner.ecosystems.python.narrowing import narrowed


def seed(source, suite=""):
    return seed_from(CaseId("", "test_a.py", suite, "test_it"), ast.parse(dedent(source)))


def varied(source, inputs=None, others=""):
    found = seed(source)
    trees = [ast.parse(others)]
    material = Material(Hints([50], ["%"]), hints.arguments_in(trees, {"f"}), hints.imports_in(trees))
    every = variations(found.source, inputs or {}, material, 5000)
    return found, {each.applied(found.source): each for each in every}


def test_a_seed_keeps_only_what_its_test_needs():
    found = seed(
        """
        import pytest
        from shop import brand_new, total
        RATE, ROWS = 2, [1]
        UNUSED = brand_new()
        @pytest.fixture(autouse=True)
        def clean(): pass
        class Base:
            def test_it(self): assert total(ROWS) == 1
            def test_other(self): brand_new()
        class TestShop(Base): pass
        """,
        "TestShop",
    )

    assert (
        "brand_new" not in found.module and "def clean" in found.module and "class TestShop" in found.module
    )
    assert outside_inputs(found.source) == ["ROWS"]


@pytest.mark.parametrize(
    ("body", "recorded"),
    [
        ("assert not f(1) == 2, 'why'", "_varied.seen(1, f(1))"),
        ("self.assertEqual(3, f(1), msg)", "_varied.seen(1, f(1))"),
        ("self.assertRaises(E, f, 1)", "with _varied.raising(2):\n        _varied.seen(1, f(1))"),
        (
            "with pytest.raises(E) as e: del f[1]\n    assert e.value",
            "with _varied.raising(1):\n        del f[1]",
        ),
        (
            "try: del f[1]\n    except E as e: assert e.text\n    else: assert False",
            "with _varied.raising(1):\n        del f[1]",
        ),
        ("m.assert_called_once()", "pass"),
        ("if not f(1): self.fail()", "_varied.seen(1, f(1))"),
    ],
)
def test_assertions_record_and_no_longer_judge(body, recorded):
    assert seed(f"def test_it():\n    {body}").source == f"def test_it():\n    {recorded}"


def test_inputs_are_varied_and_expected_values_are_not():
    source = "def test_it(n):\n    want = 'wänt'\n    assert f('é 12', [1, -2], n, key=True) == want"
    _, texts = varied(source, {"n": ["[7]"]}, "from a import B\nf(sep=',')\nf(sep=unknown)\nf(sep=B)")

    for wanted in (
        "f('é 50',",
        "f('é 12%',",
        "iter([1, -2])",
        "[], n",
        "n)",
        "key=False",
        "sep=','",
        "n = [49]",
        "from a import B",
    ):
        assert any(wanted in text for text in texts), wanted
    assert all("want = 'wänt'" in text and "unknown" not in text for text in texts)


def test_a_text_is_cut_and_spliced_and_its_numbers_change_their_form():
    _, texts = varied("def test_it():\n    assert f('de;q=0.5')", others="f('en, fr')\nf('\\udcff')")

    for wanted in ("'de;q=1'", "en, fr", "'de;q=0.50'"):
        assert any(wanted in text for text in texts), wanted
    assert varied("def test_it():\n    assert f('\\udcff')")[1]


def test_with_time_to_spare_a_text_is_changed_in_several_places():
    _, texts = varied("def test_it():\n    assert f('1-5/2')")

    assert any(re.search(r"f\('(?!1-)\d+-\d+/(?!2')\d+'\)", text) for text in texts)


@pytest.mark.parametrize(
    ("code", "calls"),
    [
        ("def f(a: list[int], *, b: str | None, c=1): pass", ["f([3, 3], b='one two')"]),
        (
            "class C:\n def __init__(self, a: App): pass\n def m(self): pass",
            ["type(C(MagicMock()))", "C(MagicMock()).m()"],
        ),
        ("def run_length(a: list, b: tuple[int, ...]): yield", ["[*islice(run_length([1, 2], (3, 3)), 20)]"]),
        ("class C(Base):\n @staticmethod\n def m(a: int): pass", ["C.m(3)"]),
        ("def f(untyped): pass", []),
        ("def _f(): pass\ndef main(): pass\nasync def g(): pass", []),
    ],
)
def test_a_call_is_made_up_from_the_types_that_a_signature_states(code, calls):
    seeds = made_up_seeds("src/shop.py", ast.parse(code), {1, 2, 3}, "test_a.py")

    assert [each.source.partition("seen(1, ")[2][:-1] for each in seeds] == calls


def test_a_regular_expression_suggests_the_words_that_it_matches():
    patch = '@@ -0,0 +1 @@\n+RULE = r"(NOT\\s+)?(BETWEEN|[a-z]{1,3})\\$\\b"'

    assert {"NOT", "BETWEEN", "$"} <= set(
        hints.hints_in([FileChange("a.py", "modified", patch=patch)], {}).words
    )


def trial(*events, calls=None):
    digest = hash(tuple((each.site, each.text) for each in events))
    return Trial(
        seed=0, trial=0, digest=digest, ending="", accident=False, seconds=0, events=events, calls=calls or {}
    )


def value(text):
    return Event(site=1, text=text, says_no=text == "False")


def raised(origin, line=9):
    return Event(site=END, text="KeyError", origin=origin, place=("a.py", line), says_no=True)


NO_LENGTH = raised("accident").model_copy(update={"message": "object of type 'list_iterator' has no len()"})


def judged(call, before, after, *, plain=("3", "3"), signature="f(x)"):
    found, texts = varied("def test_it():\n    assert f([1, 2]) == 3")
    [variation] = [each for text, each in texts.items() if f"seen(1, {call})" in text][:1]
    kind = "list_iterator" if "iter" in call else "list"
    head, plain_head = (
        trial(after, calls={"a.py:1": {"x": kind}}),
        trial(value(plain[1]), calls={"a.py:1": {"x": "list"}}),
    )
    observed = Observed(found, variation, trial(before), head, trial(value(plain[0])), plain_head)
    return difference(observed, {"a.py": frozenset({2})}, {"a.py": ast.parse(f"def {signature}: pass")})


@pytest.mark.parametrize(
    ("call", "before", "after", "more", "expected"),
    [
        ("f([])", value("0"), raised("accident"), {}, "always"),
        ("f([])", value("0"), raised("accident"), {"plain": ("3", "4")}, "always"),
        ("f([])", raised("own error"), raised("accident").model_copy(update={"text": "X"}), {}, "always"),
        ("f(iter([1, 2]))", value("3"), value("0"), {}, "always"),
        ("f([])", value("0"), value("1"), {}, "undeclared"),
        ("f([])", value("0"), raised("refusal"), {}, "undeclared"),
        ("f([])", value("0"), raised("refusal", line=2), {}, "listed"),
        ("f([-1, 2])", value("1"), raised("accident"), {}, "listed"),
        ("f([])", value("0"), raised("accident"), {"signature": "_f(x)"}, "listed"),
        ("f(iter([1, 2]))", value("3"), raised("accident"), {"signature": "f(x: list[int])"}, "listed"),
        ("f(iter([1, 2]))", value("0"), raised("accident"), {}, "listed"),
        ("f(iter([1, 2]))", value("3"), raised("accident"), {}, "always"),
        ("f(iter([1, 2]))", value("3"), NO_LENGTH, {"signature": "f(x, y=[n for n in ()])"}, "listed"),
        ("f(iter([1, 2]))", value("3"), NO_LENGTH, {"signature": "f(x, *iterables)"}, "always"),
        ("f([])", value("'shop 4.9'"), value("'shop 4.10.dev1+ge3cf124b8'"), {}, "listed"),
        ("f([])", value("{'_a': 1, '_b': 2}"), value("{'_a': 1, '_b': 2, '_c': 3}"), {}, "listed"),
        ("f([])", value("0"), value("'Failed in a.py:2'"), {}, "undeclared"),
        ("f([1.0, 2])", value("3"), raised("accident"), {}, "listed"),
        ("f([])", value("0"), value("1"), {"plain": ("3", "4")}, "nothing"),
        ("f([])", value("{1: 2, 3: 4}"), value("{3: 4, 1: 2}"), {}, "nothing"),
        ("f([])", value("[0.3]"), value("[0.30000000000000004]"), {}, "nothing"),
    ],
)
def test_what_a_difference_counts_as(call, before, after, more, expected):
    found = judged(call, before, after, **more)
    counts = found and tuple(report.is_finding(found, declared=each) for each in (False, True))

    names = {(True, True): "always", (True, False): "undeclared", (False, False): "listed", None: "nothing"}
    assert names[counts] == expected


@pytest.mark.parametrize(
    ("failure", "declared"),
    [
        ("AssertionError: assert 1 == 2", ["result", "refusal", "acceptance"]),
        ("Failed: DID NOT RAISE <class 'KeyError'>", ["refusal", "acceptance"]),
        ("TypeError: f() got an unexpected keyword argument 'key'", ["acceptance"]),
        ("", ["result", "refusal", "acceptance"]),
    ],
)
def test_a_test_declares_differences_of_the_kind_that_it_fails_by(failure, declared):
    kinds = {
        "result": judged("f([])", value("0"), value("1")),
        "refusal": judged("f([])", value("0"), raised("refusal")),
        "acceptance": judged("f([])", raised("refusal"), value("0")),
    }

    assert [kind for kind in kinds if is_declared(kinds[kind], [Declaration(failure)], {})] == declared


@pytest.mark.parametrize(
    ("turns", "declared"),
    [({"to yes"}, False), ({"to no"}, True), ({"to yes", "to no"}, True), ({"other"}, True), (set(), True)],
)
def test_a_test_that_shows_only_more_being_accepted_declares_no_loss(turns, declared):
    lost = judged("f([])", value("True"), value("False"))

    assert is_declared(lost, [Declaration("assert False", None, frozenset(turns))], {}) == declared


def test_an_input_that_no_longer_works_is_listed_beside_one_that_now_does():
    gained, lost = (
        judged("f([])", value("False"), value("True")),
        judged("f([1])", value("True"), value("False")),
    )

    assert list(report.by_cause([gained, gained, lost], {}).values()) == [[gained, gained], [lost]]


def refusing(_):
    raise KeyError


@pytest.mark.parametrize(
    ("before", "after", "old", "new"),
    [
        (value("0"), value("1"), lambda _: 0, lambda _: 1),
        (value("range(0, 1)"), value("range(0, 2)"), lambda _: range(1), lambda _: range(2)),
        (value("0"), raised("accident"), lambda _: 0, refusing),
        (raised("refusal"), value("0"), refusing, lambda _: 0),
    ],
)
def test_a_reproduction_passes_on_the_old_code_and_fails_on_the_new(before, after, old, new):
    code = reproducing_module(judged("f([])", before, after)) + "test_it()"

    exec(code, {"f": old})
    with pytest.raises((AssertionError, KeyError)):
        exec(code, {"f": new})


def test_the_only_test_of_a_line_is_chosen_before_many_that_are_alike():
    common, rare = frozenset({("a.py", 1)}), frozenset({("a.py", 1), ("a.py", 2)})
    tests = {CaseId("", "t.py", "", f"test_many[{n}]"): Reached(common) for n in range(50)}
    tests |= {
        CaseId("", "t.py", "", name): each
        for name, each in [
            ("test_rare", Reached(rare)),
            ("test_slow", Reached(rare, seconds=9)),
            ("test_other", Reached()),
        ]
    }

    assert [test.name[:9] for test in choice.ranked(tests, {}, 2)] == ["test_rare", "test_many"]


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (
            "export A=1; python3 -m pytest -k x --ds=s t && ruff .",
            "export A=1; python3 -m pytest --ds=s -q --continue-on-collection-errors t/v.py::f",
        ),
        ("python3 -m unittest -f", "python3 -m unittest t/v.py"),
        ("python3 -m unittest discover -s t -v", "python3 -m unittest discover -s t -p v.py"),
        ("python3 manage.py test shop", "python3 manage.py test --noinput --pattern v.py"),
        ("go test ./...", None),
    ],
)
def test_a_checks_command_is_narrowed_to_the_varied_file(run, expected):
    assert narrowed(describe(Check(name="tests", run=run), {}), ["t/v.py::f"], "v.py") == expected


def test_a_finaliser_that_parses_cannot_run_in_the_middle_of_a_parse():
    # It stands for another thread, which gets its turn there.
    class Litter:
        def __del__(self):
            ast.parse("1")

    litter = Litter()
    litter.cycle = litter
    del litter

    assert len(syntax.parse("x = [[(1, 2)]]\n" * 5000).body) == 5000
