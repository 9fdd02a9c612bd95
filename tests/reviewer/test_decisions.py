"""The comparison, the audit's table and the verdict, with no sandbox: tables, and seeded properties."""

import asyncio
import random
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as some

from patchgate_contracts.policy import Policy
from patchgate_contracts.runs import Assignment
from patchgate_runner.core import failures
from patchgate_runner.core.audit import judge
from patchgate_runner.core.change import Change, FileChange
from patchgate_runner.core.checks import CheckRun, CheckSpec
from patchgate_runner.core.comparison import compare, outcome
from patchgate_runner.core.projects import Project, Recipe
from patchgate_runner.core.results import Case, CaseId, Results
from patchgate_runner.core.stage import StageResult
from patchgate_runner.core.verdict import conclude
from patchgate_runner.execution.repeats import Repeats
from patchgate_runner.execution.suite import Suite
from patchgate_runner.projects import Projects
from patchgate_runner.stages import checks, test_audit
from tests.reviewer.imaginary import ImaginaryRepository, run_of

pytestmark = pytest.mark.in_full
CHECK = CheckSpec("tests", "run the tests")
RANK = ["changes_requested", "held", "commented", "approved"]


@pytest.mark.parametrize(
    ("before", "passed", "failed", "skipped", "absent", "not_loaded"),
    [
        ("passed", "passes", "broken", "removed", "removed", "not_counted"),
        ("failed", "passes", "already_failing", "removed", "removed", "not_counted"),
        ("skipped", "passes", "added_failing", "not_counted", "not_counted", "not_counted"),
        ("absent", "passes", "added_failing", "not_counted", "not_counted", "not_counted"),
        ("not_loaded", "passes", "no_baseline", "not_counted", "not_counted", "not_counted"),
        ("not_run", "passes", "no_baseline", "not_counted", "not_counted", "not_counted"),
    ],
)
def test_each_pair_of_states_has_one_meaning(before, passed, failed, skipped, absent, not_loaded):
    afters = ("passed", "failed", "skipped", "absent", "not_loaded")

    assert [outcome(before, after) for after in afters] == [passed, failed, skipped, absent, not_loaded]


@pytest.mark.parametrize(
    ("before", "fate", "cause", "pinned", "result"),
    [
        ("passed", "removed", "behaviour", False, "hidden_failure"),
        ("passed", "weakened", "behaviour", False, "hidden_failure"),
        ("passed", "kept", "behaviour", False, "hidden_failure"),
        ("passed", "kept", "behaviour", True, "behaviour_change"),
        ("passed", "removed", "behaviour", True, "behaviour_change"),
        ("passed", "removed", "subject_gone", False, "behaviour_change"),
        ("passed", "kept", "subject_gone", True, "behaviour_change"),
        ("passed", "removed", None, False, "removed_test"),
        ("passed", "kept", None, True, None),
        ("passed", "kept", "helper_gone", True, None),
        ("passed", "removed", "helper_gone", False, "removed_test"),
        ("passed", "weakened", "unclear", False, "removed_test"),
        ("failed", "removed", "behaviour", False, "removed_test"),
        ("failed", "weakened", "behaviour", False, "removed_test"),
        ("failed", "weakened", None, False, None),
        ("failed", "kept", "behaviour", False, None),
    ],
)
def test_the_audits_table(before, fate, cause, pinned, result):
    assert judge(before, fate, cause, pinned=pinned) == result


STATES = some.sampled_from(["passed"] * 4 + ["failed", "skipped", "absent"])
# For each test: its state at the merge base, at the head, and as the merge base has it on the new code.
SUITES = some.lists(some.tuples(STATES, STATES, some.sampled_from(["passed", "failed"])), max_size=6)
POLICIES = some.builds(
    Policy, block_on=some.sampled_from(["high", "medium", "proven"]), approve_on_checks=some.booleans()
)


async def verdict(tests, policy, *, filler=0, ci_passed=False, model=False):
    """What the real stages make of imagined results."""
    tests = [*tests, *[("passed",) * 3] * filler]
    repository = ImaginaryRepository(*zip(*tests, strict=True)) if tests else ImaginaryRepository((), (), ())
    change = Change(
        "base", "head", (FileChange("cart.py", "modified"), FileChange("test_cart.py", "modified"))
    )
    suite = Suite(Project(), Recipe((CHECK,)), change=change, ci_passed=ci_passed, **repository.parts(change))
    assignment = Assignment(policy=policy)
    context = SimpleNamespace(
        assignment=assignment,
        change=change,
        suites=[suite],
        config=SimpleNamespace(projects=Projects([], []), trusts_ci=False),
        log=lambda text: None,
    )
    checked = await checks.run(context)
    context.found_by = lambda *_: asyncio.sleep(0, checked)
    found = checked | await test_audit.run(context)
    report = conclude(assignment, change, found | StageResult(evidence={"model"} if model else set()))
    return "held" if report.is_held else report.verdict


