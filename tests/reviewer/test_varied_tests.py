"""Regressions that the repository's own tests miss, found by running those tests with other inputs."""

import subprocess

import pytest

from patchgate_testkit.model import ScriptedModel, second_look
from tests.reviewer.repository import PRICES, SHOP, TESTS, Repository, configuration, outcome, review_of

FIRST_APART = PRICES.replace("sum(prices)", "prices[0] + sum(prices[1:])")
FEES = "def fee(amount):\n    return 0 if amount >= 50 else 5\n"
FEE_TESTS = """\
import pytest

from fees import fee


@pytest.fixture
def bonus():
    return object()


@pytest.mark.parametrize(("amount", "expected"), [(20, 5), (80, 0)])
def test_fee(amount, expected, bonus):
    assert fee(amount) == expected
"""
WITH_PYTEST = {"fees.py": FEES, "test_fees.py": FEE_TESTS, **configuration("pytest -q")}
OFF_BY_ONE = {"fees.py": FEES.replace(">=", ">")}


def said_by_the_stage(report):
    return [(step.outcome, step.detail) for step in report.steps if step.name == "varied tests"]


@pytest.mark.in_full
async def test_a_new_exception_holds_the_review_until_it_is_fixed(tmp_path):
    repository = Repository(tmp_path, SHOP)
    repository.commit({"prices.py": FIRST_APART})
    first = await repository.review()
    [found] = first.findings
    repository.write(found.reproduction.files)
    by_hand = subprocess.run(found.reproduction.command, shell=True, cwd=repository.path, capture_output=True)
    repository.git("clean", "-fdxq")
    repository.commit({"README.md": "Prices.\n"})
    second = await repository.review(first)
    repository.commit({"prices.py": PRICES.replace("sum(prices)", "sum(each for each in prices)")})
    third = await repository.review(second)

    assert (outcome(first), found.severity, found.proof) == ("held", "medium", "reproduced")
    assert (found.title, found.path, found.line) == (
        "`prices.total([])` now raises IndexError",
        "prices.py",
        2,
    )
    assert found.evidence.startswith("At the merge base: 0\n")
    assert by_hand.returncode and b"IndexError" in by_hand.stderr
    assert (outcome(second), [(each.id, each.carried) for each in second.findings]) == (
        "held",
        [(found.id, True)],
    )
    assert (outcome(third), third.fixed) == ("approved", [found.id])


async def test_another_result_is_a_finding_until_a_test_declares_it_and_then_only_informs(tmp_path):
    repository = Repository(tmp_path, WITH_PYTEST)
    repository.commit(OFF_BY_ONE)
    first = await repository.review()
    repository.commit({"test_fees.py": FEE_TESTS.replace("(80, 0)", "(80, 0), (50, 5)")})
    second = await repository.review(first)

    [found], [listed] = first.findings, second.behaviour_changes
    assert outcome(first) == "held" and "with `50` in place of" in found.detail
    assert (outcome(second), second.fixed) == ("approved", [found.id])
    assert (listed.before, listed.after, listed.line) == ("0", "5", 2)


POSTAGE = "\n\ndef postage(grams):\n    return grams // 100\n"


@pytest.mark.parametrize(
    ("code", "test"),
    [
        (FEES.replace("(amount)", "(amount, member=False)") + POSTAGE, "fee(20, member=True) == 5"),
        (FEES + POSTAGE.replace("100", "10"), "__import__('fees').postage(10) == 1"),
    ],
    ids=["of a new parameter", "of another function"],
)
async def test_a_test_that_is_about_something_else_declares_nothing(tmp_path, code, test):
    repository = Repository(tmp_path, WITH_PYTEST | {"fees.py": FEES + POSTAGE})
    tests = f"{FEE_TESTS}\n\ndef test_new():\n    assert {test}\n"
    repository.commit({"fees.py": code.replace(">=", ">"), "test_fees.py": tests})
    first = await repository.review()
    repository.commit({"README.md": "Fees.\n"})
    second = await repository.review(first)

    assert [(each.before, each.after) for each in first.findings] == [("0", "5")]
    assert (outcome(second), second.fixed) == ("held", [])


async def test_a_new_test_behind_one_that_hangs_on_the_old_code_still_declares(tmp_path):
    waits = "\n\ndef wait():\n    while %s:\n        pass\n"
    tests = FEE_TESTS + "\n\ndef test_wait():\n    assert __import__('fees').wait() is None\n"
    tests += "\n\ndef test_limit():\n    assert fee(50) == 5\n"
    change = {"fees.py": OFF_BY_ONE["fees.py"] + waits % False, "test_fees.py": tests}
    report = await review_of(tmp_path, WITH_PYTEST | {"fees.py": FEES + waits % True}, change)

    assert report.findings == [] and report.behaviour_changes


