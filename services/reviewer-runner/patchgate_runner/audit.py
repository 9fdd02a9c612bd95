"""The test audit: the old tests against the new code, and the new tests against the old code."""

import asyncio
import re
import shlex

from patchgate_contracts.report import Step
from patchgate_runner.checks.findings import from_audit
from patchgate_runner.checks.running import Overlay
from patchgate_runner.checks.stage import Checker, Judged
from patchgate_runner.config.file import Check
from patchgate_runner.context import Results
from patchgate_runner.core.wording import counted, listed
from patchgate_runner.sandbox.protocol import SetupFailed

_OLD_TESTS, _NEW_TESTS = "test audit", "new tests"
_MOST_NAMED_FILES = 20
_CONFIGURES = re.compile(r"(?:^|/)(?:conftest|__init__|main_test|\.mocharc)\.|\.config\.|\.(?:ini|cfg|toml)$")


async def audit(checker: Checker, results: Results) -> dict[str, Judged]:
    """Returns how each check does with the merge base's tests, which is what earlier findings are held to."""
    change, suite = checker.change, checker.suite
    checks = [check for check in checker.usable if not (check.report or "").endswith((".sarif", ".json"))]
    if not checks or not any(map(suite.may_hold_tests, suite.changed_paths)):
        return checker.at_head
    if suite.is_all_that_changed():
        results.steps.append(Step(name=_OLD_TESTS, outcome="skipped", detail="only tests changed"))
        return checker.at_head
    old_tests = await suite.overlay(tests_of=change.merge_base, onto=change.head)
    judged = {}
    # A new file cannot weaken the old tests, unless it configures them.
    if any(old is not None or _CONFIGURES.search(path) for path, old in old_tests.files.items()):
        judged = await _old_tests_on_new_code(checker, checks, old_tests, results)
    if any(file.added_lines and (file.path in old_tests.files) for file in change.files):
        await _new_tests_on_old_code(checker, checks, results)
    return checker.at_head | judged


async def _old_tests_on_new_code(
    checker: Checker, checks: list[Check], overlay: Overlay, results: Results
) -> dict[str, Judged]:
    names = [check.name for check in checks]
    judged = await checker.judge(checker.change.head, "with the merge base's tests", overlay, names)
    blame, restore = await checker.blame(), _restoring(checker, overlay)
    found, unusable = 0, False
    for check in checks:
        comparison = judged[check.name].comparison
        if comparison.unusable:
            unusable = True
            results.omissions.append(
                f"With the merge base's tests, the {check.name} check {comparison.unusable}"
            )
        hidden = [
            failure
            for failure in comparison.new
            if failure.kind != "lint" and failure.name not in checker.at_head[check.name].trial.cases.failed
        ]
        found += len(hidden)
        results.findings += await asyncio.to_thread(
            list,
            (
                from_audit(check, failure, blame.place(failure, overlay.own_lines), restore)
                for failure in hidden
            ),
        )
    if found:
        step = Step(
            name=_OLD_TESTS, outcome="failed", detail=f"{counted(found, 'failure')} with the old tests"
        )
    elif unusable:
        step = Step(name=_OLD_TESTS, outcome="unusable", detail="the old tests could not be run")
    else:
        step = Step(name=_OLD_TESTS, outcome="passed", detail="the edits to the tests hide no failure")
    results.steps.append(step)
    return judged


async def _new_tests_on_old_code(checker: Checker, checks: list[Check], results: Results) -> None:
    """Only informs, so a run that shows nothing leaves the review complete."""
    change = checker.change
    overlay = await checker.suite.overlay(tests_of=change.head, onto=change.merge_base)
    names = [check.name for check in checks]
    try:
        judged = await checker.judge(change.merge_base, "with the new tests on the old code", overlay, names)
    except SetupFailed:
        results.steps.append(Step(name=_NEW_TESTS, outcome="skipped", detail="the merge base's setup failed"))
        return
    failing = [
        failure.name or name
        for name, each in judged.items()
        for failure in each.comparison.new
        if failure.kind != "lint"
    ]
    if failing:
        detail = f"they need this change, since the old code fails {listed(failing, 3)}"
        step = Step(name=_NEW_TESTS, outcome="passed", detail=detail)
    elif problem := next(filter(None, (each.comparison.unusable for each in judged.values())), None):
        step = Step(name=_NEW_TESTS, outcome="skipped", detail=f"on the old code, the check {problem}")
    else:
        step = Step(name=_NEW_TESTS, outcome="passed", detail="none fails without this change")
        results.notes.append(
            "The new and edited tests also pass on the old code, so none depends on this change."
        )
    results.steps.append(step)


def _restoring(checker: Checker, overlay: Overlay) -> str:
    """The shell lines with which a person gets the merge base's tests."""
    commit = checker.change.merge_base[:12]
    whole = [path for path in overlay.files if checker.suite.is_test(path)]
    if len(whole) != len(overlay.files) or len(whole) > _MOST_NAMED_FILES:
        return f"# First put back the tests as they are at {commit}."
    return shlex.join(["git", "restore", f"--source={commit}", "--", *whole])
