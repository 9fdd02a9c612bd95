"""Works out what a check's command really runs, through the repository's scripts and Makefile."""

import posixpath
import re
from collections.abc import Collection, Mapping

from patchgate_runner.config.file import Check
from patchgate_runner.core.checks import CheckSpec, ShellStep
from patchgate_runner.ecosystems.base import command
from patchgate_runner.ecosystems.registry import ECOSYSTEMS
from patchgate_runner.ecosystems.scripts import expanded
from patchgate_runner.ecosystems.snapshot import Snapshot

_OTHER_RUNNERS = command("ava", "bun test", "tox", "nox", "nextest", "gotestsum")
# Their recorders know exactly which tests were left, or have them run on.
_NEEDS_NO_GUESS = command("jest", "vitest", "mocha", "rspec")
_FAILS_FAST = re.compile(r" (?:--bail|--fail-fast|--failfast|--stop-on-failure)\b")
_TRIVIAL = re.compile(
    r"(?:cd|export|set|unset|echo|printf|mkdir|rm|cp|mv|cat|touch|chmod|exit|true|:|\.|source|trap|tee|test|\[\[?"
    r"|fi|done|esac|for|case|\}|\))(?: |$)|\w+=\S*$|.*\b(?:pip|npm|uv) (?:pip )?install\b"
)


def files_named(check: Check, paths: Collection[str]) -> list[str]:
    """The files that may say what the check runs."""
    words = [*re.findall(r"[\w./-]+", check.run), "package.json", "Makefile"]
    found = (posixpath.normpath(posixpath.join(check.cwd or "", word)) for word in words)
    return [path for path in dict.fromkeys(found) if path in paths]


def describe(check: Check, texts: Mapping[str, str]) -> CheckSpec:
    """`texts` has the files of `files_named`."""
    scripts: list[str] = []
    every = expanded(check.run, check.cwd or "", Snapshot(texts, texts), scripts)
    steps = tuple(step for step in every if not _TRIVIAL.match(step.text))
    only_lints = bool(steps) and all(any(e.linter.search(s.text) for e in ECOSYSTEMS) for s in steps)
    only_lints &= not any(is_runner(step) for step in steps)
    return CheckSpec(
        name=check.name,
        run=check.run,
        cwd=check.cwd or "",
        env=tuple(check.env.items()),
        kind=check.kind or ("lint" if only_lints else "test"),
        report=check.report,
        format=check.format,
        timeout_s=check.timeout_s,
        steps=steps,
        scripts=tuple(dict.fromkeys(scripts)),
    )


def is_recorded(step: ShellStep) -> bool:
    return any(ecosystem.runner.search(step.text) for ecosystem in ECOSYSTEMS)


def is_runner(step: ShellStep) -> bool:
    return is_recorded(step) or bool(_OTHER_RUNNERS.search(step.text))


def why_it_stopped(check: CheckSpec, sessions: int) -> str | None:
    """For a check in which tests failed: what that kept from running, to follow "The check"."""
    steps = check.steps
    flags = [_FAILS_FAST, *(ecosystem.fails_fast for ecosystem in ECOSYSTEMS)]
    # Beside a report, pytest is the only one that is still recorded.
    guessed = [step for step in steps if check.report or not _NEEDS_NO_GUESS.search(step.text)]
    if any(flag.search(step.text) for step in guessed for flag in flags if "pytest" not in step.text):
        return "stops at its first failure, so later tests may not have run"
    runners = [index for index, step in enumerate(steps) if is_runner(step)] or [0]
    failing = runners[min(max(sessions, 1), len(runners)) - 1]
    if any(step.stops for step in steps[failing:-1]):
        return f"stopped at a failing command, before `{steps[-1].text[:100]}`"
    return None
