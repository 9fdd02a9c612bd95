"""Issues, their reviews and their approvals."""

from collections.abc import Iterator, Mapping

from patchgate.api.client import Client
from patchgate.api.naming import issue_route, number_in, path
from patchgate_contracts.answers import CreatedTask, Loop, UpdatedIssue
from patchgate_contracts.steering import LatestRound
from patchgate_contracts.views import (
    Approval,
    FindingState,
    FindingView,
    IssueView,
    PullRequestAction,
    PullRequestView,
    RoundView,
    RunView,
    TimelineItem,
)
from patchgate_runtime.errors import SetupError


class Work:
    """A `target` is what a person typed for an issue: its id, or one of its pull requests."""

    def __init__(self, client: Client) -> None:
        self.client = client

    def issue(self, target: str) -> IssueView:
        return self.client.read(IssueView, issue_route(target))

    def issues(self, **wanted: str | bool | None) -> Iterator[IssueView]:
        return self.client.items(IssueView, "/issues", **wanted)

    def timeline(self, target: str) -> Iterator[TimelineItem]:
        return self.client.items(TimelineItem, self._route(target, "timeline"))

    def runs(self, target: str) -> Iterator[RunView]:
        return self.client.items(RunView, self._route(target, "runs"))

    def latest_round(self, target: str, number: int | None) -> RoundView | None:
        route = path("threads", self.issue(target).id, "pr", "review")
        return self.client.read(LatestRound, route, number=number or number_in(target)).round

    def triage(self, target: str, number: int | None, finding: str, state: FindingState) -> FindingView:
        route, number = self._route(target, "findings", finding), number or number_in(target)
        return self.client.send(FindingView, "PATCH", route, {"state": state}, number=number)

    def steer(
        self,
        target: str,
        number: int | None,
        action: PullRequestAction,
        *,
        current_model: bool = False,
        commit: str | None = None,
    ) -> tuple[IssueView, PullRequestView]:
        number, route = number or number_in(target), issue_route(target)
        # Asking for a review is also how a pull request with no issue gets one.
        if not (number and action == "review" and number == number_in(target)):
            issue = self.issue(target)
            number = number or _only_pull_request(issue)
            route = path("issues", issue.id, "pull-requests", number)
        issue = self.client.send(
            IssueView, "POST", f"{route}/{action}", current_model=current_model or None, commit=commit
        )
        return issue, next(each for each in issue.pull_requests if each.number == number)

    def create_issue(self, fields: Mapping[str, object]) -> IssueView:
        return self.client.send(IssueView, "POST", "/issues", fields)

    def edit_issue(self, target: str, changes: Mapping[str, object]) -> UpdatedIssue:
        return self.client.send(UpdatedIssue, "PATCH", self._route(target), changes)

    def link(self, issue_id: str, number: int) -> IssueView:
        route = path("issues", issue_id, "pull-requests")
        return self.client.send(IssueView, "POST", route, {"number": number})

    def loop(self, target: str, enabled: bool | None, auto_merge: bool | None) -> Loop:
        """Changes whichever switches are given."""
        route = path("threads", self.issue(target).id, "pr", "review-loop")
        switches = {"enabled": enabled, "autoMerge": auto_merge}
        changes = {name: on for name, on in switches.items() if on is not None}
        return self.client.send(Loop, "PATCH", route, changes) if changes else self.client.read(Loop, route)

    def fresh_session(self, target: str) -> IssueView:
        return self.client.send(IssueView, "POST", self._route(target, "fresh-session"))

    def cancel(self, target: str) -> IssueView:
        return self.client.send(IssueView, "POST", self._route(target, "cancel"))

    def reply(self, target: str, text: str) -> IssueView:
        return self.client.send(IssueView, "POST", self._route(target, "messages"), {"text": text})

    def create_task(self, fields: Mapping[str, object]) -> CreatedTask:
        return self.client.send(CreatedTask, "POST", "/tasks", fields)

    def approvals(self, *, pending: bool, issue_id: str | None = None) -> Iterator[Approval]:
        state = "pending" if pending else None
        return self.client.items(Approval, "/approvals", state=state, issue_id=issue_id)

    def pending_approval(self, typed: str) -> Approval:
        """By its id, or by that of an issue which has just one."""
        name = typed.strip().lower()
        pending = self.approvals(pending=True)
        found = [each for each in pending if name in (each.id.lower(), each.issue_id.lower())]
        if not found:
            raise SetupError(f"No approval is pending for {typed!r}. See `patchgate approvals list --all`.")
        if len(found) > 1:
            raise SetupError(f"{typed!r} has several pending: {', '.join(a.id for a in found)}. Name one.")
        return found[0]

    def approve(self, approval: Approval, input_hash: str) -> Approval:
        route = path("approvals", approval.id, "approve")
        return self.client.send(Approval, "POST", route, {"input_hash": input_hash.strip().lower()})

    def reject(self, approval: Approval) -> Approval:
        return self.client.send(Approval, "POST", path("approvals", approval.id, "reject"))

    def _route(self, target: str, *more: str) -> str:
        return path("issues", self.issue(target).id, *more)


def _only_pull_request(issue: IssueView) -> int:
    everything = issue.pull_requests
    numbers = [each.number for each in everything if each.state == "open" or len(everything) == 1]
    if not numbers:
        raise SetupError(f"{issue.id} has no open pull request.")
    if len(numbers) > 1:
        listed = ", ".join(f"#{each}" for each in numbers)
        raise SetupError(f"{issue.id} has several open pull requests: {listed}. Choose one with --number.")
    return numbers[0]
