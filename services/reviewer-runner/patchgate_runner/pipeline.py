"""One review, from two commits to a report: the diff, then the stages side by side, within the run's time."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, closing, nullcontext
from dataclasses import replace
from functools import partial, reduce
from operator import or_
from pathlib import Path
from typing import TypeVar

from patchgate_contracts.questions import Inquiry, Reply
from patchgate_contracts.report import Report
from patchgate_contracts.runs import Assignment
from patchgate_runner.base_branch import ReviewConfig, read_review_config
from patchgate_runner.context import Meter, ReviewContext
from patchgate_runner.core import interdiff
from patchgate_runner.core.change import Change
from patchgate_runner.core.coverage import to_watch
from patchgate_runner.core.errors import ReviewFailed
from patchgate_runner.core.projects import Project, Recipe
from patchgate_runner.core.size_limit import fit
from patchgate_runner.core.stage import StageResult
from patchgate_runner.core.verdict import conclude
from patchgate_runner.core.wording import counted
from patchgate_runner.execution.executor import Executor
from patchgate_runner.execution.overlays import TestFiles
from patchgate_runner.execution.proofs import Prover
from patchgate_runner.execution.recipes import RecipeSearch, best_of, ready
from patchgate_runner.execution.suite import Suite
from patchgate_runner.execution.tasks import together
from patchgate_runner.execution.untrusted import confined
from patchgate_runner.execution.workbench import Site, Workbench
from patchgate_runner.git.contents import Origin
from patchgate_runner.git.diff import changed_files
from patchgate_runner.git.quoting import with_code
from patchgate_runner.git.repository import GitFailed, GitRepository
from patchgate_runner.memory import Memory
from patchgate_runner.sandbox.choice import Sandbox
from patchgate_runner.sandbox.protocol import Log, SandboxLost
from patchgate_runner.stages import (
    cheats,
    checks,
    configuration,
    coverage,
    gate_changes,
    mutation,
    secrets,
    static_errors,
    test_audit,
    varied_tests,
)
from patchgate_runtime.errors import SetupError
from patchgate_runtime.redaction import redact

T = TypeVar("T")
# Returns its own share. One that needs another's waits for it, with `context.found_by`.
Stage = Callable[[ReviewContext], Awaitable[StageResult]]

STAGES: dict[str, Stage] = {
    "configuration": configuration.run,
    "checks": checks.run,
    "audit": test_audit.run,
    "gate_changes": gate_changes.run,
    "secrets": secrets.run,
    "cheats": cheats.run,
    "static_errors": static_errors.run,
    "coverage": coverage.run,
    "mutation": mutation.run,
    "varied_tests": varied_tests.run,
}

# Shares of the run's time. Stages stop early enough to report what they have.
_WORK_SHARE = 0.95
_SHARE_BEFORE_A_MODEL = 0.65


async def review(
    *,
    git_dir: Path,
    head: str,
    base: str,
    assignment: Assignment,
    sandbox: Sandbox,
    cache_dir: Path,
    scope: str,
    log: Log,
    meter: Meter,
    origin: Origin | None = None,
    stages: Mapping[str, Stage] | None = None,
) -> Report:
    """`git_dir` is bare, and `base` is the base branch's tip. Raises ReviewFailed if there is no verdict.

    `stages` take the place of all the usual ones, the model's included.
    """
    policy, repository, phase = assignment.policy, GitRepository(git_dir), meter.phase
    started, limit = time.monotonic(), asyncio.timeout(policy.run_timeout_s)
    deadline = started + policy.run_timeout_s * _WORK_SHARE

    def say(text: str) -> None:
        log(redact(text))

    try:
        async with limit, AsyncExitStack() as confinement:
            with phase("diff"):
                merge_base = await repository.merge_base(base, head)
                change = Change(merge_base, head, tuple(await changed_files(repository, merge_base, head)))
                config, change = await read_review_config(repository, base, change, assignment.untrusted)
                with_model = policy.has_model and bool(change.files) and not stages
                fresh = await fresh_lines(repository, assignment, change) if with_model else None
                site = Site(sandbox, repository, merge_base, cache_dir, scope, say, base, origin)
                if assignment.untrusted:
                    site = await confinement.enter_async_context(confined(site, head))
                lacking = await site.gatherer.notes(head, merge_base)
            size = counted(len(change.files), "changed file")
            say(f"Reviewing {head[:12]} against {merge_base[:12]}: {size}")
            share = _SHARE_BEFORE_A_MODEL if with_model or assignment.model_follows else _WORK_SHARE
            allowed_s = policy.run_timeout_s * share
            memory = None if stages else await Memory.of(site, assignment, change, config, allowed_s)
            with ExitStack() as stack:
                searches = recipe_searches(stack, site, assignment, change, config, started + allowed_s)
                suites = [each.first for each in searches]
                parts = (repository, suites, Prover(change, repository, suites), say, meter)
                context = ReviewContext(assignment, change, config, *parts, deadline, fresh)
                found = await _find(context, searches, stages or STAGES, memory, with_model=with_model)
                found = StageResult(notes=lacking) | found
    except TimeoutError:
        if not limit.expired():
            raise
        last = next(iter(meter.under_way), "waiting")
        raise ReviewFailed(
            f"The review passed its limit of {policy.run_timeout_s:g} s in the {last} phase. "
            "Raise run_timeout_s, or split the change."
        ) from None
    except SandboxLost as error:
        raise ReviewFailed(redact(f"The sandbox failed: {error}")) from error
    except SetupError as error:
        raise ReviewFailed(redact(str(error))) from error
    except ReviewFailed as error:
        error.args = (redact(str(error)),)
        raise
    report = conclude(assignment, change, found).model_copy(
        update={"usage": meter.usage, "phases": meter.seconds}
    )
    with_secrets = {each.path for each in (*found.findings, *report.findings) if each.source == "secrets"}
    report = await with_code(report, repository, change, with_secrets)
    return await asyncio.to_thread(fit, report, redact)


async def in_place_of_stages(
    name: str, ask: Callable[[ReviewContext], Awaitable[T]], run_review: Callable[..., Awaitable[Report]]
) -> T:
    """Gives `ask` what a review's stages get: both commits, set up. `run_review` lacks only its `stages`."""
    answers = []

    async def stage(context: ReviewContext) -> StageResult:
        answers.append(await ask(context))
        return StageResult()

    await run_review(stages={name: stage})
    return answers[0]


