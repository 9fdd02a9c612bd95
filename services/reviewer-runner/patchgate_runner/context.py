"""What each stage of a review is given."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from patchgate_contracts.report import Usage
from patchgate_contracts.runs import Assignment
from patchgate_runner.base_branch import ReviewConfig
from patchgate_runner.core.change import Change, FileChange
from patchgate_runner.core.contents import language_of
from patchgate_runner.core.stage import StageResult
from patchgate_runner.execution.proofs import Prover
from patchgate_runner.execution.suite import Suite, suite_for
from patchgate_runner.execution.workbench import Workbench
from patchgate_runner.git.repository import GitRepository
from patchgate_runner.sandbox.protocol import Log
from patchgate_runtime.telemetry import span


@dataclass
class Meter:
    """Counts as things happen, so that a run which is under way, fails or is cut off still has figures."""

    usage: Usage = field(default_factory=Usage)
    # Of the phases that have ended.
    seconds: dict[str, float] = field(default_factory=dict)
    under_way: list[str] = field(default_factory=list)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        self.under_way.append(name)
        started = time.monotonic()
        with span(f"review.{name}"):
            yield
        self.under_way.remove(name)
        self.seconds[name] = round(self.seconds.get(name, 0) + time.monotonic() - started, 3)


@dataclass(frozen=True)
class ReviewContext:
    assignment: Assignment
    change: Change
    config: ReviewConfig
    repository: GitRepository
    # One for each project that the change can affect. There is always one. A model may start while each
    # is still that of the recipe that was the best last time.
    suites: list[Suite]
    prover: Prover
    log: Log
    meter: Meter
    # On the clock of `time.monotonic`. A stage that can be cut short stops in time to report.
    deadline: float
    # After an earlier complete round: the head lines, by path, that its diff did not have. Else None.
    fresh_lines: Mapping[str, frozenset[int]] | None = None
    # What each stage finds. They run side by side.
    stages: dict[str, asyncio.Future[StageResult]] = field(default_factory=dict)

    async def found_by(self, *stages: str) -> StageResult:
        """Waits for those stages. With none named, for all that need no model."""
        found = StageResult()
        for name in stages or self.stages:
            found |= await asyncio.shield(self.stages[name])
        return found

    def has_results(self) -> bool:
        return all(stage.done() for stage in self.stages.values())

    def earlier_from(self, stage: str) -> list[str]:
        """The ids of a stage's open findings. It may call all fixed: those that it finds again stay."""
        return [finding.id for finding in self.assignment.open_findings if finding.source == stage]

    async def texts(self, commit: str, paths: Iterable[str]) -> dict[str, str]:
        contents = await self.repository.read(await self.repository.tree(commit), paths)
        return {path: content.decode("utf-8-sig", "replace") for path, content in contents.items()}

    def is_test(self, path: str) -> bool:
        return self.suites[0].test_files.is_test(path)

    @property
    def code(self) -> list[FileChange]:
        """The changed source files that are neither tests nor left out."""
        files = (file for file in self.change.files if language_of(file.path) and not file.left_out)
        return [file for file in files if not self.is_test(file.path)]

    @property
    def workbench(self) -> Workbench:
        """That of the project which the change is mostly about."""
        return suite_for(self.suites, [file.path for file in self.change.files]).executor.workbench
