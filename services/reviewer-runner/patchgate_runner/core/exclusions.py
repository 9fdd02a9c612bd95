"""Which changed files the model is not shown. A name that a change's author chose never decides."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from posixpath import basename, dirname
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from patchgate_runner.core.change import FileChange

_LOCK_FILES = {
    *("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"),
    *("deno.lock", "poetry.lock", "uv.lock", "pdm.lock", "Pipfile.lock", "pylock.toml", "pixi.lock"),
    *("go.sum", "go.work.sum", "Cargo.lock", "Gemfile.lock", "composer.lock", "gradle.lockfile"),
    *("packages.lock.json", "Podfile.lock", "Package.resolved", "pubspec.lock", "flake.lock"),
}
# What an attribute says about a reason to leave a file out.
_ATTRIBUTES = {
    f"{prefix}linguist-{reason}{suffix}": (reason, holds)
    for reason in ("generated", "vendored")
    for prefix, suffix, holds in (
        ("", "", True),
        ("", "=true", True),
        ("-", "", False),
        ("", "=false", False),
    )
}


class _Rule(NamedTuple):
    pattern: GitIgnoreSpec
    last_part: str
    reason: str
    holds: bool

    def matches(self, path: str) -> bool:
        # Unlike in .gitignore, *.gen says nothing about the files in a folder called x.gen.
        return self.pattern.match_file(path) and fnmatchcase(basename(path), self.last_part or "*")


class Exclusions:
    def __init__(self, ignore: Sequence[str], attributes: Mapping[str, str]) -> None:
        """`attributes` holds the text of .gitattributes files, by their path."""
        self._ignored = GitIgnoreSpec.from_lines(ignore)
        self._rules = [
            (dirname(path), rule) for path in sorted(attributes, key=len) for rule in _rules(attributes[path])
        ]

    def mark(self, file: FileChange) -> FileChange:
        """A renamed file is left out only if it was left out before."""
        was, now = self.reason(file.paths[0]), self.reason(file.path)
        if was and not now:
            return replace(file, unshown="was moved from a path that reviews leave out")
        return replace(file, left_out=now if was else None)

    def reason(self, path: str) -> str | None:
        if self._ignored.match_file(path):
            return "ignored"
        stated = {
            rule.reason: rule.holds
            for folder, rule in self._rules
            if not folder or path.startswith(f"{folder}/")
            if rule.matches(path[len(folder) :].lstrip("/"))
        }
        if stated:
            return next((reason for reason, holds in stated.items() if holds), None)
        return "lock file" if basename(path) in _LOCK_FILES else None


def _rules(text: str) -> list[_Rule]:
    rules = []
    for line in text.splitlines():
        if "linguist-" not in line or line.lstrip().startswith(("#", "!")):
            continue
        try:
            pattern, *attributes = shlex.split(line) if line.startswith('"') else line.split()
            matcher = GitIgnoreSpec.from_lines([pattern])
        except ValueError:
            continue  # Git passes over a line that it cannot read, too.
        rules += [
            _Rule(matcher, basename(pattern), *_ATTRIBUTES[name])
            for name in attributes
            if name in _ATTRIBUTES
        ]
    return rules
