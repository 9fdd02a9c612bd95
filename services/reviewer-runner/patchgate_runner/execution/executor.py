"""The one way to run something at a commit: in a clean workspace, with setup applied, and only once."""

import asyncio
import io
import os
import re
import shlex
import tarfile
import time
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

from patchgate_runner.core.checks import CheckRun, CheckSpec
from patchgate_runner.core.coverage import Watched
from patchgate_runner.core.results import CaseId
from patchgate_runner.core.wording import excerpt
from patchgate_runner.ecosystems import reading
from patchgate_runner.ecosystems.base import PROBES
from patchgate_runner.ecosystems.registry import ECOSYSTEMS
from patchgate_runner.execution.builds import OwnBuilds
from patchgate_runner.execution.checkout import write_as_checked_out
from patchgate_runner.execution.log_text import quoted
from patchgate_runner.execution.workbench import Workbench
from patchgate_runner.formats import MAX_REPORT_BYTES, events, shell
from patchgate_runner.sandbox.protocol import CANNOT_START, Log, Outcome, SetupFailed
from patchgate_runner.sandbox.workspace import SupervisedWorkspace
from patchgate_runtime.redaction import redact

KEPT_OUTPUT_BYTES = 16 * 2**20
MAX_REPORT_FILES = 1000
OUT_OF_TIME = "ran out of the time that the review has for it"
_PATIENCE_S = 120
# What a program gets when it renames a folder that is in a layer.
_CANNOT_RENAME = re.compile(r"[Cc]ross-device link|EXDEV|CrossesDevices")
# A shim stands only in front of a program that is there, since tests look for programs too.
_INSTALL_PROBES = f"""
rm -rf {PROBES} && tar -xf - -C / && mkdir {PROBES}/bin || exit
for shim in {PROBES}/shims/*; do command -v "${{shim##*/}}" && ln -s "$shim" {PROBES}/bin; done
for script in {PROBES}/install/*; do . "$script"; done
true
"""


@dataclass(frozen=True)
class Overlay:
    """Files that replace a commit's own. None removes one."""

    files: Mapping[str, bytes | None] = field(default_factory=dict)
    executables: Sequence[str] = ()
    # For each replaced file, how many of its first lines are still numbered as in the commit.
    own_lines: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Target:
    """What is in the checkout."""

    commit: str
    # For the log, such as "at the head".
    label: str
    overlay: Overlay = field(default_factory=Overlay)
    # The lines whose coverage a run measures.
    watched: Watched = field(default_factory=dict)
    # False has even a large environment copied into the workspace.
    layered: bool = True

    @property
    def files(self) -> Hashable:
        return self.commit, tuple(self.overlay.files.items())


class Executor(ExitStack):
    def __init__(self, workbench: Workbench, log: Log, deadline: float) -> None:
        super().__init__()
        self.workbench, self.deadline, self._log = workbench, deadline, log
        self._done: dict[Hashable, dict[str, CheckRun]] = {}
        self._turns = defaultdict[Hashable, asyncio.Lock](asyncio.Lock)
        self._builds = self.enter_context(OwnBuilds())

    async def execute(
        self,
        target: Target,
        checks: Sequence[CheckSpec],
        *,
        only: frozenset[CaseId] | None = None,
        repeat: int = 0,
        shares_build: bool = False,
    ) -> dict[str, CheckRun]:
        """Runs the checks in order in one workspace. Another `repeat` is another run of the same."""
        key = (target.files, tuple(target.watched.items()), target.layered, tuple(checks), only, repeat)
        async with self._turns[key]:
            if key not in self._done:
                attempt = partial(self._execute, target, checks, only, repeat, shares_build)
                runs = await attempt()
                failed = (run.output for run in runs.values() if run.exit_code)
                if self.workbench.has_used_layers and any(map(_CANNOT_RENAME.search, failed)):
                    self.workbench.copy_from_now_on()
                    runs = await attempt()
                self._done[key] = runs
        return self._done[key]

    async def _execute(
        self,
        target: Target,
        checks: Sequence[CheckSpec],
        only: frozenset[CaseId] | None,
        repeat: int,
        shares_build: bool,
    ) -> dict[str, CheckRun]:
        runs = {check.name: CheckRun(unusable=OUT_OF_TIME) for check in checks}
        if not checks or time.monotonic() >= self.deadline:
            return runs
        limit = asyncio.timeout(self.deadline - time.monotonic())
        try:
            async with (
                limit,
                self.workbench.turn(),
                self.workbench.open(
                    target.commit, built=target.files not in self._builds, layered=target.layered
                ) as workspace,
            ):
                if problem := await self._lay_out(target, workspace):
                    return dict.fromkeys(runs, CheckRun(unusable=f"could not start\n{problem}"))
                for check in checks:
                    run = await self._run(workspace, check, only, target.watched, last=check is checks[-1])
                    runs[check.name] = run
                    self._tell(check, run, target, repeat)
                if repeat or any(run.exit_code for run in runs.values()):
                    await self._builds.keep(target.files, checks, workspace)
                if shares_build and not any(run.unusable for run in runs.values()):
                    await self.workbench.share_build(workspace)
        except SetupFailed as error:
            return dict.fromkeys(runs, CheckRun(unusable=f"could not be set up\n{error}"))
        except TimeoutError:
            if not limit.expired():
                raise
        return runs

    async def _lay_out(self, target: Target, workspace: SupervisedWorkspace) -> str | None:
        try:
            await write_as_checked_out(workspace, target.overlay.files)
        except OSError as error:
            return str(error)
        if executables := target.overlay.executables:
            await workspace.run(["chmod", "+x", "--", *executables], timeout_s=_PATIENCE_S)
        return await self._builds.apply(target.files, workspace) if target.files in self._builds else None

    async def _run(
        self,
        workspace: SupervisedWorkspace,
        check: CheckSpec,
        only: frozenset[CaseId] | None,
        watched: Watched,
        *,
        last: bool,
    ) -> CheckRun:
        probes: dict[str, str] = {}
        if check.kind == "test":
            probes = {path: text for each in ECOSYSTEMS for path, text in each.probes(check, only).items()}
            probes |= reading.coverage_probes(check, watched) if watched else {}
            await workspace.run(_INSTALL_PROBES, stdin=_archive(probes), timeout_s=_PATIENCE_S)
        # One check that hangs must leave time for the others.
        share = (self.deadline - time.monotonic()) * (0.9 if last else 0.6)
        outcome = await workspace.run(
            _script(check),
            env=dict(check.env),
            timeout_s=max(0.1, min(check.timeout_s or share, share)),
            keep_bytes=KEPT_OUTPUT_BYTES,
        )
        if any(path.startswith(f"{PROBES}/after/") for path in probes):
            await workspace.run(_sourcing("after"), timeout_s=_PATIENCE_S)
        records = await workspace.read(f"{PROBES}/records", limit=events.MAX_BYTES + 1)
        reports = await _reports(workspace, check) if not outcome.cap else []
        run = await asyncio.to_thread(_read, check, outcome, records or b"", reports)
        if check.kind == "script" and records:
            run = replace(run, records=records.decode(errors="replace"))
        if watched and probes:
            run = replace(run, measured=await asyncio.to_thread(reading.coverage, records or b"", watched))
        return run

    def _tell(self, check: CheckSpec, run: CheckRun, target: Target, repeat: int) -> None:
        if not repeat:
            self._log(f"Ran {check.name} {target.label} in {run.seconds:.1f} s: status {run.exit_code}")
        if run.exit_code and not repeat:
            self._log(quoted(f"$ {check.shown}\n{excerpt(run.output.strip(), 6000)}"))


