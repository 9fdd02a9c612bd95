"""The checks at the head, measured against the merge base."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from patchgate_contracts.report import Finding, Step
from patchgate_runner.checks.blame import Blame
from patchgate_runner.checks.cases import Failure, short_name
from patchgate_runner.checks.comparison import Comparison, compare
from patchgate_runner.checks.findings import from_check
from patchgate_runner.checks.running import Overlay, Runner, Trial
from patchgate_runner.checks.suite import Suite
from patchgate_runner.config.file import Check
from patchgate_runner.context import Results
from patchgate_runner.core.wording import counted, excerpt, listed
from patchgate_runner.sandbox.protocol import SetupFailed


@dataclass(frozen=True)
class Judged:
    trial: Trial
    comparison: Comparison


class Checker:
    def __init__(self, runner: Runner, suite: Suite) -> None:
        self.runner, self.suite, self.change = runner, suite, runner.context.change
        self.at_head: dict[str, Judged] = {}

    @property
    def usable(self) -> list[Check]:
        judged = [check for check in self.runner.checks if check.name in self.at_head]
        return [check for check in judged if not self.at_head[check.name].comparison.unusable]

    async def check_head(self, results: Results) -> None:
        try:
            self.at_head = await self.judge(self.change.head, "at the head")
        except SetupFailed as error:
            results.steps.append(Step(name="setup", outcome="unusable", detail=excerpt(str(error), 300)))
            results.omissions.append(f"Setup failed, so no check ran. {excerpt(str(error), 2000)}")
            return
        for check in self.runner.checks:
            judged = self.at_head[check.name]
            _describe(check, judged, results)
            if new := judged.comparison.new:
                results.findings += await asyncio.to_thread(
                    self._findings,
                    check,
                    new,
                    await self.blame(),
                    (await self.runner.at_base([]))[check.name],
                )

    async def judge(
        self, commit: str, where: str, overlay: Overlay | None = None, only: Collection[str] | None = None
    ) -> dict[str, Judged]:
        """The merge base runs only if something fails."""
        trials = await self.runner.run(commit, where, overlay, only=only)
        trials = {name: trial for name, trial in trials.items() if only is None or name in only}
        base = await self.runner.at_base([name for name, trial in trials.items() if trial.cases.failed])
        return {
            name: Judged(trial, compare(trial, base.get(name), self.change)) for name, trial in trials.items()
        }

    async def blame(self) -> Blame:
        return Blame(self.change, await self.suite.history.tree(self.change.head), self.suite.is_test)

    async def broken_by(self, files: Mapping[str, bytes]) -> list[str]:
        """A check that cannot be run with these files counts as broken: nothing vouches for them."""
        names = [check.name for check in self.usable]
        trials = await self.runner.run(self.change.head, "with a suggestion", Overlay(files), only=names)
        compared = {name: compare(trials[name], self.at_head[name].trial, self.change) for name in names}
        return [name for name, comparison in compared.items() if comparison.new or comparison.unusable]

    def _findings(self, check: Check, new: list[Failure], blame: Blame, base: Trial) -> list[Finding]:
        findings = []
        for failure in new:
            finding = from_check(check, failure, blame.place(failure))
            if failure.kind == "test" and (
                failure.name not in base.cases.passed
                if base.cases.passed
                else self.suite.adds(short_name(failure.name))
            ):
                detail = f"This change adds the test, and the {check.name} check fails it twice in a row."
                finding = finding.model_copy(update={"tests_from": self.change.head, "detail": detail})
            findings.append(finding)
        return findings


def _describe(check: Check, judged: Judged, results: Results) -> None:
    trial, comparison = judged.trial, judged.comparison
    if comparison.unusable:
        results.steps.append(Step(name=check.name, outcome="unusable", detail=comparison.unusable))
        results.omissions.append(f"The {check.name} check {comparison.unusable}")
        return
    counts = {
        "passed": trial.cases.passes,
        "newly failing": len(comparison.new),
        "already failing": len(comparison.old),
        "flaky": len(trial.flaky),
    }
    detail = ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
    results.steps.append(
        Step(name=check.name, outcome="failed" if comparison.new else "passed", detail=detail)
    )
    if comparison.old:
        names = listed(failure.name or "the check as a whole" for failure in comparison.old)
        what = counted(len(comparison.old), "result") if comparison.old[0].kind == "lint" else names
        results.notes.append(f"Already failing in {check.name} at the merge base: {what}.")
    if trial.flaky:
        names = listed(name or "the check as a whole" for name in trial.flaky)
        results.notes.append(f"Flaky in {check.name}, failing in one run of two: {names}.")
    if trial.report_problem:
        results.notes.append(
            f"The {check.name} check's report {check.report} {trial.report_problem}, "
            "so its exit status and output decided."
        )
