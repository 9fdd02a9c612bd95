"""Reads check runs and statuses as one state."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from patchgate_contracts.facts import Ci, is_our_check
from patchgate_publisher.core.values import CheckRun, Requirement, Status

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
) -> Ci:
    """None stands for a list that we may not read. What was `known` of this commit is then kept.

    A list that is `withheld`, though we have the right to it, may hold a failure, so it is waited for.
    """
    results = [*map(_of_run, _current(runs or [])), *map(_of_status, statuses or [])]
    results = [result for result in results if not is_our_check(result.name)]
    if known and (runs is None or statuses is None):
        seen = {result.name for result in results}
        results += [_Result(name, "failed") for name in known.failing if name not in seen]
        results += [_Result(name, "pending") for name in known.pending if name not in {*seen, UNSHOWN}]
        if known.state == "passed" and not results:
            return known
    if required := [each for each in required if not is_our_check(each.name)]:
        absent = [each for each in required if not any(result.meets(each) for result in results)]
        results = [result for result in results if any(map(result.meets, required))]
        if runs is not None and statuses is not None:
            results += [_Result(each.name, "pending") for each in absent]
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


def _current(runs: Sequence[CheckRun]) -> Iterator[CheckRun]:
    namesakes = defaultdict(list)
    for run in runs:
        namesakes[run.app_id, run.name].append(run)
    for group in namesakes.values():
        yield from (run for run in group if not any(_repeats(other, run) for other in group))


def _repeats(later: CheckRun, run: CheckRun) -> bool:
    """Two workflows can share a job's name. Theirs run side by side, while a re-run starts afterwards."""
    if later.id <= run.id:
        return False
    if later.suite_id == run.suite_id or run.conclusion in ("cancelled", "stale"):
        return True
    return run.completed_at is not None and (later.started_at is None or later.started_at >= run.completed_at)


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