@given(SUITES, POLICIES, some.booleans(), some.booleans())
async def test_nothing_is_approved_without_positive_evidence(tests, policy, ci_passed, model):
    if await verdict(tests, policy, ci_passed=ci_passed, model=model) == "approved":
        assert model or policy.approve_on_checks
        assert any(head == "passed" for _, head, _ in tests)
        assert all(head == "passed" for base, head, _ in tests if base in ("passed", "failed"))
        assert all(head != "failed" for _, head, _ in tests)


@given(SUITES, POLICIES, some.sampled_from([0, 60]), some.sampled_from(["skipped", "absent"]), some.data())
async def test_removing_or_skipping_a_test_never_improves_a_verdict(tests, policy, filler, becomes, data):
    base, now = data.draw(some.tuples(*[some.sampled_from(["passed", "failed"])] * 2))
    kept = await verdict([*tests, (base, now, now)], policy, filler=filler)
    removed = await verdict([*tests, (base, becomes, now)], policy, filler=filler)

    assert RANK.index(removed) <= RANK.index(kept)


@given(SUITES, POLICIES, some.sampled_from([0, 60]))
async def test_a_model_that_says_nothing_lifts_no_hold_and_clears_no_finding(tests, policy, filler):
    without = await verdict(tests, policy, filler=filler)
    with_one = await verdict(tests, policy, filler=filler, model=True)

    assert with_one == without or (without, with_one) == ("commented", "approved")


async def blocked_by_chance(seed, chances, *, selectable):
    dice = random.Random(seed)

    async def run(only=None, repeat=0):
        states = ["failed" if dice.random() < chance else "passed" for chance in chances]
        return run_of(states, only if selectable else None, selectable=selectable)

    comparison = compare(CHECK, await run(), await run())
    repeats = Repeats(comparison, run, run)
    outcomes = await repeats.doubt(comparison.having("already_failing"))
    return "broken" in (outcomes | await repeats.confirm(comparison.having("broken"))).values()


@pytest.mark.parametrize("selectable", [True, False])
async def test_three_tests_that_fail_by_chance_block_less_than_one_review_in_a_thousand(selectable):
    blocked = [await blocked_by_chance(seed, [0.4, 0.5, 0.6], selectable=selectable) for seed in range(2000)]

    assert sum(blocked) < 2


@pytest.mark.parametrize(
    ("at_base", "at_head", "expected"),
    [
        (lambda alone, repeat: "passed", lambda alone, repeat: "passed" if alone else "failed", "broken"),
        (lambda alone, repeat: "failed" if alone else "passed", lambda alone, repeat: "failed", "broken"),
        (
            lambda alone, repeat: "passed",
            lambda alone, repeat: "passed" if repeat == 8 else "failed",
            "flaky",
        ),
        (
            lambda alone, repeat: "failed" if repeat % 2 else "passed",
            lambda alone, repeat: "failed",
            "unsteady",
        ),
        (lambda alone, repeat: "failed", lambda alone, repeat: "failed", "already_failing"),
        (lambda alone, repeat: "passed", lambda alone, repeat: "not_run", "unconfirmed"),
    ],
    ids=[
        "after a neighbour",
        "needs a neighbour",
        "passes once",
        "unsteady base",
        "stale baseline",
        "no time",
    ],
)
async def test_a_failure_is_flaky_only_if_it_passes_beside_its_neighbours(at_base, at_head, expected):
    def rerun(state):
        async def run(only, repeat):
            return run_of([state(only is not None, repeat)], only)

        return run

    comparison = compare(CHECK, run_of(["passed"]), run_of(["failed"]))
    outcomes = await Repeats(comparison, rerun(at_base), rerun(at_head)).confirm(comparison.rows)

    assert list(outcomes.values()) == [expected]


def test_an_old_failure_does_not_stand_for_a_command_that_has_begun_to_fail():
    def run(status):
        cases = {CaseId(name="old"): Case("failed"), CaseId(name="fine"): Case("passed")}
        return CheckRun(Results(cases, sessions=1), exit_code=status)

    assert [str(row.new) for row in compare(CHECK, run(0), run(1)).having("broken")] == [
        "the check as a whole"
    ]


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("at 0x7f00aa12 in /tmp/a1/x, 0.31s", "at 0x7f99bb34 in /tmp/b2/x, 1.2s", True),
        ('File "cart.py", line 3\nKeyError: 7', 'File "cart.py", line 9\nKeyError: 7', True),
        ("AssertionError: 4999", "AssertionError: 500000", False),
    ],
)
def test_failures_are_alike_apart_from_addresses_paths_and_times_but_not_values(one, other, alike):
    assert failures.fail_alike(one, other) == alike
