"""Node: its own test runner, and whatever a package's `test` script starts."""

import json
import re
from collections.abc import Collection, Sequence

from patchgate_runner.config.file import Check
from patchgate_runner.core.change import CHECKOUT
from patchgate_runner.core.checks import CheckSpec
from patchgate_runner.core.results import Results, merged
from patchgate_runner.ecosystems.base import PROBES, Ecosystem, Selection, Snapshot, at, command, probe, shim
from patchgate_runner.formats import events, text

_TEST = re.compile(r"(?:^test/.*|[._-]test)\.[cm]?js$")


class Node(Ecosystem):
    image = "node:22"
    test_paths = (
        *("__tests__/", "__snapshots__/", "__mocks__/", "*.test.*", "*.spec.*", "test.js", "test.[cm]js"),
        *("*-test.*js", "test-*.*js", "jest.config.*", "vitest.config.*", ".mocharc.*", "*.snapshot"),
    )
    runner = re.compile(r"(?<![\w.-])node (?:\S+ )*?--test(?!\S)")
    linter = command("eslint", "tsc", "prettier", "biome", "stylelint", "oxlint")

    def telling_files(self, paths: Collection[str]) -> list[str]:
        return ["package.json"]

    def detect(self, commits: Sequence[Snapshot]) -> Check | None:
        commit = commits[0]
        script = at(commit.table("package.json", json.loads), "scripts", "test")
        if isinstance(script, str) and "no test specified" not in script:
            return Check(name="node", run=f"{_installer(commit)[0]} test")
        if "package.json" in commit.paths and any(map(_TEST.search, commit.paths)):
            return Check(name="node", run="node --test")
        return None

    def setup(self, commit: Snapshot, check: Check) -> list[str]:
        package = commit.table("package.json", json.loads)
        needed = any(package.get(key) for key in ("dependencies", "devDependencies", "workspaces"))
        return [" ".join(_installer(commit))] if needed else []

    def probes(self, check: CheckSpec, selection: Selection) -> dict[str, str]:
        files = sorted({test.file for test in selection or ()})
        chosen = [f"{CHECKOUT}/{path}" for path in files] if all(files) else []
        return shim("node", chosen) | {f"{PROBES}/node_reporter.mjs": probe("node_reporter.mjs")}

    def read(self, recorded: Sequence[events.Event], output: str) -> Results:
        return events.read(recorded, "node")

    def read_text(self, output: str) -> Results:
        return merged([text.tap(output), text.node_spec(output)])


def _installer(commit: Snapshot) -> tuple[str, str]:
    if "pnpm-lock.yaml" in commit.paths:
        return "corepack pnpm", "install --frozen-lockfile"
    if "yarn.lock" in commit.paths:
        return "corepack yarn", "install"
    return "npm", "ci" if "package-lock.json" in commit.paths else "install"
