"""Rules on what the checks and the audit found in earlier rounds."""

from collections.abc import Mapping

from patchgate_contracts.report import SEVERITIES, Finding
from patchgate_runner.checks.cases import Cases, short_name
from patchgate_runner.checks.findings import finding_id
from patchgate_runner.checks.stage import Checker, Judged
from patchgate_runner.context import Results
from patchgate_runner.git.repository import GitFailed


async def rule_on_earlier(checker: Checker, with_old_tests: Mapping[str, Judged], results: Results) -> None:
    """A finding is fixed only when a run shows it. Where nothing could be run, it stays open."""
    assignment = checker.runner.context.assignment
    earlier = {finding.id: finding for finding in assignment.open_findings if finding.source != "agent"}
    results.findings = [
        _still_there(earlier.pop(finding.id), finding) if finding.id in earlier else finding
        for finding in results.findings
    ]
    configured = {check.name for check in checker.runner.checks}
    replays: dict[str, Mapping[str, Judged]] = {}
    for finding in earlier.values():
        check = finding.check or ""
        if check not in configured:
            gone = True
        elif check not in checker.at_head or checker.at_head[check].comparison.unusable:
            gone = False
        elif finding.tests_from and _was_removed(checker, finding):
            if finding.tests_from not in replays:
                replays[finding.tests_from] = await _with_tests_of(checker, finding.tests_from)
            gone = _no_longer_fails(finding, replays[finding.tests_from].get(check))
        elif finding.tests_from or checker.suite.is_all_that_changed():
            gone = _no_longer_fails(finding, checker.at_head[check])
        else:
            judged = with_old_tests[check]
            gone = _no_longer_fails(finding, judged) and await _was_run(checker, finding, judged.trial.cases)
        if gone:
            results.fixed.append(finding.id)
        else:
            results.findings.append(finding.model_copy(update={"carried": True}))


def _still_there(earlier: Finding, now: Finding) -> Finding:
    """It keeps its severity, so moving a failure from the checks to the audit gains nothing."""
    if SEVERITIES.index(earlier.severity) < SEVERITIES.index(now.severity):
        now = now.model_copy(update={"severity": earlier.severity, "source": earlier.source})
    return now.model_copy(update={"carried": True})


def _was_removed(checker: Checker, finding: Finding) -> bool:
    """Whether a test that the change itself had added no longer runs at the head."""
    cases, test = checker.at_head[finding.check or ""].trial.cases, finding.test or ""
    if cases.passed:
        return test not in cases.passed
    return test in cases.skipped or not checker.suite.adds(short_name(test))


async def _with_tests_of(checker: Checker, commit: str) -> Mapping[str, Judged]:
    try:
        overlay = await checker.suite.overlay(tests_of=commit, onto=checker.change.head)
    except GitFailed:
        return {}
    names = [check.name for check in checker.usable]
    return await checker.judge(checker.change.head, f"with the tests of {commit[:12]}", overlay, names)


def _no_longer_fails(finding: Finding, judged: Judged | None) -> bool:
    """Code that does not build, a crash, or a check that breaks down may be hiding the failure."""
    if judged is None or judged.comparison.unusable:
        return False
    return not any(
        failure.kind in ("build", "crash", "check")
        or finding_id(finding.check or "", failure.name) == finding.id
        for failure in judged.comparison.new
    )


async def _was_run(checker: Checker, finding: Finding, cases: Cases) -> bool:
    """A test that is skipped, deselected or never reached does not fail either."""
    if not finding.test or finding.test in cases.passed or finding.test in cases.failed:
        return True
    check = finding.check or ""
    base = (await checker.runner.at_base([check]))[check]
    if base.unusable or finding.test in base.cases.passed:
        return False
    # Where the runner does not name what passes, the count has to tell.
    return bool(base.cases.passed) or cases.passes + len(cases.failed) >= base.cases.passes
