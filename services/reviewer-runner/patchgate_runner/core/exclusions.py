"""Which changed files the model is not shown. Only names and the base branch decide, never the contents."""

import shlex
from collections.abc import Mapping, Sequence
from posixpath import dirname

from pathspec import GitIgnoreSpec

_LOCK_FILES = ["*.lock", "*.lockb", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "go.sum"]
_BY_NAME = {
    "lock file": GitIgnoreSpec.from_lines(_LOCK_FILES),
    "minified": GitIgnoreSpec.from_lines(["*.min.js", "*.min.mjs", "*.min.css", "*.js.map", "*.css.map"]),
    "generated": GitIgnoreSpec.from_lines(["*.pb.go", "*_pb2.py", "*_pb2.pyi", "*_pb2_grpc.py", "*.pb.cc"]),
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


class Exclusions:
    def __init__(self, ignore: Sequence[str], attributes: Mapping[str, str]) -> None:
        """`attributes` holds the text of .gitattributes files, by their path."""
        self._ignored = GitIgnoreSpec.from_lines(ignore)
        self._rules = [
            (dirname(path), *rule)
            for path in sorted(attributes, key=len)
            for rule in _rules(attributes[path])
        ]

    def reason(self, path: str) -> str | None:
        if self._ignored.match_file(path):
            return "ignored"
        stated = {
            reason: holds
            for folder, pattern, reason, holds in self._rules
            if not folder or path.startswith(f"{folder}/")
            if pattern.match_file(path[len(folder) :].lstrip("/"))
        }
        if stated:
            return next((reason for reason, holds in stated.items() if holds), None)
        return next((reason for reason, names in _BY_NAME.items() if names.match_file(path)), None)


def _rules(text: str) -> list[tuple[GitIgnoreSpec, str, bool]]:
    rules = []
    for line in text.splitlines():
        if "linguist-" not in line or line.lstrip().startswith(("#", "!")):
            continue
        try:
            pattern, *attributes = shlex.split(line) if line.startswith('"') else line.split()
            matcher = GitIgnoreSpec.from_lines([pattern])
        except ValueError:
            continue  # Git passes over a line that it cannot read, too.
        rules += [(matcher, *_ATTRIBUTES[name]) for name in attributes if name in _ATTRIBUTES]
    return rules
