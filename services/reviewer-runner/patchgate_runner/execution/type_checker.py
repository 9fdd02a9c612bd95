"""Runs patchgate's own copy of ty in a sandbox, with none of the repository's settings or dependencies."""

import json
import os
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from ty import find_ty_bin

from patchgate_runner.core.results import LintResult
from patchgate_runner.core.wording import excerpt
from patchgate_runner.ecosystems.python.type_errors import RAISES
from patchgate_runner.execution.workbench import Workbench
from patchgate_runner.formats import MAX_REPORT_BYTES, Unreadable, sarif
from patchgate_runner.sandbox.protocol import Workspace

_TY = "/opt/patchgate/ty"
_PATIENCE_S = 60
# A suppression must not hide what would raise, and ty has no setting that disregards its own.
_CHECK = rf"""
mkdir -p /tmp/ty/lib/python3.13/site-packages && cat >/tmp/ty/paths && printf %s "$1" >/tmp/ty/ty.toml || exit
if grep -rlZ --include='*.py' 'ty: *ignore' . >/tmp/ty/ignoring; then
    xargs -0 sed -i 's/ty: *ignore/ignored/g' </tmp/ty/ignoring
fi
exec {_TY} check --python /tmp/ty --config-file /tmp/ty/ty.toml --python-version "$2" --python-platform all \
    --output-format sarif --exit-zero @/tmp/ty/paths >/tmp/ty/report
"""


class CheckerFailed(Exception):
    """The text says why, to follow "ty"."""


@dataclass(frozen=True)
class TypeChecker:
    workspace: Workspace

    async def errors(self, paths: Sequence[str], roots: Sequence[str], version: str) -> list[LintResult]:
        """`roots` are the folders that absolute imports start from."""
        if not paths:
            return []
        settings = (
            f"environment.root = {json.dumps([f'/src/{root}' for root in roots], ensure_ascii=False)}\n"
            "analysis.respect-type-ignore-comments = false\n"
            "[rules]\nall = 'ignore'\n" + "".join(f"{rule} = 'error'\n" for rule in RAISES)
        )
        outcome = await self.workspace.run(
            ["/bin/sh", "-c", _CHECK, "ty", settings, version],
            stdin=os.fsencode("".join(f"./{path}\n" for path in paths)),
            env={"TY_MAX_PARALLELISM": "2", "PYTHONPATH": ""},
            timeout_s=_PATIENCE_S,
        )
        if outcome.exit_code:
            said = excerpt(" ".join(outcome.output.split()), 200)
            raise CheckerFailed(f"reached the {outcome.cap} cap" if outcome.cap else f"failed: {said}")
        try:
            report = sarif.read(await self.workspace.read("/tmp/ty/report", limit=MAX_REPORT_BYTES) or b"")
        except Unreadable as error:
            raise CheckerFailed(f"wrote a report that {error}") from None
        return [result for result in report.lint or () if result.rule in RAISES and result.place]


@asynccontextmanager
async def type_checker(workbench: Workbench, commit: str) -> AsyncIterator[TypeChecker]:
    if sys.platform != "linux":
        raise CheckerFailed("runs in the sandbox only where patchgate is installed on Linux")
    async with workbench.check_out(commit, {}, {_TY: Path(find_ty_bin())}, toolchains=False) as workspace:
        yield TypeChecker(workspace)
