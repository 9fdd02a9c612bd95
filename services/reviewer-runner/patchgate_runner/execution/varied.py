"""Runs variations of tests at both commits, and keeps those that differ every time."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pydantic import ValidationError

from patchgate_runner.core.checks import CheckSpec
from patchgate_runner.core.results import CaseId
from patchgate_runner.core.varied.differences import Observed
from patchgate_runner.core.varied.edits import Variation
from patchgate_runner.core.varied.inputs import outside_inputs, surveying
from patchgate_runner.core.varied.plan import Plan
from patchgate_runner.core.varied.seeds import PREFIX, Seed, exploring_module
from patchgate_runner.core.varied.trials import END, Event, Trial, Turn, turns
from patchgate_runner.core.varied.values import in_turn
from patchgate_runner.core.varied.variations import variations
from patchgate_runner.ecosystems.base import PROBES, probe
from patchgate_runner.ecosystems.python.narrowing import narrowed
from patchgate_runner.execution.executor import Overlay, Target
from patchgate_runner.execution.suite import Suite
from patchgate_runner.execution.tasks import together

_FOLDER = f"{PROBES}/varied"
# Processor time for all variations at one commit, and the most that a run may take on the clock.
_BUDGET_S, _PATIENCE_S = 3.0, 90
_MOST_TRIALS, _MOST_ALONE, _MOST_CONFIRMED, _REPEATS = 12_000, 8, 32, 2
# What a trial costs beside the test itself: in a fork of its own, and among others.
_FORK_S, _TRIAL_S = 0.006, 0.0001

# By the seed's number and the variation's. Variation 0 is the test as it is.
Trials = Mapping[tuple[int, int], list[Trial]]


@dataclass
class _Subject:
    seed: Seed
    variations: Sequence[Variation]
    seconds: float = 0.05
    # It leaves something behind that changes its next run.
    isolated: bool = False
    # Of the time for the search.
    share: float = 0


@dataclass(frozen=True)
class Exploration:
    tests: int = 0
    # Variations that were compared.
    tried: int = 0
    observed: list[Observed] = field(default_factory=list)
    # How the values of each test change as it is.
    turns: Mapping[CaseId, frozenset[Turn]] = field(default_factory=dict)


class Explorer:
    def __init__(self, suite: Suite, check: CheckSpec, sources: Sequence[str], plan: Plan) -> None:
        """`sources` are the paths of the project's code, as opposed to its tests and libraries."""
        self._suite, self._check, self._plan = suite, check, plan
        self._files = {
            "sources": sources,
            "watched": {path: sorted(each) for path, each in plan.watched.items()},
        }
        self._subjects = [_Subject(seed, [surveying(seed.source)]) for seed in (*plan.seeds, *plan.guesses)]
        self._modules = {s.seed.path: exploring_module(s.seed, _FOLDER).encode() for s in self._subjects}
        self._base, self._head = suite.base, suite.head

    async def explore(self, edited: Collection[str]) -> Exploration:
        """`edited` are the change's paths. A test among them may well be meant to differ as it is."""
        # Both commits get the same fixtures and helpers, so that only the code differs.
        tests = await self._suite.test_files.overlay(tests_of=self._head.commit, onto=self._base.commit)
        self._base = replace(self._base, overlay=tests)
        everything = {number: [0, 0] for number in range(len(self._subjects))}
        old, new = await self._at_both(everything, "survey")
        usable = {
            number: runs
            for (number, _), runs in new.items()
            if runs[0].events and (number, 0) in old and not old[number, 0][0].ending
            if not runs[0].ending or (runs[0].accident and self._subjects[number].seed.is_made_up)
        }
        reaching = {n: runs for n, runs in usable.items() if n < len(self._plan.seeds) or runs[0].reached}
        # A table or a pattern that another module uses runs only on import, so no test is seen to reach it.
        usable = reaching or (usable if self._plan.changes_constants else {})
        changed = {
            n: (old[n, 0][0], runs[0]) for n, runs in usable.items() if old[n, 0][0].digest != runs[0].digest
        }
        wanted = await asyncio.to_thread(self._vary, usable, changed)
        base, head = await self._at_both(wanted, "search")
        head = {key: runs for key, runs in head.items() if key in base and base[key][0].is_valid}
        expected = [each for _, now in changed.values() for each in now.events if each.origin == "accident"]
        return Exploration(
            len({number for number, _ in head}),
            sum(bool(at) for _, at in head),
            [_with_expected(each, expected) for each in await self._confirmed(base, head, edited)],
            {self._subjects[n].seed.test: turns(*both) for n, both in changed.items()},
        )

    def _vary(
        self, surveyed: Mapping[int, Sequence[Trial]], changed: Collection[int]
    ) -> dict[int, list[int]]:
        # Of a test that differs as it is, only a crash would say anything new.
        weights = {n: self._subjects[n].seed.weight / (3 if n in changed else 1) for n in surveyed}
        for number, runs in surveyed.items():
            subject = self._subjects[number]
            subject.share = weights[number] / sum(weights.values())
            subject.seconds, subject.isolated = runs[-1].seconds, runs[0].digest != runs[-1].digest
            cost = subject.seconds + (_FORK_S if subject.isolated else _TRIAL_S)
            most = int(min(_BUDGET_S / cost, _MOST_TRIALS) * subject.share) + 4
            subject.variations = variations(subject.seed.source, runs[0].inputs, self._plan.material, most)
        return {number: list(range(len(self._subjects[number].variations))) for number in surveyed}

    async def _confirmed(self, base: Trials, head: Trials, edited: Collection[str]) -> list[Observed]:
        """Each is run again on its own, later and with another hash seed, and must give what it gave."""
        suspects = defaultdict[tuple[bool, ...], dict[int, list[tuple[int, int]]]](lambda: defaultdict(list))
        for (number, at), (now, *_) in head.items():
            if (number, 0) in head and now.digest != base[number, at][0].digest:
                subject, crashes = self._subjects[number], now.accident or now.ending == "hang"
                is_alike_unvaried = head[number, 0][0].digest == base[number, 0][0].digest
                is_as_it_was = subject.seed.home not in edited or subject.seed.is_made_up
                if (crashes or is_alike_unvaried) if at else is_as_it_was:
                    variation = subject.variations[at]
                    is_doubtful = variation.odd or (variation.retypes and not variation.repacks)
                    loses = now.noes > base[number, at][0].noes
                    kind = (is_doubtful, not (crashes or variation.repacks), not loses)
                    suspects[kind][number].append((number, at))
        # Each kind of difference gets its turn, and within that each test.
        chosen = in_turn(in_turn(suspects[kind].values()) for kind in sorted(suspects))[:_MOST_CONFIRMED]
        # Each hang takes its whole limit, and one says as much as many.
        hangs = [key for key in chosen if head[key][0].ending == "hang"]
        hangs.sort(key=lambda key: self._subjects[key[0]].variations[key[1]].precedes)
        chosen = [key for key in chosen if key not in hangs] + hangs[:1]
        wanted = {number: [0, *filter(None, some * _REPEATS)] for number, some in _grouped(chosen).items()}
        old, new = await self._at_both(wanted, "confirm")

        def is_steady(key: tuple[int, int], first: Trials, again: Trials) -> bool:
            digests = [each.digest for each in again.get(key, ())]
            return digests == [first[key][0].digest] * (_REPEATS if key[1] else 1)

        return [
            Observed(
                self._subjects[number].seed,
                self._subjects[number].variations[at],
                *(side[number, which][0] for which in (at, 0) for side in (old, new)),
            )
            for number, at in chosen
            if all(
                is_steady((number, each), *side) for each in (0, at) for side in ((base, old), (head, new))
            )
        ]

    async def _at_both(self, wanted: Mapping[int, Sequence[int]], purpose: str) -> list[Trials]:
        return await together([self._run(each, wanted, purpose) for each in (self._base, self._head)])

    async def _run(self, target: Target, wanted: Mapping[int, Sequence[int]], purpose: str) -> Trials:
        modules = {
            path: self._modules[path] for number in wanted if (path := self._subjects[number].seed.path)
        }
        if not modules or not (command := narrowed(self._check, list(modules), f"{PREFIX}*.py")):
            return {}
        seeds = [self._planned(number, some, purpose) for number, some in wanted.items()]
        files = {
            **target.overlay.files,
            **modules,
            **{
                f"{_FOLDER}/{name}": probe(name).encode()
                for name in ("_patchgate_varied.py", "_patchgate_observer.py")
            },
            f"{_FOLDER}/plan.json": json.dumps({**self._files, "seeds": seeds}).encode(),
        }
        env = (("PYTHONHASHSEED", "2" if purpose == "confirm" else "1"), ("PYTEST_ADDOPTS", "--assert=plain"))
        script = f"( {command} ) >/tmp/varied.log 2>&1; tail -c 2000 /tmp/varied.log"
        check = CheckSpec("varied tests", script, env=env, kind="script", timeout_s=_PATIENCE_S)
        laid_out = replace(target, overlay=Overlay(files, target.overlay.executables))
        run = (await self._suite.executor.execute(laid_out, [check]))[check.name]
        trials = defaultdict(list)
        for line in run.records.splitlines():
            # The code under test can write there too.
            with suppress(ValidationError):
                trial = Trial.model_validate_json(line)
                if trial.trial in wanted.get(trial.seed, ()):
                    trials[trial.seed, trial.trial].append(trial)
        return dict(trials)

    def _planned(self, number: int, some: Sequence[int], purpose: str) -> dict[str, object]:
        subject, searching = self._subjects[number], purpose == "search"
        earlier = [at for at in some if subject.variations[at].precedes and self._plan.may_keep_state]
        first = {at: n for n, at in reversed(list(enumerate(some)))}
        return {
            "id": number,
            "module": subject.seed.path,
            "parameters": subject.seed.parameters,
            "source": subject.seed.source,
            "inputs": outside_inputs(subject.seed.source) if purpose == "survey" else [],
            "trials": [(at, subject.variations[at].edits, first[at] < n) for n, at in enumerate(some)],
            "alone": list(some if subject.isolated or purpose == "confirm" else earlier[:_MOST_ALONE]),
            "purpose": purpose,
            "limit_s": (0.1 + 10 * subject.seconds) if searching else (1 + 20 * subject.seconds),
            "budget_s": _BUDGET_S * (subject.share if searching else 1),
        }


def _with_expected(observed: Observed, expected: Sequence[Event]) -> Observed:
    met = {(each.text, each.place) for each in observed.head.events if each.origin == "accident"}
    is_expected = any((each.text, each.place) in met and each.site != END for each in expected)
    return replace(observed, is_expected=is_expected and bool(observed.variation.changes))


def _grouped(keys: Sequence[tuple[int, int]]) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for number, at in keys:
        groups[number].append(at)
    return dict(groups)
