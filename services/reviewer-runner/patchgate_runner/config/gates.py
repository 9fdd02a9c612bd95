"""The steps of a repository's workflows that judge a pull request, and whether each can fail."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from patchgate_runner.config.workflows import as_list, as_table, load, strings

_CANNOT_FAIL = re.compile(
    r"\|\| *(?:(?:/usr)?(?:/bin/)?true|:|exit 0|(?:echo|printf)\b[^;&\n]*);?\s*(?:$|#.*)"
    r"|; *(?:true|exit 0)\s*$|--exit-zero|(?<!&)&$"
)
_PIPED = re.compile(r"(?: 2>&1)? *(?<!\|)\| *(?:tee|cat|tail|head)\b.*")
_PROSE = re.compile(r"docs?/|.*\.(?:md|rst)$")
_NEVER = re.compile(
    r"[fF]alse|0|!true|(\d+) *== *(?!\1$)\d+|github\.event_name *== *'(?:workflow_dispatch|schedule)'"
)


@dataclass(frozen=True)
class GateStep:
    path: str
    # A line of a step's script, or the action that it uses.
    command: str
    is_action: bool
    can_fail: bool


def steps_in(texts: Mapping[str, str]) -> Iterator[GateStep]:
    for path, text in texts.items():
        workflow = load(text)
        judges = _judges_changes(workflow)
        for job in map(as_table, as_table(workflow.get("jobs")).values()):
            has_shell = any(
                "shell" in as_table(as_table(e.get("defaults")).get("run")) for e in (workflow, job)
            )
            for step in (job, *map(as_table, as_list(job.get("steps")))):
                yield from _of_step(path, step, judges and _counts(job) and _counts(step), has_shell)


def _judges_changes(workflow: dict[str, Any]) -> bool:
    triggers = dict.fromkeys(strings(workflow.get("on"))) or as_table(workflow.get("on"))
    return any(
        {"**", "**/*"}.isdisjoint(
            [*strings(filters.get("paths-ignore")), *strings(filters.get("branches-ignore"))]
        )
        and not (watched and all(map(_PROSE.match, watched)))
        for name in ("push", "pull_request", "pull_request_target", "merge_group", "workflow_call")
        if name in triggers
        for filters in [as_table(triggers[name])]
        for watched in [list(strings(filters.get("paths")))]
    )


def _counts(table: dict[str, Any]) -> bool:
    condition = str(table.get("if"))[:500].removeprefix("${{").removesuffix("}}")
    never = "||" not in condition and any(_NEVER.fullmatch(each.strip()) for each in condition.split("&&"))
    return not (
        never or re.fullmatch(r"(?:\$\{\{)? *true *(?:\}\})?", str(table.get("continue-on-error")), re.I)
    )


def _of_step(path: str, step: dict[str, Any], counts: bool, has_shell: bool) -> Iterator[GateStep]:
    for action in strings(step.get("uses")):
        yield GateStep(path, action.partition("@")[0], is_action=True, can_fail=counts)
    for script in strings(step.get("run")):
        # Only a shell that is named fails on a pipe's first command.
        hides_pipes = not (has_shell or "shell" in step or "pipefail" in script)
        yield from script_steps(path, script, counts=counts, hides_pipes=hides_pipes)


def script_steps(path: str, script: str, *, counts: bool, hides_pipes: bool = False) -> Iterator[GateStep]:
    for line in map(str.strip, script.replace("\\\n", " ").split("\n")):
        counts &= line != "exit 0" and not (line == "set +e" and "exit $" not in script)
        if line and not line.startswith("#"):
            command, hidden = _CANNOT_FAIL.subn("", line[:2000])
            command, piped = _PIPED.subn("", command)
            can_fail = counts and not hidden and not (piped and hides_pipes)
            yield GateStep(path, " ".join(command.split()), is_action=False, can_fail=can_fail)
