"""Rules on what the checks and the audit found in earlier rounds."""

from collections.abc import Mapping

from patchgate_contracts.report import Finding
from patchgate_runner.checks.cases import short_name
from patchgate_runner.checks.findings import finding_id
from patchgate_runner.checks.stage import Checker, Judged
from patchgate_runner.history import GitFailed
from patchgate_runner.job import Results
from patchgate_runner.verdict import SEVERITIES


async def rule_on_earlier(checker: Checker, with_old_tests: Mapping[str, Judged], results: Results) -> None:
    """A finding is fixed only when a run shows it. Where nothing could be run, it stays open."""
    assignment = checker.runner.job.assignment
    earlier = {finding.id: finding for finding in assignment.open_findings if finding.source != "agent"}
    results.findings = [
        _still_there(earlier.pop(finding.id), finding) if finding.id in earlier else finding
        for finding in results.findings
    ]
    configured = {check.name for check in checker.runner.checks}
    replays: dict[str, Mapping[str, Judged]] = {}
    for finding in earlier.values():
        runs = with_old_tests
        if finding.tests_from and _was_removed(checker, finding):
            if finding.tests_from not in replays:
                replays[finding.tests_from] = await _with_tests_of(checker, finding.tests_from)
            runs = replays[finding.tests_from]
        elif finding.tests_from:
            runs = checker.at_head
        if finding.check not in configured or await _is_gone(checker, finding, runs.get(finding.check or "")):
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
    judged, test = checker.at_head.get(finding.check or ""), finding.test or ""
    if judged is None or judged.comparison.unusable:
        return False
    cases = judged.trial.cases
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


async def _is_gone(checker: Checker, finding: Finding, judged: Judged | None) -> bool:
    if judged is None or judged.comparison.unusable:
        return False
    check, cases, new = finding.check or "", judged.trial.cases, judged.comparison.new
    if any(
        failure.kind in ("build", "check") or finding_id(check, failure.name) == finding.id for failure in new
    ):
        return False
    if finding.test in cases.skipped:
        return False
    if finding.test in cases.passed or finding.test in cases.failed or not finding.test:
        return True
    if cases.passed:
        # The runner lists what passes, and this test is missing. That is fine only if the base lost it too.
        base = (await checker.runner.at_base([check]))[check]
        return not base.unusable and finding.test not in base.cases.passed
    # A run that stops at its first failure may not have reached this test.
    return True
