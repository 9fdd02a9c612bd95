"""All that the stages found with no model, kept for another review of the same work."""

import asyncio
import time
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from patchgate_contracts.runs import Assignment
from patchgate_runner.base_branch import ReviewConfig
from patchgate_runner.core.change import Change
from patchgate_runner.core.stage import StageResult
from patchgate_runner.execution.remembered import Remembered
from patchgate_runner.execution.setup.cache import generation
from patchgate_runner.execution.workbench import Site, image_for

# By when it was written.
_Entry = Remembered[tuple[float, StageResult]]
# Of its time, what a review may spend on waiting for another and still do the work again itself.
_SHORT_WAIT = 0.1


class Memory:
    """What lacked something may do better now. It serves only a review that spent its own time waiting."""

    def __init__(self, cache_dir: Path, key: object, allowed_s: float) -> None:
        self._complete: _Entry = Remembered(cache_dir, _shape(), key)
        # Nobody waits for a review that has more time, or takes what one with less time left undone.
        self._lacking: _Entry = Remembered(cache_dir, _shape(), key, allowed_s)
        self.turn, self._too_late = self._lacking.turn, time.time() + allowed_s * _SHORT_WAIT

    @classmethod
    async def of(
        cls, site: Site, assignment: Assignment, change: Change, config: ReviewConfig, allowed_s: float
    ) -> "Memory | None":
        """None where nothing runs, and for a posted round, which is asked for only to be done again."""
        recipes, sandbox = [each.recipes[0] for each in config.projects.running], site.sandbox
        if assignment.last_head == change.head or not (change.files and any(each.checks for each in recipes)):
            return None
        images = [await sandbox.system(image_for(each, sandbox)) for each in recipes]
        machine = (sandbox.name, images, sandbox.toolchains, sandbox.settings, generation(site.cache_dir))
        commits = [(each, await site.gatherer.key(each)) for each in (change.merge_base, change.head)]
        tags = [part.tags for part in (await site.gatherer.contents(change.head)).parts]
        earlier = (assignment.ci_passed, assignment.open_findings, assignment.dismissed_findings)
        left_out = [file.left_out for file in change.files]
        key = (site.scope, machine, commits, tags, config, left_out, earlier)
        return cls(site.cache_dir, key, allowed_s)

    def recall(self) -> StageResult | None:
        if complete := self._complete.read():
            return complete[1]
        written, found = self._lacking.read() or (0, None)
        return found if written > self._too_late else None

    async def keep(self, found: StageResult) -> None:
        entry = self._lacking if _lacks_something(found) else self._complete
        await asyncio.to_thread(entry.write, (time.time(), found))


def _lacks_something(found: StageResult) -> bool:
    return bool(found.lacks or found.omissions or any(step.outcome == "unusable" for step in found.steps))


@cache
def _shape() -> TypeAdapter[tuple[float, StageResult]]:
    return TypeAdapter(tuple[float, StageResult])