async def test_an_assertion_in_a_helper_that_the_project_ships_is_no_accident(tmp_path):
    helper = "import unittest\n\nfrom fees import fee\n\n\ndef costs(amount, due):\n"
    helper += "    unittest.TestCase().assertEqual(fee(amount), due)\n"
    tests = "from kit import costs\n\n\ndef test_free():\n    costs(80, 0)\n"
    base = WITH_PYTEST | {"kit.py": helper, "test_fees.py": tests}
    declaring = tests + "\n\ndef test_limit():\n    costs(50, 5)\n"
    report = await review_of(tmp_path, base, OFF_BY_ONE | {"test_fees.py": declaring})

    assert report.findings == [] and "now raises AssertionError" in report.behaviour_changes[0].title


async def test_an_old_test_that_begins_to_pass_declares_the_difference(tmp_path):
    tests = FEE_TESTS.replace("(80, 0)", "(80, 0), (50, 5)")
    report = await review_of(tmp_path, WITH_PYTEST | {"test_fees.py": tests}, OFF_BY_ONE)

    assert (outcome(report), len(report.behaviour_changes)) == ("approved", 1)


async def test_another_result_that_an_old_test_lets_through_is_a_finding(tmp_path):
    tests = "from fees import fee\n\n\ndef test_fee():\n    assert fee(50) < 10\n"
    report = await review_of(tmp_path, WITH_PYTEST | {"test_fees.py": tests}, OFF_BY_ONE)

    [found] = report.findings
    assert found.title == "`fee(50)` gives another result" and "test_fee as it is." in found.detail


async def test_chance_time_and_a_deliberate_refusal_are_no_findings(tmp_path):
    code = "import os, time\n\n\ndef ticket(n):\n    return n if n == 2 else (os.urandom(4), time.time())\n"
    tests = TESTS + "\n    def test_ticket(self):\n        self.assertEqual(prices.ticket(2), 2)\n"
    refusing = PRICES.replace(
        "    return sum", "    if prices == []:\n        raise ValueError\n    return sum"
    )
    base = SHOP | {"prices.py": PRICES + code, "tests/test_prices.py": tests}
    report = await review_of(tmp_path, base, {"prices.py": refusing + code.replace("n == 2", "2 == n")})

    assert (outcome(report), report.findings) == ("approved", [])
    assert [each.title for each in report.behaviour_changes] == ["`prices.total([])` now raises ValueError"]


async def test_what_the_sandbox_forbids_is_no_finding(tmp_path):
    writes = FEES.replace(
        "    return", "    if amount == 50:\n        open('/usr/fees.log', 'w')\n    return"
    )
    report = await review_of(tmp_path, WITH_PYTEST, {"fees.py": writes})

    assert report.findings == [] and "Errno" in report.behaviour_changes[0].after


async def test_a_traceback_whose_lines_have_moved_is_no_finding(tmp_path):
    code = "import traceback\n\n\ndef share(n):\n    try:\n        return 8 // n\n"
    code += "    except Exception:\n        return traceback.format_exc()\n"
    tests = "from fees import share\n\n\ndef test_share():\n    assert share(2) == 4\n"
    base = WITH_PYTEST | {"fees.py": code, "test_fees.py": tests}
    report = await review_of(tmp_path, base, {"fees.py": code.replace("return 8 // n", "return int(8 // n)")})

    assert (outcome(report), report.findings) == ("approved", [])
    assert "quotes where in the code" in report.behaviour_changes[0].title


async def test_an_iterator_that_is_read_twice_is_a_finding_and_text_is_never_made_one(tmp_path):
    code = "def total(prices, label):\n    return sum(prices)\n"
    tests = "import cart\n\n\ndef test_total():\n    some, label = [1, 2], str(7)\n"
    tests += "    assert cart.total(some, label) == 3\n"
    base = {"cart.py": code, "test_cart.py": tests, **configuration("pytest -q")}
    twice = code.replace("    return", "    label.strip()\n    any(each < 0 for each in prices)\n    return")
    report = await review_of(tmp_path, base, {"cart.py": twice})

    assert [finding.after for finding in report.findings] == ["0"]
    assert "iter(" in report.findings[0].detail and "iter(label)" not in report.model_dump_json()


WORDS = "def first(line):\n    return ''.join(line.split()[:1])\n"
FIRST_BY_INDEX = WORDS.replace("''.join(line.split()[:1])", "line.split()[0]")


async def test_an_input_that_a_test_reads_from_a_file_is_varied(tmp_path):
    tests = "import words\n\n\ndef test_lines():\n    for line in open('lines.txt'):\n"
    tests += "        assert words.first(line)\n"
    base = {"words.py": WORDS, "test_words.py": tests, "lines.txt": "to be\n", **configuration("pytest -q")}
    report = await review_of(tmp_path, base, {"words.py": FIRST_BY_INDEX})

    assert [finding.title for finding in report.findings] == ["`words.first('')` now raises IndexError"]


