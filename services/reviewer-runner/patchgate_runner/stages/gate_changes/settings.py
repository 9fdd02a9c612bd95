"""Finds thresholds that a change lowers, and checks that it switches off."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from patchgate_runner.config import file as config
from patchgate_runner.core.change import FileChange, added, removed
from patchgate_runner.core.contents import language_of

_SETTINGS = re.compile(
    r"\.(?:toml|cfg|ini|sh|coveragerc|nycrc|c8rc)$|(?:Makefile|noxfile\.py|\.config\.\w+|_helper\.rb)$"
    # Most JSON and YAML is the product's own.
    r"|(?:(?:^|/)\.|package|[jt]sconfig|jest|deno|cov|lint|pyright|pipeline|\bci\b|[Tt]askfile).*\.(?:ya?ml|json)$"
)
_THRESHOLD = re.compile(
    r"\b(fail[-_]under(?:-\w+)?|max-warnings|minimum_coverage|(?<=--)(?:lines|branches|functions|statements)"
    r"|(?<![\w-])(?:lines|branches|functions|statements)(?=[\"']?:)|target(?=: *[\"']?[\d.]+%))"
    r"[\"']?\s*[=: ]\s*[\"']?(\d+(?:\.\d+)?)"
)
_STRICTNESS = {
    "strict type checking": r"""^\s*"?strict"? *[=:] *[tT]rue|\bmypy\b.* --strict(?!\S)""",
    "the failure on warnings": r"-D ?warnings|--deny[ =]warnings|-W ?error(?![=:\w])"
    r"""|(?:filterwarnings *= *\[? *|^\s*)["']?error["']?(?:[,\]]|$)""",
}
_EMPTIED = re.compile(
    r"^\+ *((?:select|repos) *[=:] *\[]|omit *= *\[?\W?\*+\W?]?) *$"
    r"|^.\[(?:tool\.)?mypy]\n(?:[ +-][^\[\n].*\n){0,30}?\+(ignore_errors *= *[tT]rue)",
    re.MULTILINE,
)
_SILENCES_A_FILE = re.compile(
    r"# *(?:(?:ruff|flake8): *noqa|mypy: *ignore-errors|pylint: *(?:skip-file|disable=all))\s*$"
    r"|// *@ts-nocheck|/\* *eslint-disable *\*/|#!\[allow\((?:warnings|clippy::all)\)\]"
)


def weakenings(files: Sequence[FileChange], old_config: str | None, new_config: str | None) -> Iterator[str]:
    # Across files, since a setting may have moved.
    settings = [file for file in files if _SETTINGS.search(file.path)]
    old = _uncommented([(file.path, line) for file in settings for line in removed(file)])
    new = _uncommented([(file.path, line) for file in settings for _, line in added(file)])
    yield from _thresholds(old, new)
    deleted = {file.path for file in files if file.status == "deleted"}
    for name, sign in _STRICTNESS.items():
        had = [path for path, line in old if re.search(sign, line) and path not in deleted]
        if had and not any(re.search(sign, line) for _, line in new):
            yield f"in {had[0]}, {name} is switched off"
    for file in (file for file in settings if file.status == "modified"):
        if found := _EMPTIED.search(file.patch):
            yield f"in {file.path}, `{found[1] or found[2]}` leaves nothing to check"
    yield from _checks(old_config, new_config)
    yield from _silenced([file for file in files if file.status == "modified" and language_of(file.path)])


def _uncommented(lines: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(path, line[:1000]) for path, line in lines if not line.lstrip().startswith(("#", "//"))]


def _thresholds(*versions: Sequence[tuple[str, str]]) -> Iterator[str]:
    before, after = (defaultdict[str, list[tuple[float, str, str]]](list) for _ in versions)
    for values, lines in zip((before, after), versions, strict=True):
        for path, line in lines:
            for name, number in _THRESHOLD.findall(line):
                values[name.replace("-", "_")].append((float(number), name, path))
    for key, old in before.items():
        is_ceiling = key == "max_warnings"
        (was, name, path), new = sorted(old)[-is_ceiling], sorted(after[key])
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


def _silenced(files: Sequence[FileChange]) -> Iterator[str]:
    for file in files:
        lines = [number for number, line in added(file) if _SILENCES_A_FILE.match(line[:200])]
        if lines and not any(_SILENCES_A_FILE.match(line[:200]) for line in removed(file)):
            yield f"{file.path}:{lines[0]} switches a linter off for the whole file"
