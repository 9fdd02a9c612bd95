"""Tries a project's recipes in turn until the merge base is sound, and remembers the one that was."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from patchgate_runner.core.failures import digest
from patchgate_runner.core.holds import soundness
from patchgate_runner.core.projects import Project, Recipe
from patchgate_runner.execution.suite import Suite
from patchgate_runner.sandbox.protocol import Log

# A recipe that is sound with this share of tests passing or more is not improved on.
_GOOD_ENOUGH = 0.995


async def choose(project: Project, suite_for: Callable[[Recipe], Suite], cache_dir: Path, log: Log) -> Suite:
    """Only the merge base has a say, so a pull request cannot pick the recipe that suits it."""
    recipes = project.recipes
    if len(recipes) == 1 or all(check.is_new for check in recipes[0].checks):
        return suite_for(recipes[0])
    ways = repr([(recipe.checks, recipe.setup_at_base, recipe.services, recipe.env) for recipe in recipes])
    memory, order = cache_dir / "baseline" / f"recipe-{digest(ways, length=32)}", list(range(len(recipes)))
    remembered = None
    with suppress(OSError, ValueError):
        order.remove(remembered := int(memory.read_text()))
        order.insert(0, remembered)
    tried: dict[int, tuple[tuple[bool, float, int], Suite]] = {}
    for index in order:
        if tried:
            log(f"Not all tests of {project.name} pass at the merge base. Trying another recipe.")
        suite = suite_for(recipes[index])
        sound, share, passes = score = soundness(suite.checks, await suite.baseline())
        tried[index] = (score, suite)
        # What was the best before is not searched past, for as long as it runs tests at all.
        if (sound and share >= _GOOD_ENOUGH) or (index == remembered and passes):
            break
    best = max(tried, key=lambda index: (tried[index][0][0], round(tried[index][0][1], 3), -index))
    if best != remembered and tried[best][0][2]:
        with suppress(OSError):
            memory.write_text(str(best))
    return tried[best][1]
