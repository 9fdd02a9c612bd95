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
from patchgate_runner.sandbox.workspace import SupervisedWorkspace

_TY = "/opt/patchgate/ty"
_PATIENCE_S = 60
# A suppression must not hide what would raise, and ty has no setting that disregards its own.
_CHECK = rf"""
mkdir -p /tmp/ty/lib/python3.13/site-packages && printf %s "$1" >/tmp/ty/ty.toml || exit
if grep -rlZ --include='*.py' 'ty: *ignore' . >/tmp/ty/ignoring 2>/dev/null; then
    xargs -0 sed -i 's/ty: *ignore/ignored/g' </tmp/ty/ignoring 2>/dev/null
fi
exec {_TY} check --python /tmp/ty --config-file /tmp/ty/ty.toml --python-version "$2" --python-platform all \
    --output-format sarif --exit-zero @/dev/stdin 2>/tmp/ty/complaint
"""


class CheckerFailed(Exception):
    """The text says why, to follow "ty"."""


@dataclass(frozen=True)
class TypeChecker:
    workspace: SupervisedWorkspace

    async def errors(self, paths: Sequence[str], roots: Sequence[str], version: str) -> list[LintResult]:
        """`roots` are the folders that absolute imports start from."""
        if not paths:
            return []
        settings = (
            f"environment.root = {json.dumps([f'/src/{root}' for root in roots], ensure_ascii=False)}\n"
            "analysis.respect-type-ignore-comments = false\n"
            "[rules]\nall = 'ignore'\n" + "".join(f"{rule} = 'error'\n" for rule in RAISES)
        )
        output, variables = bytearray(), ("TY_MAX_PARALLELISM=2", "PYTHONPATH=")
        ending = await self.workspace.stream(
            [*variables, "/bin/sh", "-c", _CHECK, "ty", settings, version],
            output.extend,
            stdin=os.fsencode("".join(f"./{path}\n" for path in paths)),
            timeout_s=_PATIENCE_S,
            limit=MAX_REPORT_BYTES,
        )
        if ending.exit_code:
            complaint = await self.workspace.read("/tmp/ty/complaint", limit=2000) or output[:2000]
            said = excerpt(" ".join(complaint.decode(errors="replace").split()), 200)
            raise CheckerFailed(f"reached the {ending.cap} cap" if ending.cap else f"failed: {said}")
        try:
            report = sarif.read(bytes(output))
        except Unreadable as error:
            raise CheckerFailed(f"wrote a report that {error}") from None
        return [result for result in report.lint or () if result.rule in RAISES and result.place]


@asynccontextmanager
async def type_checker(workbench: Workbench, commit: str) -> AsyncIterator[TypeChecker]:
    if sys.platform != "linux":
        raise CheckerFailed("runs in the sandbox only where patchgate is installed on Linux")
    async with workbench.check_out(commit, {}, {_TY: Path(find_ty_bin())}, toolchains=False) as workspace:
        yield TypeChecker(workspace)
