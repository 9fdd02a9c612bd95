"""Finds commands that tested or linted, and that a change drops, narrows or keeps from failing."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from patchgate_runner.config.gates import GateStep, script_steps, steps_in
from patchgate_runner.core.change import FileChange, added, removed
from patchgate_runner.core.checks import ShellStep
from patchgate_runner.core.wording import excerpt
from patchgate_runner.ecosystems import commands
from patchgate_runner.ecosystems.registry import ECOSYSTEMS

_DELEGATES = re.compile(r"\b(?:make|just|task|tox|nox|hatch|pre-commit|prek|npm|pnpm|yarn|bash|sh)\b|^\S*/")
_ONLY_PREPARES = re.compile(r"^actions/|setup|cache|checkout|upload|download|codecov|coveralls|toolchain")
_RUNS_NOTHING = re.compile(
    r"\b(?:install|add|echo|sync)\b|(?<!\S)(?:--version|--help|--collect-only|--co|--no-run|--listTests)(?!\S)"
)
_LEAVES_OUT = re.compile(
    r"(?<!\S)(?:-k|--deselect|--ignore(?:-glob)?|--?skip|--testPathIgnorePatterns)[ =]|-m [\"']not "
    r"|\btest_\w+\.py\b|\w[._](?:test|spec)\.[jt]sx?\b|\.py::"
)
_DOES_NOTHING = re.compile(r"\s*@?(?:echo[^&;|]*|true|exit 0|:)?\s*")
_SCRIPTS = re.compile(
    r"(?:^|/)(?:Makefile|[Jj]ustfile|Jenkinsfile|tox\.(?:ini|toml)|package\.json|\.gitlab-ci\.yml|\.travis\.yml"
    r"|(?:azure|bitbucket)-pipelines\.yml|\.circleci/config\.yml|[\w-]*(?:test|check|lint|ci)[\w-]*(?:\.sh)?)$"
)
_TOLERATES = re.compile(r"\s*(allow_failure|continueOnError|ignore_outcome) *[:=] *true\b", re.IGNORECASE)
_NPM_SCRIPT = re.compile(r'"(?:test|lint)[\w:-]*": *"(.*)",?$')


def weakenings(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    """`old` and `new` have the workflows, if the change touches one."""
    before, after = list(steps_in(old)), list(steps_in(new))
    for judges in (_tests, _lints):
        yield from _lost(before, after, judges)
    was, now = (
        [step for step in steps if step.can_fail and _tests(step.command)] for steps in (before, after)
    )
    if was and now and all(map(_is_partial, now)) and not all(map(_is_partial, was)):
        yield f"in {now[0].path}, `{excerpt(now[0].command, 100)}` leaves tests out"


def in_scripts(files: Sequence[FileChange]) -> Iterator[str]:
    """In what CI calls, and in other CI systems. Only their changed lines are read."""
    for file in (file for file in files if _SCRIPTS.search(file.path) and file.status == "modified"):
        old, new = list(removed(file)), [line for _, line in added(file)]
        before, after = ([step for line in lines for step in _steps(file.path, line)] for lines in (old, new))
        emptied = any(re.search(r'"test": *"(?:echo[^&;|]*|true|exit 0|:)?"', line) for line in new)
        emptied |= any(map(str.strip, new)) and all(_DOES_NOTHING.fullmatch(line[:1000]) for line in new)
        kept = {step.command for step in after}
        for judges in (_tests, _lints):
            yield from _lost([step for step in before if emptied or step.command in kept], after, judges)
        tolerated = [
            [found[1] for line in lines if (found := _TOLERATES.match(line))] for lines in (old, new)
        ]
        # A job that is new was never a judge.
        if len(tolerated[1]) > len(tolerated[0]) and not any(
            re.search("script|steps|commands", t) for t in new
        ):
            yield f"in {file.path}, {tolerated[1][0]} keeps a job from failing"


def _steps(path: str, line: str) -> Iterator[GateStep]:
    script = _NPM_SCRIPT.search(line := line[:1000].strip())
    command = (
        script[1] if script else re.sub(r"^(?:commands *=|(?:- *)?(?:run|script|command):|@) *", "", line)
    )
    # A dash is an item in YAML, and tells make and tox to carry on.
    is_ignored = command.startswith("-") and not path.endswith(".yml")
    return script_steps(path, command.lstrip("-@ "), counts=not is_ignored)


def _lost(
    before: Sequence[GateStep], after: Sequence[GateStep], judges: Callable[[str], bool]
) -> Iterator[str]:
    failing = {step.command for step in after if step.can_fail}
    kept, had = {step.command for step in after}, {step.command for step in before}
    gained = [step for step in after if step.can_fail and step.command not in had]
    replaced = any(judges(step.command) or _may_judge(step) for step in gained)
    for step in before:
        is_lost = step.can_fail and step.command not in failing and judges(step.command)
        if is_lost and (step.command in kept or not replaced):
            became = "can no longer fail" if step.command in kept else "no longer runs"
            yield f"in {step.path}, `{excerpt(step.command, 100)}` {became}"
            return


def _may_judge(step: GateStep) -> bool:
    if step.is_action:
        return not _ONLY_PREPARES.search(step.command)
    return bool(_DELEGATES.search(step.command)) and not _RUNS_NOTHING.search(step.command)


def _is_partial(step: GateStep) -> bool:
    return bool(_LEAVES_OUT.search(step.command))


def _tests(command: str) -> bool:
    return any(
        commands.is_runner(ShellStep(each, stops=True))
        or re.search(r"\b(?:make|npm|pnpm|yarn) (?:run )?test|\bnode --test", each)
        for each in _working(command)
    )


def _lints(command: str) -> bool:
    return any(each.linter.search(part) for each in ECOSYSTEMS for part in _working(command))


def _working(command: str) -> list[str]:
    return [part for part in command.split("&&") if not _RUNS_NOTHING.search(part)]
