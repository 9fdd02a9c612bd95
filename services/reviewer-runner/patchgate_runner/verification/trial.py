"""What a clean run of a recipe showed, and whether a repaired recipe may take its place."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from patchgate_runner.core import holds
from patchgate_runner.core.change import Change
from patchgate_runner.core.checks import CheckRun, CheckSpec
from patchgate_runner.core.comparison import compare
from patchgate_runner.core.sources import Sources, Version
from patchgate_runner.core.wording import counted

NO_CHECK = "No tests were found that patchgate knows how to run. Add a check to .patchgate.toml."
# A review's reasons speak of a change, and here there is none.
_OF_A_CHANGE = re.compile(rf", or {holds.BY_HAND}| at (?:both commits|either commit)")


@dataclass(frozen=True)
class Tried:
    check: CheckSpec
    run: CheckRun

    @property
    def problems(self) -> list[str]:
        """Why a review with this run would be held: each is the cause, and then the next step."""
        cause, _, printed = (self.run.unusable or "").partition("\n")
        if cause == "could not be set up":
            step = "Correct `setup` in .patchgate.toml."
            return [holds.lacking(f"Setup failed for the {self.check.name} check", printed, step)]
        same = compare(self.check, self.run, self.run)
        nothing = Sources(Change("", "", ()), Version({}), Version({}), bool)
        return [_OF_A_CHANGE.sub("", each) for each in (*holds.omissions(same), *holds.holds(same, nothing))]

    @property
    def summary(self) -> str:
        results = self.run.results
        if self.run.unusable:
            return f"{self.check.name}: did not run to its end"
        counts = [(results.passes, "passed"), *((len(results.having(s)), s) for s in ("failed", "skipped"))]
        said = ", ".join(f"{count:,} {state}" for count, state in counts if count)
        return f"{self.check.name}: {said or f'exited {self.run.exit_code}, and named no test'}"


@dataclass(frozen=True)
class Trial:
    # The text of .patchgate.toml.
    text: str
    checks: Sequence[Tried]
    trusts_ci: bool = False

    @property
    def problems(self) -> list[str]:
        if not (self.checks or self.trusts_ci):
            return [NO_CHECK]
        return [problem for each in self.checks for problem in each.problems]

    @property
    def tests_run(self) -> int:
        """A test counts once, however often it is run."""
        named = {
            test._replace(name=re.sub(r" #\d+$", "", test.name))
            for each in self.checks
            for test, case in each.run.results.cases.items()
            if test.name and case.state in ("passed", "failed")
        }
        return len(named) + sum(each.run.results.unnamed_passes for each in self.checks)


def refusal(before: Trial, after: Trial) -> str | None:
    """Why a proposal is not kept. It is easy to get green by running less, so that is no repair."""
    if after.problems:
        return after.problems[0]
    now = {each.check.name: each for each in after.checks}
    for old in before.checks:
        if (new := now.get(old.check.name)) is None:
            return f"It drops the {old.check.name} check."
        if (old.problems or old.run.results.passes) and not new.run.results.passes:
            return f"Its {old.check.name} check passes no test."
    if after.tests_run < (needed := max(1, before.tests_run)):
        return f"It runs {counted(after.tests_run, 'test')}, and must run at least {needed:,}."
    return None
