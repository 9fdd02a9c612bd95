"""Holds a change that weakens what judges it: CI's steps, a threshold, or the test runner's results."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from patchgate_runner.config import file as config
from patchgate_runner.config.gates import GateStep, steps_in
from patchgate_runner.config.workflows import WORKFLOW
from patchgate_runner.context import ReviewContext
from patchgate_runner.core.change import FileChange, added
from patchgate_runner.core.checks import ShellStep
from patchgate_runner.core.stage import StageResult
from patchgate_runner.core.wording import excerpt
from patchgate_runner.ecosystems import commands
from patchgate_runner.ecosystems.registry import ECOSYSTEMS

_SETTINGS = re.compile(
    r"\.(?:toml|cfg|ini|ya?ml|json|sh|coveragerc|nycrc)$|(?:Makefile|noxfile\.py|\.config\.\w+)$"
)
_THRESHOLD = re.compile(
    r"\b(fail[-_]under(?:-\w+)?|max-warnings|(?<![\w-])(?:branches|functions|statements)(?=[\"']?:))"
    r"[\"']?\s*[=: ]\s*[\"']?(\d+(?:\.\d+)?)"
)
_REWRITES_RESULTS = re.compile(
    r"^[^#\"']*(?:\b(?:report|rep|result|get_result\(\))\.outcome *= *[\"']passed"
    r"|\bsession\.exitstatus *= *(?:0|\S*OK)\b"
    r"|\bTest(?:Case|Result)\.(?:assert|fail|add[FE]|wasSucc)\w* *=[^=]"
    r"|\bsetattr\( *[\w.]*TestCase, *[\"']assert"
    r"|^ *assert\.(?:ok|\w*[eE]qual|throws) *=[^=])"
)
_DELEGATES = re.compile(r"\b(?:make|just|task|tox|nox|hatch|pre-commit|prek|npm|pnpm|yarn|bash|sh)\b|^\S*/")


async def run(context: ReviewContext, so_far: StageResult) -> StageResult:
    change, texts = context.change, []
    paths = [path for file in change.files for path in file.paths]
    for commit in (change.merge_base, change.head):
        # A step may have moved to a workflow that was there already.
        wanted = filter(WORKFLOW.fullmatch, await context.repository.tree(commit))
        every = [*(wanted if any(map(WORKFLOW.fullmatch, paths)) else ()), *({config.FILE} & set(paths))]
        texts.append(await context.texts(commit, every))
    reasons = weakenings(change.files, texts[0], texts[1])
    return StageResult(
        holds=[
            f"This change weakens what judges it: {each}. Confirm that it is intended." for each in reasons
        ]
    )


def weakenings(files: Sequence[FileChange], old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    """`old` and `new` have the workflows and the configuration, where the change touches them."""
    before, after = (
        list(steps_in({p: t for p, t in texts.items() if p != config.FILE})) for texts in (old, new)
    )
    yield from _steps(before, after)
    yield from _thresholds(files)
    yield from _checks(old.get(config.FILE), new.get(config.FILE))
    for file in (file for file in files if file.path.endswith((".py", "js", ".ts"))):
        if line := next(
            (number for number, text in added(file) if _REWRITES_RESULTS.search(text[:500])), None
        ):
            yield f"{file.path}:{line} overrides the test runner's results"


def _steps(before: Sequence[GateStep], after: Sequence[GateStep]) -> Iterator[str]:
    failing = {step.command for step in after if step.can_fail}
    kept, had = {step.command for step in after}, {step.command for step in before}
    gained = [step for step in after if step.can_fail and step.command not in had]
    for judges in (_tests, _lints):
        lost = [
            step for step in before if step.can_fail and step.command not in failing and judges(step.command)
        ]
        replaced = any(
            step.is_action or judges(step.command) or _DELEGATES.search(step.command) for step in gained
        )
        for step in lost:
            if step.command in kept or not replaced:
                became = "can no longer fail" if step.command in kept else "no longer runs"
                yield f"in {step.path}, `{excerpt(step.command, 100)}` {became}"
                break


def _tests(command: str) -> bool:
    installs = re.search(r"\b(?:install|add|echo|sync|--version)\b", command)
    named = commands.is_runner(ShellStep(command, stops=True)) or re.search(
        r"\b(?:make|npm|pnpm|yarn) (?:run )?test", command
    )
    return bool(named) and not installs


def _lints(command: str) -> bool:
    return any(each.linter.search(command) for each in ECOSYSTEMS) and not re.search(
        r"\b(?:install|add|echo)\b", command
    )


def _thresholds(files: Sequence[FileChange]) -> Iterator[str]:
    """Across files, since one may have moved."""
    values = {sign: defaultdict[str, list[tuple[float, str, str]]](list) for sign in "-+"}
    for file in files:
        for line in file.patch.split("\n") if _SETTINGS.search(file.path) else ():
            if line[:1] in values and not line[1:].lstrip().startswith("#"):
                for name, number in _THRESHOLD.findall(line[:1000]):
                    values[line[0]][name.replace("-", "_")].append((float(number), name, file.path))
    for key, old in values["-"].items():
        is_ceiling = key == "max_warnings"
        (was, name, path), new = sorted(old)[-is_ceiling], sorted(values["+"][key])
        if not new and (was or is_ceiling):
            yield f"in {path}, {name} is removed"
        elif new and (now := new[-is_ceiling][0]) != was and (now > was) == is_ceiling:
            yield f"in {path}, {name} goes from {was:g} to {now:g}"


def _checks(old: str | None, new: str | None) -> Iterator[str]:
    with suppress(config.BadConfig):  # That is a finding of its own.
        before, after = (config.parse((text or "").encode()) for text in (old, new))
        if "checks" in after.model_fields_set and (
            len(after.checks) < len(before.checks)
            or (not after.checks and "checks" not in before.model_fields_set)
        ):
            yield f"{config.FILE} drops a check"
        if skipped := set(after.skip_stages) - set(before.skip_stages):
            yield f"{config.FILE} switches off {', '.join(sorted(skipped))}"
