"""How a runner gets a run, keeps it and ends it."""

from typing import Literal

from pydantic import Field

from patchgate_contracts.base import Message, Notice, Request, Value
from patchgate_contracts.facts import Head, LinkedIssue, Sha
from patchgate_contracts.policy import ModelChoice, Policy
from patchgate_contracts.questions import Inquiry, Reply
from patchgate_contracts.report import Finding, Report, Usage

OutageAt = Literal["github", "model", "packages", "disk"]


class Assignment(Value):
    """What the reviewer is told about the change. Titles and bodies are data, never instructions."""

    policy: Policy
    title: str = ""
    body: str = ""
    issue_title: str = ""
    issue_body: str = ""
    linked_issues: list[LinkedIssue] = []
    ci_passed: bool = Field(False, description="The repository's own CI ran at this head, and passed")
    untrusted: bool = Field(
        False,
        description="A fork's code: it gets no network, leaves nothing in a cache and is never approved",
    )
    model_follows: bool = Field(
        False, description="Work ahead leaves the round's model its share of the time"
    )
    last_head: str | None = Field(None, description="The commit of the last posted round")
    last_merge_base: str | None = None
    last_complete: bool = True
    open_findings: list[Finding] = []
    dismissed_findings: list[Finding] = Field(default=[], description="Never raised again")
    withdrawn_findings: list[Finding] = Field(default=[], description="Raised again only if reproduced")
    inquiry: Inquiry | None = Field(None, description="With one, the run answers it and reviews nothing")


class Waiting(Value):
    run_id: str
    sha: Sha


class Run(Value):
    id: str
    issue_id: str
    cycle_id: str
    round_id: str
    project: str
    number: int
    head: Head
    assignment: Assignment
    lease_s: float
    behind: list[Waiting] = Field(
        default=[], description="The next runs of this project and base branch, which one fetch can serve too"
    )


class RunQueued(Message, to="runner", by=("cycles",)):
    """Wakes one free slot, which then claims whichever run is next. That need not be this one."""

    run_id: str


class Claimed(Value):
    run: Run | None = None


class ClaimRun(Request[Claimed], to="cycles", by=("runner",)):
    """Takes the oldest run of the project with the fewest running, so that no backlog starves another."""

    claim_id: str = Field(description="Asking again with the same id gets the same run")
    runner: str = Field("", description="As in ClaimWorkAhead")


class AboutRun(Value):
    issue_id: str
    run_id: str


class Lease(Value):
    held: bool


class RenewLease(AboutRun, Request[Lease], to="cycles", by=("runner",)):
    pass


class CancelRun(Notice, to="runner", by=("cycles",)):
    """A runner that misses this learns the same when it renews its lease."""

    run_id: str


class WorkAheadOffered(AboutRun, Notice, to="runner", by=("cycles",)):
    """A head waits only for CI. CancelRun with this id takes the offer back."""


class WorkAhead(Value):
    run: Run | None = Field(None, description="It has no model and no round, and nothing of it is reported")
    later: bool = Field(False, description="The workspace is paused, or a run waits for a slot")


class ClaimWorkAhead(AboutRun, Request[WorkAhead], to="cycles", by=("runner",)):
    """Asked by an idle slot, and again now and then while it works."""

    runner: str = Field(description="Names the runner's process")
    started: bool = False


class RunFinished(AboutRun, Message, to="cycles", by=("runner",)):
    report: Report


class RunAnswered(AboutRun, Message, to="cycles", by=("runner",)):
    reply: Reply
    usage: Usage = Usage()


class RunFailed(AboutRun, Message, to="cycles", by=("runner",)):
    reason: str
    usage: Usage = Usage()


class RunHandedBack(AboutRun, Message, to="cycles", by=("runner",)):
    """An orderly shutdown or an outage: the run is queued again, and no failure counts."""

    outage: OutageAt | None = Field(None, description="Who does not answer. None for a shutdown.")
    cause: str = Field("", description="The outage in a sentence, with no secret in it")
    retry_in_s: float = Field(0, description="The least wait, as from Retry-After. An outage backs off too.")
    usage: Usage = Usage()


class LogChunk(AboutRun, Message, to="cycles", by=("runner",)):
    index: int = Field(description="From 0, without gaps")
    text: str


class Source(Value):
    url: str
    ticket: str = Field(description="Sent as `Authorization: Bearer`; reads one repository, briefly")
    repository_id: int


class GrantSource(Request[Source], to="publisher", by=("runner",)):
    """A ticket for the project's repository, or for that of one of its submodules."""

    project: str
    submodule: str | None = Field(None, description="Its address, as in .gitmodules")
    may_be_private: bool = Field(False, description="The base branch names this address")


class TrustedBranch(Value):
    name: str


class NameTrustedBranch(Request[TrustedBranch], to="publisher", by=("runner",)):
    """The branch whose .gitmodules may name private repositories: the base if protected, else the default."""

    project: str
    base: str


class ModelTrial(Value):
    problem: str | None = Field(None, description="Why the model cannot be used, with the remedy")
    passing: bool = Field(False, description="The provider is busy or down, which needs nobody")


class TryModel(Request[ModelTrial], to="runner", by=("policy",)):
    """Makes one tiny request of the model."""

    choice: ModelChoice
