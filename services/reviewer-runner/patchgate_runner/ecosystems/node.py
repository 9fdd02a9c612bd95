"""Node: its own test runner, and whatever a package's `test` script starts."""

import json
import re
from collections.abc import Sequence

from patchgate_runner.config.file import Check
from patchgate_runner.core.change import CHECKOUT
from patchgate_runner.core.checks import CheckSpec
from patchgate_runner.core.results import Results, merged
from patchgate_runner.ecosystems.base import PROBES, Ecosystem, Plan, Selection, command, probe, shim
from patchgate_runner.ecosystems.ci import CiRun
from patchgate_runner.ecosystems.snapshot import Snapshot, at
from patchgate_runner.formats import events, text

_TEST = re.compile(r"(?:^test/.*|[._-]test)\.[cm]?js$")


class Node(Ecosystem):
    name = "Node"
    manifest = telling = re.compile(r"package\.json")
    suffixes = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".mts")
    test_paths = (
        *("__tests__/", "__snapshots__/", "__mocks__/", "*.test.*", "*.spec.*", "test.js", "test.[cm]js"),
        *("*-test.*js", "test-*.*js", "jest.config.*", "vitest.config.*", ".mocharc.*", "*.snapshot"),
    )
    runner = re.compile(r"(?<![\w.-])node (?:\S+ )*?--test(?!\S)")
    linter = command("eslint", "tsc", "prettier", "biome", "stylelint", "oxlint")

    def starts_tests(self, command: str) -> bool:
        return bool(self.runner.search(command) or re.search(r"\b(?:jest|vitest|mocha|ava)\b", command))

    def plans(self, commits: Sequence[Snapshot], ci: CiRun | None) -> list[Plan]:
        commit = commits[0]
        script = at(commit.table("package.json", json.loads), "scripts", "test")
        if isinstance(script, str) and "no test specified" not in script:
            run = f"{_installer(commit)[0]} test"
        elif "package.json" in commit.paths and any(map(_TEST.search, commit.paths)):
            run = "node --test"
        else:
            return []
        return [Plan([Check(name="node", run=run)], _setup, "node:22")]

    def probes(self, check: CheckSpec, selection: Selection) -> dict[str, str]:
        files = sorted({test.file for test in selection or ()})
        chosen = [f"{CHECKOUT}/{path}" for path in files] if all(files) else []
        return shim("node", chosen) | {f"{PROBES}/node_reporter.mjs": probe("node_reporter.mjs")}

    def read(self, recorded: Sequence[events.Event], output: str) -> Results:
        return events.read(recorded, "node")

    def read_text(self, output: str) -> Results:
        return merged([text.tap(output), text.node_spec(output)])


def _setup(commit: Snapshot) -> list[str]:
    package = commit.table("package.json", json.loads)
    needed = any(package.get(key) for key in ("dependencies", "devDependencies", "workspaces"))
    return [" ".join(_installer(commit))] if needed else []


def _installer(commit: Snapshot) -> tuple[str, str]:
    if "pnpm-lock.yaml" in commit.paths:
        return "corepack pnpm", "install --frozen-lockfile"
    if "yarn.lock" in commit.paths:
        return "corepack yarn", "install"
    return "npm", "ci" if "package-lock.json" in commit.paths else "install"
