"""All that the stages found with no model, kept for another review of the same work."""

import asyncio
import time
from functools import cache

from pydantic import TypeAdapter

from patchgate_contracts.runs import Assignment
from patchgate_runner.base_branch import ReviewConfig
from patchgate_runner.core.change import Change
from patchgate_runner.core.stage import StageResult
from patchgate_runner.execution.remembered import Remembered
from patchgate_runner.execution.setup.cache import generation
from patchgate_runner.execution.workbench import Site, image_for


class Memory:
    def __init__(self, entry: Remembered[tuple[float, StageResult]]) -> None:
        self._entry, self._started, self.turn = entry, time.time(), entry.turn

    @classmethod
    async def of(
        cls, site: Site, assignment: Assignment, change: Change, config: ReviewConfig
    ) -> "Memory | None":
        """None where nothing runs, and for a posted round, which is asked for only to be done again."""
        recipes, sandbox = [each.recipes[0] for each in config.projects.running], site.sandbox
        if assignment.last_head == change.head or not (change.files and any(each.checks for each in recipes)):
            return None
        images = [await sandbox.system(image_for(each, sandbox)) for each in recipes]
        machine = (sandbox.name, images, sandbox.toolchains, sandbox.settings, generation(site.cache_dir))
        commits = [(each, await site.gatherer.key(each)) for each in (change.merge_base, change.head)]
        earlier = (assignment.ci_passed, assignment.open_findings, assignment.dismissed_findings)
        left_out = [file.left_out for file in change.files]
        return cls(
            Remembered(site.cache_dir, _shape(), site.scope, machine, commits, config, left_out, earlier)
        )

    def recall(self) -> StageResult | None:
        """What lacked something may do better now. It serves only a review that spent its time waiting."""
        written, found = self._entry.read() or (0, None)
        return found if found and (written > self._started or not _lacks_something(found)) else None

    async def keep(self, found: StageResult) -> None:
        await asyncio.to_thread(self._entry.write, (time.time(), found))


def _lacks_something(found: StageResult) -> bool:
    return bool(found.lacks or found.omissions or any(step.outcome == "unusable" for step in found.steps))


@cache
def _shape() -> TypeAdapter[tuple[float, StageResult]]:
    return TypeAdapter(tuple[float, StageResult])
