"""One review, from two commits to a report: the diff, then the stages side by side, within the run's time."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, ExitStack, closing, nullcontext
from functools import cache, partial, reduce
from operator import or_
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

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
from patchgate_runner.execution.recipes import choose
from patchgate_runner.execution.remembered import Remembered
from patchgate_runner.execution.setup.cache import generation
from patchgate_runner.execution.suite import Suite
from patchgate_runner.execution.tasks import together
from patchgate_runner.execution.untrusted import confined
from patchgate_runner.execution.workbench import Site, Workbench, image_for
from patchgate_runner.git.contents import Origin
from patchgate_runner.git.diff import changed_files
from patchgate_runner.git.quoting import with_code
from patchgate_runner.git.repository import GitFailed, GitRepository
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
            until = started + policy.run_timeout_s * _SHARE_BEFORE_A_MODEL if with_model else deadline
            memory = None if stages else await _memory(site, assignment, change, config)
            with ExitStack() as stack:

                async def set_up() -> ReviewContext:
                    with phase("recipes"):
                        suites = await suites_for(stack, site, assignment, change, config, until)
                    parts = (repository, suites, Prover(change, repository, suites), say, meter)
                    return ReviewContext(assignment, change, config, *parts, deadline, fresh)

                found = await _find(set_up, stages or STAGES, memory, say, with_model=with_model)
                found = StageResult(notes=lacking) | found
    except TimeoutError:
        if not limit.expired():
            raise
        raise ReviewFailed(
            f"The review passed its limit of {policy.run_timeout_s:g} s in the {meter.under_way[0]} phase. "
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


async def suites_for(
    stack: ExitStack,
    site: Site,
    assignment: Assignment,
    change: Change,
    config: ReviewConfig,
    deadline: float,
) -> list[Suite]:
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
    suites = await together(
        [choose(each, partial(suite, each), site.cache_dir, site.log) for each in projects]
    )
    for each in (each for each in suites if each.checks):
        await together([each.test_files.find_data(), each.baseline.is_known()])
    return suites


async def _find(
    set_up: Callable[[], Awaitable[ReviewContext]],
    stages: Mapping[str, Stage],
    memory: Remembered[StageResult] | None,
    log: Log,
    *,
    with_model: bool,
) -> StageResult:
    async with memory.turn() if memory else nullcontext():
        if known := memory and memory.read():
            log("Reusing what an earlier review of the same change found")
            if not with_model:
                return known
            stages = {"remembered": lambda _: asyncio.sleep(0, known)}
        context = await set_up()
        context.stages.update(
            {name: asyncio.ensure_future(_stage(name, stages[name], context)) for name in stages}
        )

        async def without_a_model() -> StageResult:
            found = await context.found_by()
            for suite in context.suites:
                suite.executor.deadline = context.deadline
            lacks = found.lacks or found.omissions or any(step.outcome == "unusable" for step in found.steps)
            if memory and not (known or lacks):
                await asyncio.to_thread(memory.write, found)
            return found

        model = [_model_review(context)] if with_model else []
        results = await together([*context.stages.values(), without_a_model(), *model])
        return reduce(or_, results[len(stages) :])


async def _memory(
    site: Site, assignment: Assignment, change: Change, config: ReviewConfig
) -> Remembered[StageResult] | None:
    """Of all that needs no model. Whoever asks for a posted round again wants it done again."""
    has_checks = change.files and any(each.recipes[0].checks for each in config.projects.running)
    if assignment.last_head == change.head or not has_checks:
        return None
    sandbox = site.sandbox
    machine = (
        sandbox.name,
        [await sandbox.system(image_for(each.recipes[0], sandbox)) for each in config.projects.running],
        sandbox.toolchains,
        sandbox.settings,
        generation(site.cache_dir),
    )
    commits = [(each, await site.gatherer.key(each)) for each in (change.merge_base, change.head)]
    earlier = (assignment.ci_passed, assignment.open_findings, assignment.dismissed_findings)
    left_out = [file.left_out for file in change.files]
    return Remembered(site.cache_dir, _found(), site.scope, machine, commits, config, left_out, earlier)


@cache
def _found() -> TypeAdapter[StageResult]:
    return TypeAdapter(StageResult)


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
