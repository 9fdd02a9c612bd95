"""Runs recipes at one commit, with the parts that a review uses."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from patchgate_contracts.policy import Policy
from patchgate_contracts.runs import Assignment
from patchgate_runner import projects
from patchgate_runner.base_branch import ReviewConfig
from patchgate_runner.config import file as config
from patchgate_runner.config.file import BadConfig, Config
from patchgate_runner.context import Meter, ReviewContext
from patchgate_runner.core.change import Change
from patchgate_runner.core.errors import ReviewFailed
from patchgate_runner.ecosystems import detection
from patchgate_runner.execution.log_text import running
from patchgate_runner.execution.proofs import Prover
from patchgate_runner.execution.recipes import best_of
from patchgate_runner.execution.suite import Suite
from patchgate_runner.execution.workbench import Site
from patchgate_runner.pipeline import recipe_searches
from patchgate_runner.verification.trial import Trial, Tried, refusal
from patchgate_runtime.errors import Outage

ROUNDS = 3


class Verifier(ExitStack):
    """The site's merge base is the commit. Each run has the time that a whole review would."""

    def __init__(self, site: Site, policy: Policy) -> None:
        super().__init__()
        # A review of no change runs its checks only if they could approve it.
        self._assignment = Assignment(policy=policy.model_copy(update={"approve_on_checks": True}))
        self._site, self._change = site, Change(site.merge_base, site.merge_base, ())

    async def detect(self) -> Config:
        """Each project's recipes are tried in turn, and the best is taken."""
        commit = await projects.snapshot(self._site.repository, self._change.head)
        chosen = []
        for found in await asyncio.to_thread(detection.detect, commit, commit):
            project = await projects.detected(found, Config(), commit, commit)
            [suite] = await self._suites(_settings(projects.Projects([project], [])))
            for plan in found.plans:
                alone = await projects.detected(replace(found, plans=[plan]), Config(), commit, commit)
                if alone.recipes == (suite.recipe,):
                    chosen.append((found, plan))
                    break
        return detection.as_config(commit, chosen)

    async def prove(self, text: str) -> Trial:
        """Takes the file's very text, so that what is proved is what is written. Raises BadConfig."""
        settings, checks = await self._read(text), list[Tried]()
        for suite in await self._suites(settings):
            for check in suite.checks:
                self._site.log(running(check))
            suite.executor.deadline = self._deadline()
            runs = await suite.baseline.runs()
            checks += [Tried(check, runs[check.name]) for check in suite.checks]
        return Trial(text, checks, settings.trusts_ci)

    async def repair(self, failing: Trial) -> Trial:
        """The first of the model's proposals that the replay accepts, or else `failing`."""
        # The model's libraries take a second to load.
        from patchgate_runner.llm import repair
        from patchgate_runner.llm.client import ModelClient

        site, settings = self._site, await self._read(failing.text)
        suites = await self._suites(settings)
        prover = Prover(self._change, site.repository, suites)
        deadline = time.monotonic() + ROUNDS * self._assignment.policy.run_timeout_s
        parts = (self._assignment, self._change, settings, site.repository, suites, prover, site.log)
        client = await ModelClient.of(ReviewContext(*parts, Meter(), deadline))
        attempts = [(failing.text, _what_happened(failing, failing.problems))]
        for number in range(1, ROUNDS + 1):
            site.log(f"Asking {client.name} to repair the recipe, round {number} of {ROUNDS}")
            try:
                [answer] = await client.ask("repair", [repair.question(attempts)])
            except (ReviewFailed, Outage) as error:
                site.log(f"The model gave no repair. {error}")
                break
            if answer.value is None:
                site.log(f"The model stopped at {client.budget.describe(answer.cap or 'time')}.")
                break
            try:
                trial = await self.prove(_only_the_recipe(answer.value.file))
            except BadConfig as error:
                why, told = str(error), str(error)
            else:
                if (refused := refusal(failing, trial)) is None:
                    return trial
                why, told = refused, _what_happened(trial, trial.problems or [refused])
            site.log(f"Its proposal is not kept. {why.splitlines()[0]}")
            attempts.append((answer.value.file, told))
        return failing

    async def _read(self, text: str) -> ReviewConfig:
        stated, repository = config.parse(text.encode()), self._site.repository
        tree = await repository.tree(self._change.head)
        found = await projects.projects_for(repository, tree, stated, self._change)
        return _settings(found, trusts_ci="checks" in stated.model_fields_set and not stated.checks)

    async def _suites(self, settings: ReviewConfig) -> list[Suite]:
        searches = recipe_searches(
            self, self._site, self._assignment, self._change, settings, self._deadline()
        )
        return await best_of(searches)

    def _deadline(self) -> float:
        return time.monotonic() + self._assignment.policy.run_timeout_s


def _settings(found: projects.Projects, *, trusts_ci: bool = False) -> ReviewConfig:
    return ReviewConfig(projects=found, test_paths=None, rules={}, trusts_ci=trusts_ci, skip_stages=())


def _only_the_recipe(proposed: str) -> str:
    """The other keys say what reviews look at, which no run can vouch for."""
    stated = config.parse(proposed.encode(errors="replace"))
    kept = {key: getattr(stated, key) for key in ("image", "setup", "services", "env", "checks")}
    return config.HEADER + config.dump(Config(**kept))


def _what_happened(trial: Trial, problems: Sequence[str]) -> str:
    failed = (each for each in trial.checks if each.problems)
    printed = (f"$ {each.check.shown}\n{(each.run.unusable or each.run.output)[-6000:]}" for each in failed)
    return "\n\n".join([*(each.summary for each in trial.checks), *problems, *printed])
