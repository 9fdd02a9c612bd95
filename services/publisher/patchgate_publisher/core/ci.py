"""Reads check runs and statuses as one state."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from patchgate_contracts.facts import Ci, is_our_check
from patchgate_publisher.core.values import CheckRun, Requirement, Status, WorkflowRun

MAX_NAMES = 50
MAX_DETAIL = 8000
UNSHOWN = "the checks that GitHub refuses to show"
_PASSING = ("success", "neutral", "skipped")


@dataclass(frozen=True)
class _Result:
    name: str
    state: Literal["pending", "passed", "failed"]
    app_id: int | None = None
    detail: str = ""

    def meets(self, requirement: Requirement) -> bool:
        # A status does not say which App wrote it.
        any_app = requirement.app_id is None or self.app_id is None
        return self.name == requirement.name and (any_app or self.app_id == requirement.app_id)


def read_ci(
    runs: Sequence[CheckRun] | None,
    statuses: Sequence[Status] | None,
    required: Sequence[Requirement],
    known: Ci | None = None,
    *,
    withheld: bool = False,
    workflows: Sequence[WorkflowRun] = (),
) -> Ci:
    """None stands for a list that we may not read. What was `known` of this commit is then kept.

    A list that is `withheld`, though we have the right to it, may hold a failure, so it is waited for.
    """
    results = [*map(_of_run, _current(runs or [], workflows)), *map(_of_status, statuses or [])]
    results = [result for result in results if not is_our_check(result.name)]
    if known and (runs is None or statuses is None):
        seen = {result.name for result in results}
        results += [_Result(name, "failed") for name in known.failing if name not in seen]
        results += [_Result(name, "pending") for name in known.pending if name not in {*seen, UNSHOWN}]
    if required := [each for each in required if not is_our_check(each.name)]:
        absent = [each for each in required if not any(result.meets(each) for result in results)]
        results = [result for result in results if any(map(result.meets, required))]
        if runs is not None and statuses is not None:
            results += [_Result(each.name, "pending") for each in absent]
    if known and known.state == "passed" and not results and (runs is None or statuses is None):
        return known
    if withheld and not (known and known.state == "passed"):
        results.append(_Result(UNSHOWN, "pending"))
    failed = sorted((result for result in results if result.state == "failed"), key=lambda each: each.name)
    pending = {result.name for result in results if result.state == "pending"}
    return Ci(
        state="failed" if failed else "pending" if pending else "passed" if results else "none",
        failing=sorted({result.name for result in failed})[:MAX_NAMES],
        pending=sorted(pending)[:MAX_NAMES],
        detail="\n".join(f"{each.name}: {each.detail}" for each in failed if each.detail)[:MAX_DETAIL],
        open_ended=not required,
    )


def ci_poll_delay(ci: Ci, quiet_s: float, reconcile_s: float) -> float:
    """CI does not touch its pull request, so it is polled: less often, the longer it has been still."""
    if ci.state == "passed":
        # Where nothing is required, a slower check may yet follow the ones that have passed.
        return quiet_s if ci.open_ended else max(10 * reconcile_s, quiet_s)
    return min(quiet_s / 10, 60 * reconcile_s)


def needs_workflows(runs: Sequence[CheckRun]) -> bool:
    """True if a job that failed has a later namesake in another suite, which may or may not replace it."""
    return any(
        later.id > run.id and later.suite_id != run.suite_id
        for group in _namesakes(runs)
        for run in group
        if _of_run(run).state == "failed" and not is_our_check(run.name)
        for later in group
    )


def _namesakes(runs: Sequence[CheckRun]) -> Iterable[list[CheckRun]]:
    groups = defaultdict(list)
    for run in runs:
        groups[run.app_id, run.name].append(run)
    return groups.values()


def _current(runs: Sequence[CheckRun], workflows: Sequence[WorkflowRun]) -> Iterator[CheckRun]:
    by_suite = {each.suite_id: each for each in workflows if each.suite_id}
    for group in _namesakes(runs):
        yield from (run for run in group if not any(_repeats(other, run, by_suite) for other in group))


def _repeats(later: CheckRun, run: CheckRun, workflows: Mapping[int, WorkflowRun]) -> bool:
    """True if `later` is the same job run again, and not another workflow's job of the same name.

    A re-run stays in its suite. A workflow that is started again, as by reopening, gets a new one.
    """
    if later.id <= run.id:
        return False
    if later.suite_id == run.suite_id:
        return True
    if run.status != "completed":
        return False
    abandoned = run.conclusion in ("cancelled", "stale")
    first, second = workflows.get(run.suite_id or 0), workflows.get(later.suite_id or 0)
    if not (first and second):
        return abandoned
    # Another event tests other code (a push, not its merge), and a skipped job tests nothing.
    retested = first.event == second.event and later.conclusion != "skipped"
    return first.workflow_id == second.workflow_id and (abandoned or retested)


def _of_run(run: CheckRun) -> _Result:
    if run.status != "completed":
        return _Result(run.name, "pending", run.app_id)
    detail = " ".join(filter(None, (run.title, run.summary[:2000], run.details_url)))
    return _Result(run.name, "passed" if run.conclusion in _PASSING else "failed", run.app_id, detail)


def _of_status(status: Status) -> _Result:
    if status.state == "pending":
        return _Result(status.context, "pending")
    detail = f"{status.description} {status.target_url}".strip()
    return _Result(status.context, "passed" if status.state == "success" else "failed", None, detail)