async def test_a_docstrings_example_is_varied_where_no_test_calls_the_function(tmp_path):
    def with_example(code):
        return code.replace(":\n", ':\n    """\n    >>> print(first("to be"))\n    to\n    """\n', 1)

    base = SHOP | {"words.py": with_example(WORDS)}
    [found] = (await review_of(tmp_path, base, {"words.py": with_example(FIRST_BY_INDEX)})).findings

    assert found.title == "`str(first(''))` now raises IndexError" and found.proof == "reproduced"
    assert found.detail.startswith("This is the example in the docstring of `first` with `''`")


async def test_typed_code_that_no_test_runs_is_called_and_only_a_crash_is_a_finding(tmp_path):
    typed = WORDS.replace("line)", "line: str)") + "\n\ndef twice(n: int):\n    return 2 * n\n"
    change = typed.replace("''.join(line.split()[:1])", "line.split()[0]").replace("2 * n", "3 * n")
    report = await review_of(tmp_path, SHOP | {"words.py": typed}, {"words.py": change})

    assert [finding.title for finding in report.findings] == ["`first('')` now raises IndexError"]
    assert [(each.before, each.after) for each in report.behaviour_changes] == [("6", "9")]


async def test_a_result_that_depends_on_an_earlier_call_is_a_finding(tmp_path):
    code = "class Till:\n    def rate(self, code):\n        return len(code)\n"
    keeping = code.replace("len(code)", "vars(self).setdefault('known', len(code))")
    tests = "from till import Till\n\n\ndef test_rate():\n    def costs(code, rate):\n        till = Till()\n"
    tests += "        assert till.rate(code) == rate\n\n    costs('ab', 2)\n"
    base = {"till.py": code, "test_till.py": tests, **configuration("pytest -q")}
    [found] = (await review_of(tmp_path, base, {"till.py": keeping})).findings

    assert found.proof == "reproduced" and "with `till.rate('')` called first" in found.detail


async def test_a_test_of_what_is_now_accepted_does_not_declare_what_no_longer_is(tmp_path):
    code = "def is_code(text):\n    return text.isalnum()\n"
    tests = "import pytest\n\nfrom codes import is_code\n\n\n@pytest.mark.parametrize('text', [%s])\n"
    tests += "def test_code(text):\n    assert is_code(text)\n"
    base = {"codes.py": code, "test_codes.py": tests % "'ab', 'abc'", **configuration("pytest -q")}
    stricter = code.replace("text.isalnum()", "text.replace('-', '').isalnum() and text.isascii()")
    report = await review_of(
        tmp_path, base, {"codes.py": stricter, "test_codes.py": tests % "'ab', 'abc', 'a-b'"}
    )

    [found] = report.findings
    assert (found.before, found.after) == ("True", "False") and "It also differs with" in found.evidence
    assert "'a-b'" not in str(found.reproduction.files)


async def test_a_made_up_call_that_crashes_as_it_is_is_a_finding_unless_its_input_may_be_senseless(tmp_path):
    code = "def label(count: int):\n    return 'n%s' % count\n\n\ndef year(day: str):\n    return day[:4]\n"
    change = code.replace("'n%s' % count", "'n' + count").replace("day[:4]", "int(day[:4])")
    report = await review_of(tmp_path, SHOP | {"words.py": code}, {"words.py": change})

    assert [finding.title for finding in report.findings] == ["`label(3)` now raises TypeError"]


async def test_a_modules_cache_with_too_short_a_key_is_a_finding(tmp_path):
    tests = "import sizes\n\n\ndef test_scale():\n    assert sizes.scale(2, 3) == 6\n"
    code = "def scale(size, factor):\n    return size * factor\n"
    keeping = "KNOWN = {}\n\n\n" + code.replace("size * factor", "KNOWN.setdefault(size, size * factor)")
    base = {"sizes.py": code, "test_sizes.py": tests, **configuration("pytest -q")}
    [found] = (await review_of(tmp_path, base, {"sizes.py": keeping})).findings

    assert "with `sizes.scale(2, 0)` called first" in found.detail


