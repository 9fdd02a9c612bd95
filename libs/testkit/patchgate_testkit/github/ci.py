"""A repository's check suites, check runs and commit statuses."""

import time
from typing import TYPE_CHECKING

from patchgate_testkit.github.records import PASSING, CheckRun, CheckSuite, RequiredCheck, Status

if TYPE_CHECKING:
    from patchgate_testkit.github.repository import Repository

ACTIONS = (15368, "github-actions")


class Ci:
    def __init__(self, repo: "Repository") -> None:
        self.repo = repo
        self.suites: dict[str, list[CheckSuite]] = {}
        self.statuses: dict[str, list[Status]] = {}
        self.runs: dict[int, CheckRun] = {}
        self.workflow_ids: dict[str, int] = {}

    def suite(self, sha: str, app: tuple[int, str] = ACTIONS, *, new: bool = False) -> CheckSuite:
        """The App's latest suite at that commit. One that never gets a run stays queued for ever."""
        suites = self.suites.setdefault(sha, [])
        if new or not any(suite.app_id == app[0] for suite in suites):
            if app == ACTIONS:
                return self.start_workflow(sha, "ci.yml", "pull_request")
            suites.append(CheckSuite(sha, *app))
        return next(suite for suite in reversed(suites) if suite.app_id == app[0])

    def start_workflow(self, sha: str, workflow: str, event: str) -> CheckSuite:
        suite = CheckSuite(sha, *ACTIONS, workflow, event)
        self.workflow_ids.setdefault(workflow, suite.id + 1_000_000)
        self.suites.setdefault(sha, []).append(suite)
        return suite

    def runs_at(self, sha: str) -> list[CheckRun]:
        """Oldest first."""
        return sorted(
            (run for suite in self.suites.get(sha, ()) for run in suite.runs), key=lambda run: run.id
        )

    def statuses_at(self, sha: str) -> list[Status]:
        """The latest of each context."""
        return list({status.name.lower(): status for status in self.statuses.get(sha, ())}.values())

    def add_run(self, run: CheckRun) -> None:
        run.suite.runs.append(run)
        self.runs[run.id] = run
        self.repo.emit("check_run", "created", f"{run.suite.app_slug}[bot]", check_run=run)

    def complete(self, run: CheckRun, conclusion: str) -> None:
        run.status, run.conclusion, run.completed_at = "completed", conclusion, time.time()
        sender = f"{run.suite.app_slug}[bot]"
        self.repo.emit("check_run", "completed", sender, check_run=run)
        if all(each.conclusion for each in run.suite.runs):
            self.repo.emit("check_suite", "completed", sender, check_suite=run.suite)
        self.repo.queue.advance()

    def add_status(self, status: Status) -> None:
        self.statuses.setdefault(status.sha, []).append(status)
        parts = {"id": status.id, "sha": status.sha, "context": status.name, "state": status.state}
        self.repo.emit("status", None, status.author, **parts, description=status.text)
        self.repo.queue.advance()

    def states(self, sha: str, required: RequiredCheck) -> list[str]:
        named = [run for run in self.runs_at(sha) if run.name == required.name]
        states = [run.state for run in named if required.app_id in (None, run.suite.app_id)][-1:]
        return states + [status.state for status in self.statuses_at(sha) if status.name == required.name]

    def satisfies(self, sha: str, required: RequiredCheck) -> bool:
        states = self.states(sha, required)
        return bool(states) and all(state in PASSING for state in states)
