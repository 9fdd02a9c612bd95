"""Go: `go test`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from patchgate_runner.config.file import Check
from patchgate_runner.core.change import HOME
from patchgate_runner.core.checks import CheckSpec
from patchgate_runner.core.matching import family
from patchgate_runner.core.results import Results
from patchgate_runner.ecosystems.base import Ecosystem, Selection, Snapshot, command, shim
from patchgate_runner.formats import events, go_test


class Go(Ecosystem):
    image = "golang:1"
    test_paths = ("*_test.go", "testdata/")
    runner = command("go test")
    fails_fast = re.compile(r"go test .*-failfast")
    linter = command("go vet", "golangci-lint", "staticcheck", "gofmt")
    build_folders = (f"{HOME}/.cache/go-build",)

    def detect(self, commits: Sequence[Snapshot]) -> Check | None:
        return Check(name="go", run="go test -count=1 ./...") if "go.mod" in commits[0].paths else None

    def setup(self, commit: Snapshot, check: Check) -> list[str]:
        needed = "go.sum" in commit.paths and "vendor/modules.txt" not in commit.paths
        return ["go mod download"] if needed else []

    def probes(self, check: CheckSpec, selection: Selection) -> dict[str, str]:
        # Whatever reads its usual output must go on getting that.
        reported = check.report and not all(self.runner.search(step.text) for step in check.steps)
        if reported or not all(step.stops for step in check.steps[:-1]):
            return {}
        names = sorted({family(test).name for test in selection or ()})
        narrowed = ["-run", f"^({'|'.join(map(re.escape, names))})$"] if names and all(names) else []
        # A cached result is no repeat.
        return shim("go", ["-count=1", *narrowed])

    def read(self, recorded: Sequence[events.Event], output: str) -> Results:
        own = [event for event in recorded if "Action" in event]
        return replace(go_test.read(own, output), selectable=True) if own else Results()

    def read_text(self, output: str) -> Results:
        results = go_test.read(go_test.events_in(output), output)
        # Without -v, a package is said to have passed, and its tests are not named.
        if not results.having("passed"):
            results.unnamed_passes = len(re.findall(r"^ok +\t(?!.*no tests to run)", output, re.MULTILINE))
        return results