async def test_what_a_new_test_shows_is_meant_and_so_is_a_sound_caches_saving(tmp_path):
    code = "def is_off(day):\n    return day in (6, 7)\n\n\nclass Line:\n    loads, out = 0, []\n\n"
    code += (
        "    def close(self):\n        pass\n\n    def send(self, text):\n        self.out.count(text)\n\n"
    )
    code += "    def get(self, key):\n        self.loads += 1\n        return key\n"
    tests = "import pytest\n\nfrom days import Line, is_off\n\n\ndef test_old():\n    assert is_off(6)\n\n\n"
    tests += "def test_line():\n    line = Line()\n    line.get('a')\n    assert line.loads == 1\n"
    more = "\n\ndef test_days():\n    assert is_off(5)\n    assert not is_off(7)\n\n\n"
    more += (
        "def test_closed():\n    line = Line()\n    line.close()\n    with pytest.raises(AttributeError):\n"
    )
    more += "        line.send('x')\n"
    change = code.replace("(6, 7)", "(5, 6)").replace("pass", "self.out = None")
    change = change.replace(
        "self.loads += 1", "self.loads += vars(self).setdefault(key, self.loads) == self.loads"
    )
    base = {"days.py": code, "test_days.py": tests, **configuration("pytest -q")}
    report = await review_of(tmp_path, base, {"days.py": change, "test_days.py": tests + more})

    assert [each.detail for each in report.findings] == [] and report.behaviour_changes


async def test_a_table_that_only_another_module_uses_is_compared(tmp_path):
    code = "from limits import FREE\n\n\n" + FEES.replace("50", "FREE")
    base = WITH_PYTEST | {"fees.py": code, "limits.py": "FREE = 50\n"}
    report = await review_of(tmp_path, base, {"limits.py": "FREE = 60\n"})

    assert [(each.before, each.after) for each in report.findings] == [("0", "5")]


async def test_many_new_files_do_not_crowd_out_the_one_that_changed(tmp_path):
    new = {f"addons/a{number}.py": "LEVEL = 1\n" for number in range(100)}
    report = await review_of(tmp_path, WITH_PYTEST, new | OFF_BY_ONE)

    assert [each.path for each in report.findings] == ["fees.py"]


async def test_a_module_that_becomes_a_package_is_compared(tmp_path):
    rules = "".join(f"# Rule {number}.\n" for number in range(9)) + OFF_BY_ONE["fees.py"]
    change = {"fees.py": None, "fees/__init__.py": "from fees.rules import fee\n", "fees/rules.py": rules}
    report = await review_of(tmp_path, WITH_PYTEST, change)

    assert [(each.path, each.before, each.after) for each in report.findings] == [("fees/rules.py", "0", "5")]


async def test_a_variation_that_never_ends_is_a_finding(tmp_path):
    code = "def steps(n):\n    while n > 0:\n        n -= 2\n    return n\n"
    tests = "import walk\n\n\ndef test_steps():\n    assert walk.steps(4) == 0\n"
    base = {"walk.py": code, "test_walk.py": tests, **configuration("pytest -q")}
    report = await review_of(tmp_path, base, {"walk.py": code.replace("n > 0", "n != 0")})

    assert [finding.title for finding in report.findings] == ["`walk.steps(1)` no longer finishes"]


@pytest.mark.parametrize(("word", "expected"), [("stands", "changes_requested"), ("intended", "approved")])
async def test_the_scripted_models_second_look_raises_or_drops_it(tmp_path, monkeypatch, word, expected):
    async with ScriptedModel().serving() as model:
        for name, value in model.environment.items():
            monkeypatch.setenv(name, value)
        model.script_second_look(second_look(word))
        settings = {"reviewer_provider": "anthropic", "reviewer_model": "claude-sonnet-5-5"}
        report = await review_of(tmp_path, SHOP, {"prices.py": FIRST_APART}, **settings)

    assert outcome(report) == expected


@pytest.mark.parametrize(
    ("settings", "change", "said"),
    [
        ("skip_stages = ['varied_tests']\n", {"prices.py": FIRST_APART}, []),
        ("", {"prices.py": f"{PRICES}# Sums.\n"}, []),
        ("", {"cart.go": "package cart\n"}, [("skipped", "only Python's tests are varied")]),
    ],
)
async def test_it_runs_nothing_where_it_is_off_or_does_not_apply(tmp_path, settings, change, said):
    checks = configuration("python3 -m unittest")[".patchgate.toml"]
    repository = Repository(tmp_path, SHOP | {".patchgate.toml": settings + checks})
    repository.commit(change)
    report = await repository.review()

    assert (report.findings, said_by_the_stage(report)) == ([], said)
    assert not any("Ran varied tests" in line for line in repository.log)


async def test_a_tests_other_sets_of_parameters_are_not_even_set_up(tmp_path):
    tests = """\
import os

import pytest

from fees import fee

SET_UP = []


@pytest.fixture
def few_at_a_time(request):
    SET_UP.append(request)
    if "varied" in __name__ and len(SET_UP) > 50:
        os._exit(1)


@pytest.mark.parametrize("amount", [*range(-200, 0), 80])
def test_fee(amount, few_at_a_time):
    assert (amount > 0 and fee(amount)) == 0
"""
    report = await review_of(tmp_path, WITH_PYTEST | {"test_fees.py": tests}, OFF_BY_ONE)

    assert [each.source for each in report.findings] == ["varied_tests"]
