"""The checks' results at a merge base, which every review that starts there shares."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from importlib.resources import files
from pathlib import Path

from pydantic import TypeAdapter

from patchgate_runner.core.checks import CheckRun, CheckSpec
from patchgate_runner.core.failures import digest
from patchgate_runner.core.results import Case, CaseId, Results
from patchgate_runner.execution.executor import Executor, Target
from patchgate_runner.execution.locks import locked
from patchgate_runner.sandbox.protocol import Log, SetupFailed

Runs = dict[str, CheckRun]


async def baseline(
    executor: Executor, base: Target, checks: Sequence[CheckSpec], folder: Path, log: Log
) -> Runs:
    """Only the merge base's own code has a hand in it, so any pull request may use it."""
    try:
        environment = await executor.workbench.environment(base.commit)
    except SetupFailed:
        return await executor.execute(base, checks)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{digest(base.commit, repr(checks), environment, _readers(), length=32)}.json"
    # Reviews that start together wait for the first, rather than each running the suite.
    async with locked(path.with_suffix(".lock")):
        with suppress(OSError, ValueError):  # A damaged one is made again.
            runs = _loaded(path.read_bytes())
            log(f"Reusing the results at the merge base, {base.commit[:7]}")
            return runs
        runs = await executor.execute(base, checks)
        if not any(run.unusable for run in runs.values()):
            with suppress(OSError):
                path.with_suffix(".draft").write_text(_dumped(runs))
                os.replace(path.with_suffix(".draft"), path)
    return runs


@cache
def _readers() -> str:
    """Changes with the code that names tests, since both commits must be read by the same."""
    root = Path(str(files("patchgate_runner")))
    paths = sorted(path for name in ("ecosystems", "formats") for path in (root / name).rglob("*.*"))
    return digest(*(path.read_text("utf-8") for path in paths if path.suffix != ".pyc"))


@cache
def _stored() -> TypeAdapter[dict[str, tuple[CheckRun, list[tuple[CaseId, Case]]]]]:
    return TypeAdapter(dict[str, tuple[CheckRun, list[tuple[CaseId, Case]]]])


def _dumped(runs: Runs) -> str:
    def parts(run: CheckRun) -> tuple[object, object]:
        bare = replace(run, results=replace(run.results, cases={}, _namesakes=Results()._namesakes))
        return asdict(bare), [(test, vars(case)) for test, case in run.results.cases.items()]

    return json.dumps({name: parts(run) for name, run in runs.items()})


def _loaded(stored: bytes) -> Runs:
    return {
        name: replace(run, results=replace(run.results, cases=dict(cases)))
        for name, (run, cases) in _stored().validate_python(json.loads(stored)).items()
    }
