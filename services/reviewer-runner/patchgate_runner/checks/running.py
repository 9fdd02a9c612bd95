"""Runs the checks in order in one clean workspace, and reads what they show."""

import asyncio
import shlex
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from patchgate_runner.checks.cases import Cases, Failure, merged
from patchgate_runner.checks.output import plain, read_output
from patchgate_runner.checks.reports import Unreadable, read_report
from patchgate_runner.config.file import Check
from patchgate_runner.context import ReviewContext
from patchgate_runner.core.wording import excerpt
from patchgate_runner.sandbox.protocol import CANNOT_START, Outcome, SetupFailed, Workspace

KEPT_OUTPUT_BYTES = 4_000_000
MAX_REPORT_BYTES = 32 * 2**20
MAX_REPORT_FILES = 1000
# The name of a check's failure as a whole, where nothing in it is named.
WHOLE = ""
_OUT_OF_TIME = "ran out of the time that the review has for setup and checks"


@dataclass(frozen=True)
class Overlay:
    """Files that replace a commit's own. None removes one."""

    files: Mapping[str, bytes | None] = field(default_factory=dict)
    executables: Sequence[str] = ()
    # For each replaced file, how many of its first lines are still numbered as in the commit.
    own_lines: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    cases: Cases = field(default_factory=Cases)
    # Why it shows nothing, to follow "The check".
    unusable: str | None = None
    flaky: tuple[str, ...] = ()
    report_problem: str | None = None


class Runner:
    def __init__(self, context: ReviewContext, checks: Sequence[Check], deadline: float) -> None:
        self.context, self.checks, self.deadline = context, checks, deadline
        self._at_base: dict[str, Trial] = {}

    async def run(
        self, commit: str, where: str, overlay: Overlay | None = None, *, only: Collection[str] | None = None
    ) -> dict[str, Trial]:
        """Raises SetupFailed. A check that fails is run again, to tell what is flaky."""
        return await self._run(commit, where, overlay, self._through(only), again=True)

    async def at_base(self, names: Collection[str]) -> dict[str, Trial]:
        if not self._at_base.keys() >= set(names):
            checks = self._through(names)
            try:
                self._at_base = await self._run(
                    self.context.change.merge_base, "at the merge base", None, checks
                )
            except SetupFailed as error:
                self._at_base = {
                    check.name: Trial(unusable=f"could not be set up: {error}") for check in checks
                }
        return self._at_base

    def _through(self, names: Collection[str] | None) -> Sequence[Check]:
        """A check may need what an earlier one built, so those run too."""
        wanted = [at for at, check in enumerate(self.checks) if names is None or check.name in names]
        return self.checks[: max(wanted, default=-1) + 1]

    async def _run(
        self,
        commit: str,
        where: str,
        overlay: Overlay | None,
        checks: Sequence[Check],
        *,
        again: bool = False,
    ) -> dict[str, Trial]:
        trials = {check.name: Trial(unusable=_OUT_OF_TIME) for check in checks}
        if not checks or time.monotonic() >= self.deadline:
            return trials
        limit = asyncio.timeout(self.deadline - time.monotonic())
        try:
            async with limit, self.context.workbench.open(commit) as workspace:
                if overlay:
                    await _apply(overlay, workspace)
                for check in checks:
                    trials[check.name] = trial = await self._once(
                        workspace, check, where, check is checks[-1]
                    )
                    if again and any(failure.kind != "lint" for failure in trial.cases.failed.values()):
                        second = await self._once(workspace, check, f"{where}, again", check is checks[-1])
                        trials[check.name] = _steady(trial, second)
        except TimeoutError:
            if not limit.expired():
                raise
        return trials

    async def _once(self, workspace: Workspace, check: Check, where: str, last: bool) -> Trial:
        # One check that hangs must leave time for the others.
        share = (self.deadline - time.monotonic()) * (0.9 if last else 0.6)
        self.context.log(f"Running {check.name} {where}: {check.run}")
        # A report that was committed, or left by the run before, must not pass for this run's.
        command = f"rm -f -- {_glob(check.report)}\n{check.run}" if check.report else check.run
        outcome = await workspace.run(
            command, timeout_s=max(0.1, min(check.timeout_s or share, share)), keep_bytes=KEPT_OUTPUT_BYTES
        )
        output = plain(outcome.output)
        self.context.log(f"{check.name} ended with status {outcome.exit_code} after {outcome.seconds:.1f} s")
        if outcome.exit_code and output.strip():
            self.context.log("\n".join(f"  | {line}" for line in excerpt(output.strip(), 6000).split("\n")))
        if outcome.cap:
            return Trial(unusable=f"was stopped at its {outcome.cap} cap after {outcome.seconds:.0f} s")
        reports = await _reports(workspace, check.report) if check.report else None
        if outcome.exit_code or reports or len(output) > 20_000:
            return await asyncio.to_thread(_read, outcome, output, reports)
        return _read(outcome, output, reports)


async def _apply(overlay: Overlay, workspace: Workspace) -> None:
    await workspace.write(overlay.files)
    if overlay.executables:
        await workspace.run(["chmod", "+x", "--", *overlay.executables], timeout_s=60)


def _glob(pattern: str) -> str:
    return "*".join(shlex.quote(part) if part else "" for part in pattern.split("*"))


async def _reports(workspace: Workspace, pattern: str) -> list[bytes]:
    paths = [pattern]
    if "*" in pattern:
        listing = await workspace.run(f"printf '%s\\n' {_glob(pattern)}", timeout_s=60)
        paths = listing.output.splitlines()
    reports, room = [], MAX_REPORT_BYTES
    for path in paths if len(paths) <= MAX_REPORT_FILES else ():
        if room > 0 and (content := await workspace.read(path, limit=room)):
            reports.append(content)
            room -= len(content)
    return reports


def _read(outcome: Outcome, output: str, reports: list[bytes] | None) -> Trial:
    cases, problem = None, "was not written" if reports == [] else None
    if reports and sum(map(len, reports)) >= MAX_REPORT_BYTES:
        problem = f"is larger than {MAX_REPORT_BYTES >> 20} MiB"
    elif reports:
        try:
            cases = merged(read_report(report) for report in reports)
        except Unreadable as error:
            problem = str(error)
    if cases is None:
        cases = read_output(output)
    if outcome.exit_code in CANNOT_START and not cases.failed:
        return Trial(unusable=f"could not start: {excerpt(output.strip(), 300)}")
    if outcome.exit_code and not cases.failed:
        cases.fail(Failure(WHOLE, f"{output.strip()}\n(exit status {outcome.exit_code})".strip(), "check"))
    return Trial(cases, report_problem=problem)


def _steady(first: Trial, second: Trial) -> Trial:
    """Keeps what failed both times. A second run that broke down says nothing against the first."""
    once, twice = first.cases.failed, second.cases.failed
    if second.unusable or (twice and not second.cases.has_results):
        return first
    if once.keys() == {WHOLE} and twice:
        return second
    steady = {name: failure for name, failure in once.items() if name in twice}
    flaky = tuple(name for name in once | twice if name not in steady)
    return replace(second, cases=replace(second.cases, failed=steady), flaky=flaky)
