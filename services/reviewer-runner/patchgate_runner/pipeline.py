"""One review, from two commits to a report: the diff, the checks, the audit, the model and the verdict."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from patchgate_contracts.report import Report
from patchgate_contracts.runs import Assignment
from patchgate_contracts.verdict import decide
from patchgate_runner import edits
from patchgate_runner.audit import audit
from patchgate_runner.base_branch import ReviewConfig, read_review_config
from patchgate_runner.checks.running import Runner
from patchgate_runner.checks.stage import Checker
from patchgate_runner.checks.suite import Suite
from patchgate_runner.context import Meter, Results, ReviewContext
from patchgate_runner.core import verdict
from patchgate_runner.core.change import Change
from patchgate_runner.core.errors import ReviewFailed
from patchgate_runner.core.interdiff import fresh_lines
from patchgate_runner.core.size_limit import fit
from patchgate_runner.core.wording import counted, listed
from patchgate_runner.execution.workbench import open_workbench
from patchgate_runner.git.diff import changed_files
from patchgate_runner.git.repository import GitRepository
from patchgate_runner.replay import rule_on_earlier
from patchgate_runner.sandbox.choice import Sandbox
from patchgate_runner.sandbox.protocol import Log, SandboxLost
from patchgate_runtime.errors import SetupError
from patchgate_runtime.redaction import redact
from patchgate_runtime.telemetry import span

# Shares of the run's time. Stages stop early enough to report what they have.
_WORK_SHARE = 0.95
_CHECKS_SHARE_BESIDE_A_MODEL = 0.65


@dataclass
class _Phases:
    seconds: dict[str, float] = field(default_factory=dict)
    current: str = ""

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        self.current, started = name, time.monotonic()
        with span(f"review.{name}"):
            yield
        self.seconds[name] = round(time.monotonic() - started, 3)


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
) -> Report:
    """`git_dir` is bare, and `base` is the base branch's tip. Raises ReviewFailed if there is no verdict."""
    policy, history, phase, started = assignment.policy, GitRepository(git_dir), _Phases(), time.monotonic()
    limit = asyncio.timeout(policy.run_timeout_s)

    def say(text: str) -> None:
        log(redact(text))

    try:
        async with limit:
            with phase("diff"):
                merge_base = await history.merge_base(base, head)
                files = await changed_files(history, merge_base, head)
                terms = await read_review_config(history, await history.tree(base), files)
                change, config = Change(merge_base, head, terms.files), terms.config
                with_model = policy.reviewer_provider not in (None, "checks") and bool(files)
                fresh = await fresh_lines(history, assignment, change) if with_model else None
            say(f"Reviewing {head[:12]} against {merge_base[:12]}: {counted(len(files), 'changed file')}")
            async with open_workbench(
                sandbox,
                git_dir=git_dir,
                merge_base=merge_base,
                image=_image(terms, sandbox),
                setup=config.setup,
                cache_dir=cache_dir,
                scope=scope,
                log=say,
            ) as workbench:
                deadline = started + policy.run_timeout_s * _WORK_SHARE
                context = ReviewContext(
                    assignment, change, workbench, say, meter, deadline, terms.rules, fresh
                )
                share = _CHECKS_SHARE_BESIDE_A_MODEL if with_model else _WORK_SHARE
                checks = config.checks if files or policy.approve_on_checks else []
                runner = Runner(context, checks, started + policy.run_timeout_s * share)
                checker = Checker(runner, Suite(history, change, config.test_paths))
                results = await _check(context, history, checker, phase)
                if with_model:
                    runner.deadline = deadline
                    with phase("model"):
                        await _ask_model(context, checker, results)
                else:
                    _keep_agent_findings(context, results)
    except TimeoutError:
        if not limit.expired():
            raise
        raise ReviewFailed(
            f"The review passed its limit of {policy.run_timeout_s:g} s in the {phase.current} phase. "
            "Raise run_timeout_s, or split the change."
        ) from None
    except SandboxLost as error:
        raise ReviewFailed(redact(f"The sandbox failed: {error}")) from error
    except SetupError as error:
        raise ReviewFailed(redact(str(error))) from error
    except ReviewFailed as error:
        error.args = (redact(str(error)),)
        raise
    report = _report(context, results, phase.seconds, check_ran=bool(checker.usable))
    return await asyncio.to_thread(fit, report) if report.findings else fit(report)