async def answer(inquiry: Inquiry, run_review: Callable[..., Awaitable[Report]]) -> Reply:
    from patchgate_runner.stages.model_review import conversation

    return await in_place_of_stages("answer", partial(conversation.answer, inquiry=inquiry), run_review)


def recipe_searches(
    stack: ExitStack,
    site: Site,
    assignment: Assignment,
    change: Change,
    config: ReviewConfig,
    deadline: float,
) -> list[RecipeSearch]:
    def suite(project: Project, recipe: Recipe) -> Suite:
        workbench = stack.enter_context(closing(Workbench(site, recipe)))
        test_files = TestFiles(site.repository, site.gatherer, change, config.test_paths, recipe.checks)
        return Suite(
            project,
            recipe,
            change=change,
            site=site,
            executor=stack.enter_context(Executor(workbench, site.log, deadline)),
            test_files=test_files,
            ci_passed=assignment.ci_passed,
            watched=to_watch(change, test_files.is_test, config.skip_stages),
        )

    # An empty diff has nothing to run, unless passing checks are what would approve it.
    projects = config.projects.running if change.files or assignment.policy.approve_on_checks else [Project()]
    return [RecipeSearch(each, partial(suite, each), site) for each in projects]


async def _find(
    context: ReviewContext,
    searches: Sequence[RecipeSearch],
    stages: Mapping[str, Stage],
    memory: Memory | None,
    *,
    with_model: bool,
) -> StageResult:
    has_recipes = asyncio.Event()

    async def without_a_model() -> StageResult:
        async with memory.turn() if memory else nullcontext():
            found = memory.recall() if memory else None
            if found:
                context.log("Reusing what an earlier review of the same change found")
            if with_model or not found:
                with context.meter.phase("recipes"):
                    context.suites[:] = await best_of(searches)
                has_recipes.set()
            found = found or await _by_the_stages(context, stages, memory)
        for suite in context.suites:
            suite.executor.deadline = context.deadline
        return found

    async def by_the_model(others: asyncio.Future[StageResult]) -> StageResult:
        if memory and memory.recall():
            await asyncio.shield(others)
        elif not all(each.is_a_formality for each in searches):
            await has_recipes.wait()
        return await _model_review(replace(context, stages={"others": others}))

    if not with_model:
        return await without_a_model()
    with context.meter.phase("recipes"):
        await ready(context.suites)
    others = asyncio.ensure_future(without_a_model())
    return reduce(or_, await together([others, by_the_model(others)]))


async def _by_the_stages(
    context: ReviewContext, stages: Mapping[str, Stage], memory: Memory | None
) -> StageResult:
    context.stages.update(
        {name: asyncio.ensure_future(_stage(name, stages[name], context)) for name in stages}
    )
    found = reduce(or_, await together(list(context.stages.values())))
    if memory:
        await memory.keep(found)
    return found


async def _stage(name: str, stage: Stage, context: ReviewContext) -> StageResult:
    with context.meter.phase(name):
        if name in context.config.skip_stages:
            notes = [f"`skip_stages` switches {name} off."]
            return StageResult(fixed=context.earlier_from(name), notes=notes)
        return await stage(context)


async def _model_review(context: ReviewContext) -> StageResult:
    # The model's libraries take a second to load, which a review without one never pays.
    from patchgate_runner.stages.model_review import stage

    with context.meter.phase("model"):
        return await stage.run(context)


async def fresh_lines(
    repository: GitRepository, assignment: Assignment, change: Change
) -> dict[str, frozenset[int]] | None:
    """None where everything is to be read: in a first round, or if the last was incomplete or is gone."""
    if not (assignment.last_head and assignment.last_complete):
        return None
    try:
        earlier = await changed_files(
            repository, assignment.last_merge_base or change.merge_base, assignment.last_head
        )
    except GitFailed:
        return None
    return await asyncio.to_thread(interdiff.compare, earlier, change.files)
