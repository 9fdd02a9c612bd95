"""Tries a project's recipes in turn until the merge base is sound, and remembers the one that was."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from patchgate_runner.core import soundness
from patchgate_runner.core.failures import digest
from patchgate_runner.core.projects import Project, Recipe
from patchgate_runner.execution.suite import Suite
from patchgate_runner.execution.tasks import together
from patchgate_runner.execution.workbench import Site


class RecipeSearch:
    """Only the merge base has a say, so a pull request cannot pick the recipe that suits it."""

    def __init__(self, project: Project, suite_for: Callable[[Recipe], Suite], site: Site) -> None:
        self._project, self._suite_for, self._log = project, suite_for, site.log
        recipes = project.recipes[:1] if all(c.is_new for c in project.recipes[0].checks) else project.recipes
        ways = repr([(each.checks, each.setup_at_base, each.services, each.env) for each in recipes])
        self._memories = [
            site.cache_dir / "baseline" / f"recipe-{digest(ways, where, length=32)}"
            for where in (site.merge_base, "anywhere")
        ]
        here, latest = map(_read, self._memories)
        self._remembered = latest if here is None else here
        # A new merge base may have mended what kept an earlier recipe, which tests more, from running.
        self._order = sorted(range(len(recipes)), key=lambda index: index != here)
        self.first = suite_for(recipes[self._order[0]])

    @property
    def is_a_formality(self) -> bool:
        """The first is the only one, or has been the best before."""
        return len(self._order) == 1 or self._order[0] == self._remembered

    async def best(self) -> Suite:
        if len(self._order) == 1:
            return self.first
        if self._remembered in (None, self._order[0]) and not await self.first.baseline.is_known():
            # The first is nearly always the one that is kept.
            await together([self.first.baseline.runs(), self.first.at_head()])
        scores: dict[int, soundness.Score] = {}
        suites = {}
        for index in self._order:
            if scores:
                self._log(
                    f"Not all tests of {self._project.name} pass at the merge base. Trying another recipe."
                )
            suite = suites[index] = self._suite_for(self._project.recipes[index]) if scores else self.first
            earlier = list(scores.values())
            score = scores[index] = soundness.score(suite.checks, await suite.baseline.runs())
            # What was the best before is not searched past, for as long as it runs tests at all.
            if soundness.ends_the_search(score, earlier) or (index == self._remembered and score.passes):
                break
        best = soundness.best(scores)
        for memory in self._memories if scores[best].passes else ():
            with suppress(OSError):
                memory.write_text(str(best))
        return suites[best]


def _read(memory: Path) -> int | None:
    with suppress(OSError, ValueError):
        return int(memory.read_text())
    return None


async def ready(suites: list[Suite]) -> list[Suite]:
    """Once setup has run for the merge base, and its results are recalled if they were kept."""
    await together([each.test_files.find_data() for each in suites if each.checks])
    await together([each.baseline.is_known() for each in suites if each.checks])
    return suites


async def best_of(searches: Sequence[RecipeSearch]) -> list[Suite]:
    return await ready(await together([each.best() for each in searches]))
