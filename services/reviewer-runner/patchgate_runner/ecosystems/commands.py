"""Works out what a check's command really runs, through the repository's scripts and Makefile."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from patchgate_runner.config.file import Check
from patchgate_runner.core.checks import CheckSpec, ShellStep
from patchgate_runner.ecosystems.base import Snapshot, at, command
from patchgate_runner.ecosystems.registry import ECOSYSTEMS
from patchgate_runner.formats import shell

_OTHER_RUNNERS = command(
    *("jest", "vitest", "mocha", "ava", "tox", "nox", "rspec", "phpunit", "ctest", "mvnw?", "gradlew?"),
    *("dotnet test", "nextest", "gotestsum"),
)
_FAILS_FAST = re.compile(r" (?:--bail|--fail-fast|--failfast|--stop-on-failure)\b")
_TRIVIAL = re.compile(
    r"(?:cd|export|set|unset|echo|printf|mkdir|rm|cp|mv|cat|touch|chmod|exit|true|:|\.|source|trap|tee|test|\[\[?"
    r"|fi|done|esac|for|case|\}|\))(?: |$)|\w+=\S*$|.*\b(?:pip|npm|uv) (?:pip )?install\b"
)
_ASSIGNMENTS = r"(?:\w+=(?:\"[^\"]*\"|'[^']*'|\S*) )*"
_SCRIPT = re.compile(rf"{_ASSIGNMENTS}(?:exec )?(?:(?:ba|da)?sh (?:-\w+ )*(\S+)|(\S*/\S+))")
_PACKAGE_SCRIPT = re.compile(r"\b(?:npm|pnpm|yarn) (?:-\S+ )*(?:run(?:-script)? )?(?:-\S+ )*([\w:.-]+)")
_MAKE = re.compile(r"\bmake((?: \S+)*)")
_DEEPEST, _MOST_STEPS = 4, 500


def files_named(check: Check, paths: Collection[str]) -> list[str]:
    """The files that may say what the check runs."""
    words = [*re.findall(r"[\w./-]+", check.run), "package.json", "Makefile"]
    found = (posixpath.normpath(posixpath.join(check.cwd or "", word)) for word in words)
    return [path for path in dict.fromkeys(found) if path in paths]


def describe(check: Check, texts: Mapping[str, str]) -> CheckSpec:
    """`texts` has the files of `files_named`."""
    scripts: list[str] = []
    steps = tuple(_steps(check.run, check.cwd or "", Snapshot(texts, texts), scripts, 0))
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
    # The recorders know exactly which tests were left.
    if any(flag.search(step.text) for step in steps for flag in flags if "pytest" not in step.text):
        return "stops at its first failure, so later tests may not have run"
    runners = [index for index, step in enumerate(steps) if is_runner(step)] or [0]
    failing = runners[min(max(sessions, 1), len(runners)) - 1]
    if any(step.stops for step in steps[failing:-1]):
        return f"stopped at a failing command, before `{steps[-1].text[:100]}`"
    return None


def _steps(script: str, folder: str, files: Snapshot, used: list[str], depth: int) -> Iterator[ShellStep]:
    for step in shell.steps(script)[:_MOST_STEPS]:
        path, inner = _called(step.text, folder, files) if depth < _DEEPEST else ("", "")
        if inner and used.count(path) < _DEEPEST:
            used.append(path)
            *others, last = [*_steps(inner, folder, files, used, depth + 1)] or [step]
            yield from (*others, replace(last, stops=step.stops))
        elif not _TRIVIAL.match(step.text):
            yield step


def _called(text: str, folder: str, files: Snapshot) -> tuple[str, str]:
    """The file and the script that a command hands over to, if it does."""
    if found := _PACKAGE_SCRIPT.search(text):
        path = posixpath.join(folder, "package.json")
        scripts = at(files.table(path, json.loads), "scripts")
        parts = (at(scripts, f"{when}{found[1]}") for when in ("pre", "", "post"))
        return path, " && ".join(part for part in parts if isinstance(part, str))
    if found := _MAKE.search(text):
        path = posixpath.join(folder, "Makefile")
        targets = [word for word in found[1].split() if not word.startswith("-") and "=" not in word]
        return path, "\n".join(_recipe(files.texts.get(path, ""), target) for target in targets).strip()
    if found := _SCRIPT.match(text):
        path = posixpath.normpath(posixpath.join(folder, found[1] or found[2]))
        script = files.texts.get(path, "")
        return path, script if found[1] or re.match(r"#!.*sh\b", script) else ""
    return "", ""


def _recipe(makefile: str, target: str) -> str:
    rule = re.search(rf"^{re.escape(target)} *:(?!=)([^\n#]*).*\n((?:\t.*\n?)*)", makefile, re.MULTILINE)
    if not rule:
        return ""
    before = [
        f"make {name}" for name in rule[1].split() if re.search(rf"^{re.escape(name)} *:", makefile, re.M)
    ]
    return "\n".join([*before, re.sub(r"^\t[@+-]*", "", rule[2], flags=re.MULTILINE)])
