"""What each stage of a review is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from patchgate_contracts.report import Finding, Step, Usage
from patchgate_contracts.runs import Assignment
from patchgate_runner.core.change import Change
from patchgate_runner.sandbox.protocol import Log, Workbench


@dataclass
class Meter:
    """Adds up model usage as it happens, so that a run which fails or is cut off still reports it."""

    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class ReviewContext:
    assignment: Assignment
    change: Change
    workbench: Workbench
    log: Log
    meter: Meter
    # On the clock of `time.monotonic`. A stage that can be cut short stops in time to report.
    deadline: float
    # The base branch's AGENTS.md, CLAUDE.md and REVIEW.md that cover a changed path, by their own path.
    rules: Mapping[str, str] = field(default_factory=dict)
    # After an earlier complete round: the head lines, by path, that its diff did not have. Else None.
    fresh_lines: Mapping[str, frozenset[int]] | None = None


@dataclass
class Results:
    """One stage's share of the report."""

    findings: list[Finding] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    omissions: list[str] = field(default_factory=list)
    summary: str = ""


class Checks(Protocol):
    async def broken_by(self, files: Mapping[str, bytes]) -> list[str]:
        """The checks that get worse when these files replace the head's, in a clean workspace."""
        ...
