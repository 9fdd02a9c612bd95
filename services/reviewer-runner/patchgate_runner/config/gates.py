"""The steps of a repository's workflows that judge a pull request, and whether each can fail."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from patchgate_runner.config.workflows import as_list, as_table, load, strings

_CANNOT_FAIL = re.compile(
    r"\|\| *(?:true|:|exit 0|echo\b[^;&\n]*)\s*(?:$|#)|; *(?:true|exit 0)\s*$|--exit-zero"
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
        triggers = set(strings(workflow.get("on")) or as_table(workflow.get("on")))
        judges = bool(
            triggers & {"push", "pull_request", "pull_request_target", "merge_group", "workflow_call"}
        )
        for job in map(as_table, as_table(workflow.get("jobs")).values()):
            for step in (job, *map(as_table, as_list(job.get("steps")))):
                yield from _of_step(path, step, judges and _counts(job) and _counts(step))


def _counts(table: dict[str, Any]) -> bool:
    never = re.fullmatch(r"(?:\$\{\{)? *(?:false|0)(?: *&&.*)? *(?:\}\})?", str(table.get("if")))
    return not (
        never or re.fullmatch(r"(?:\$\{\{)? *true *(?:\}\})?", str(table.get("continue-on-error")), re.I)
    )


def _of_step(path: str, step: dict[str, Any], counts: bool) -> Iterator[GateStep]:
    for action in strings(step.get("uses")):
        yield GateStep(path, action.partition("@")[0], is_action=True, can_fail=counts)
    for script in strings(step.get("run")):
        for line in map(str.strip, script.replace("\\\n", " ").split("\n")):
            counts &= line != "exit 0" and not (line == "set +e" and "exit $" not in script)
            if line and not line.startswith("#"):
                command = " ".join(_CANNOT_FAIL.sub("", line).split())
                yield GateStep(
                    path, command, is_action=False, can_fail=counts and not _CANNOT_FAIL.search(line)
                )