def _image(terms: ReviewConfig, sandbox: Sandbox) -> str | None:
    """The repository's choice comes first, then the operator's, then the one for the detected language."""
    chosen_by_operator = "sandbox_image" in sandbox.settings.model_fields_set
    return None if terms.image_is_a_guess and chosen_by_operator else terms.config.image


async def _check(context: ReviewContext, history: GitRepository, checker: Checker, phase: _Phases) -> Results:
    results = Results(notes=edits.notes(context.change))
    with phase("checks"):
        await edits.check_configuration(history, context.change, results)
        await checker.check_head(results)
    with phase("audit"):
        await rule_on_earlier(checker, await audit(checker, results), results)
    if context.change.files and not checker.runner.checks:
        results.notes.append("No check is configured or was detected. `patchgate init` writes a start.")
    _drop_dismissed(context, results)
    return results


async def _ask_model(context: ReviewContext, checker: Checker, results: Results) -> None:
    # The model's libraries take a second to load, which a review without one never pays.
    from patchgate_runner.stages.model_review.stage import review_with_model

    read = await review_with_model(context, results, checker)
    ruled = set(read.fixed)
    if intended := [finding.title for finding in results.findings if finding.id in ruled]:
        results.notes.append(f"The model ruled that the issue asks for these changes: {listed(intended)}.")
    results.findings = [finding for finding in results.findings if finding.id not in ruled] + read.findings
    results.fixed += [finding.id for finding in context.assignment.open_findings if finding.id in ruled]
    results.steps += read.steps
    results.notes += read.notes
    results.omissions += read.omissions
    results.summary = read.summary
    _drop_dismissed(context, results)


def _keep_agent_findings(context: ReviewContext, results: Results) -> None:
    """Without a model nothing can rule on them, unless the whole change is gone."""
    earlier = [finding for finding in context.assignment.open_findings if finding.source == "agent"]
    if context.change.files:
        results.findings += [finding.model_copy(update={"carried": True}) for finding in earlier]
    else:
        results.fixed += [finding.id for finding in earlier]


def _drop_dismissed(context: ReviewContext, results: Results) -> None:
    dismissed = {finding.id for finding in context.assignment.dismissed_findings}
    results.findings = [finding for finding in results.findings if finding.id not in dismissed]


def _report(
    context: ReviewContext, results: Results, phases: Mapping[str, float], *, check_ran: bool
) -> Report:
    policy, change = context.assignment.policy, context.change
    findings = verdict.by_importance(results.findings, policy.block_on)
    fixed = list(dict.fromkeys(results.fixed))
    complete, model_read = not results.omissions, context.meter.usage.requests > 0
    obstacle = verdict.why_no_approval(policy, complete=complete, model_read=model_read, check_ran=check_ran)
    summary = verdict.summarise(findings, len(fixed), obstacle)
    if findings and not complete:
        summary += " The review is incomplete."
    if not change.files:
        summary = "The diff is empty: nothing changed since the merge base, so there is nothing to review."
    paths = {finding.path for finding in findings}
    return Report(
        verdict=decide(findings, policy.block_on, could_approve=not obstacle),
        summary=f"{results.summary}\n\n{summary}".strip(),
        head=change.head,
        merge_base=change.merge_base,
        complete=complete,
        held=results.omissions,
        usage=context.meter.usage,
        findings=findings,
        fixed=fixed,
        steps=results.steps,
        notes=results.notes,
        omissions=results.omissions,
        model=f"{policy.reviewer_provider}:{policy.reviewer_model}" if model_read else None,
        could_approve=not obstacle,
        hunks={file.path: list(file.hunks) for file in change.files if file.path in paths},
        phases=dict(phases),
    )