def _sourcing(folder: str) -> str:
    return f'for script in {PROBES}/{folder}/*; do [ ! -f "$script" ] || . "$script"; done'


def _script(check: CheckSpec) -> str:
    lines = [f"{check.before}PATH={PROBES}/bin:$PATH", _sourcing("env")]
    if check.report:
        # A report that was committed, or left by the check before, must not pass for this one's.
        lines.append(f"rm -f -- {_glob(check.report)}")
    if check.cwd:
        lines.append(f"cd -- {shlex.quote(check.cwd)} || exit {CANNOT_START[0]}")
    return "\n".join(
        [*lines, check.run if check.kind == "script" else shell.stopping_at_first_failure(check.run)]
    )


def _archive(files: Mapping[str, str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for path, content in files.items():
            member, data = tarfile.TarInfo(path.lstrip("/")), os.fsencode(content)
            member.size, member.mode = len(data), 0o755
            tar.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def _glob(pattern: str) -> str:
    return "*".join(shlex.quote(part) if part else "" for part in pattern.split("*"))


async def _reports(workspace: SupervisedWorkspace, check: CheckSpec) -> list[bytes] | None:
    """None if they are past the limits."""
    paths = [check.report] if check.report else []
    if check.report and "*" in check.report:
        listing = await workspace.run(f"printf '%s\\n' {_glob(check.report)}", timeout_s=_PATIENCE_S)
        paths = listing.output.splitlines()
    reports, room = [], MAX_REPORT_BYTES
    for path in paths[:MAX_REPORT_FILES]:
        if room > 0 and (content := await workspace.read(path, limit=room)):
            reports.append(content)
            room -= len(content)
    return reports if room > 0 and len(paths) <= MAX_REPORT_FILES else None


def _read(check: CheckSpec, outcome: Outcome, records: bytes, reports: list[bytes] | None) -> CheckRun:
    run = CheckRun(exit_code=outcome.exit_code, output=redact(outcome.output), seconds=outcome.seconds)
    if outcome.cap:
        run = replace(run, unusable=f"was stopped at its {outcome.cap} cap after {outcome.seconds:.0f} s")
    if reports is None:
        limits = f"{MAX_REPORT_BYTES >> 20} MiB or {MAX_REPORT_FILES:,} files"
        run = replace(run, report_problem=f"is more than {limits}")
    if outcome.cap == "output":
        return replace(run, output=excerpt(run.output, 2000))
    run = reading.read(check, run, records, reports or ())
    # Before anything is cut from them, since half of a secret would no longer be recognised.
    cases = run.results.cases
    cases |= {test: replace(case, text=redact(case.text)) for test, case in cases.items() if case.text}
    if run.exit_code in CANNOT_START and not run.results.having("failed"):
        return replace(run, unusable=f"could not start\n{excerpt(run.output.strip(), 600)}")
    return run
