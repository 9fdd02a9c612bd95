"""What the API and the dashboard share: each operation of more than one step."""

import asyncio
import textwrap
from collections.abc import AsyncGenerator

from patchgate_contracts.answers import (
    CreatedTask,
    Diagnoses,
    ServiceDiagnosis,
    UpdatedIssue,
    UpdatedProject,
    WorkspaceSettings,
)
from patchgate_contracts.base import Refused, ServiceName
from patchgate_contracts.hosts import DeleteHost
from patchgate_contracts.operations import HEALTH_REQUESTS, Diagnosis
from patchgate_contracts.policy import IssueRecord, Task
from patchgate_contracts.steering import (
    GetIssue,
    GetWorkspace,
    ListApprovals,
    ReadLog,
    SetMonthlyCap,
    SetPaused,
    ShowIssue,
    Steer,
)
from patchgate_contracts.views import IssueView, Log
from patchgate_contracts.workspace import (
    CreateIssue,
    CreateProject,
    FindIssue,
    GetDefaults,
    Import,
    ImportProjects,
    LinkPullRequest,
    Project,
    RevokeToken,
    SetDefaults,
    UpdateIssue,
    UpdateProject,
)
from patchgate_gateway.access import Access
from patchgate_gateway.changes import Changes
from patchgate_gateway.inputs import (
    ImportOrder,
    IssueChanges,
    NewIssue,
    NewProject,
    NewTask,
    ProjectChanges,
    WorkspaceChanges,
)
from patchgate_gateway.settings import Settings
from patchgate_runtime.bus import Bus

# Notices may be lost, so whoever waits for one looks again after this long.
LOOK_AGAIN_S = 5
CATCH_UP_S = 15
IMPORT_S = 42
TITLE_CHARS = 80
FROZEN = "Saved. For issues that already have a pull request, the frozen policy stands."


class Gateway:
    """Every method raises Refused, whose kind `answers.STATUS` turns into an HTTP status."""

    def __init__(self, bus: Bus | Access, settings: Settings, changes: Changes) -> None:
        self.bus, self.settings, self.changes = bus, settings, changes

    def for_caller(self, access: Access) -> "Gateway":
        """Routes and pages get only this one, which asks and hears no more than its caller may."""
        return Gateway(access, self.settings, self.changes.only(access.hears))

    @property
    def sees_everything(self) -> bool:
        return isinstance(self.bus, Bus) or self.bus.rights.sees_everything

    async def create_project(self, new: NewProject) -> Project:
        settings = new.given("key", "repository")
        return await self.bus.ask(CreateProject(key=new.key, repository=new.repository, settings=settings))

    async def update_project(self, key: str, changes: ProjectChanges) -> UpdatedProject:
        settings, repository = changes.given("repository", "inherit"), changes.given().get("repository")
        project = await self.bus.ask(
            UpdateProject(key=key, repository=repository, settings=settings, inherit=changes.inherit)
        )
        of_policy = {*settings, *changes.inherit} - {"notify"}
        return UpdatedProject(**dict(project), notice=FROZEN if of_policy else None)

    async def import_projects(self, order: ImportOrder) -> Import:
        settings = order.given("pattern", "dry_run")
        request = ImportProjects(pattern=order.pattern, dry_run=order.dry_run, settings=settings)
        return await self.bus.ask(request, timeout_s=IMPORT_S)

    async def workspace(self) -> WorkspaceSettings:
        counts = await self.bus.ask(GetWorkspace())
        defaults = await self.bus.ask(GetDefaults()) if self.sees_everything else None
        return WorkspaceSettings(**dict(counts), defaults=defaults)

    async def update_workspace(self, changes: WorkspaceChanges, actor: str) -> WorkspaceSettings:
        if not changes.given():
            raise Refused(
                "invalid", "body: it changes nothing. Send paused, defaults or max_monthly_cost_usd."
            )
        # The defaults go first, since they can be refused.
        if settings := changes.defaults.given():
            await self.bus.ask(SetDefaults(settings=settings), timeout_s=IMPORT_S)
        if "max_monthly_cost_usd" in changes.given():
            await self.bus.ask(SetMonthlyCap(usd=changes.max_monthly_cost_usd, actor=actor))
        if "paused" in changes.given():
            await self.bus.ask(SetPaused(paused=changes.paused, actor=actor))
        return await self.workspace()

    async def create_issue(self, new: NewIssue) -> IssueView:
        return await self._shown(await self.bus.ask(CreateIssue(**new.given())))

    async def update_issue(self, issue_id: str, changes: IssueChanges) -> UpdatedIssue:
        issue = await self._shown(await self.bus.ask(UpdateIssue(issue_id=issue_id, changes=changes.given())))
        notice = None
        if issue.policy and "automatic_review_enabled" in changes.given():
            review = "on" if issue.policy.automatic_review_enabled else "off"
            notice = (
                f"Saved, but {issue.id} has a pull request, so its frozen policy stands: review is {review}."
            )
        return UpdatedIssue(**dict(issue), notice=notice)

    async def create_task(self, new: NewTask, actor: str) -> CreatedTask:
        lines = new.prompt.strip().splitlines()
        if not lines:
            raise Refused("invalid", "prompt: it is empty. Say what the agent should do.")
        title = new.title or textwrap.wrap(lines[0][: 2 * TITLE_CHARS], TITLE_CHARS)[0]
        task, approver = Task(**new.given("project", "title", "approve")), actor if new.approve else None
        request = CreateIssue(project=new.project, title=title, task=task, preapproved_by=approver)
        issue = await self._shown(await self.bus.ask(request))
        # Someone may have decided it already, and the issue shows only what is pending.
        approvals = issue.approvals or (await self.bus.ask(ListApprovals(issue_id=issue.id))).items
        return CreatedTask(issue=issue, approval=approvals[-1])

    async def link_pull_request(self, issue_id: str, number: int) -> IssueView:
        return await self._shown_with(
            await self.bus.ask(LinkPullRequest(issue_id=issue_id, number=number)), number
        )

    async def find_issue(self, project: str, number: int, *, adopt: bool = False) -> IssueView:
        record = await self.bus.ask(FindIssue(project=project, number=number, adopt=adopt))
        return await self._shown_with(record, number)

    async def request_review(self, project: str, number: int, actor: str, commit: str | None) -> IssueView:
        """Also picks up a pull request that was open before review was switched on."""
        issue = await self.find_issue(project, number, adopt=True)
        try:
            return await self.bus.ask(
                Steer(issue_id=issue.id, number=number, action="review", actor=actor, commit=commit)
            )
        except Refused:
            # Picking it up may have begun the very review that was asked for.
            issue = await self.bus.ask(GetIssue(issue_id=issue.id))
            latest = next(each.round for each in issue.pull_requests if each.number == number)
            under_way = latest and latest.state in ("queued", "running", "posting")
            if latest and under_way and latest.head.sha.startswith(commit or ""):
                return issue
            raise

    async def delete_host(self, host_id: str, actor: str) -> None:
        # The token goes first, or a host that is still running would enrol again with its next claim.
        await self.bus.ask(RevokeToken(token_id=host_id, role="host"))
        try:
            await self.bus.ask(DeleteHost(host_id=host_id, actor=actor))
        except Refused as refusal:
            # A host that never called has nothing but its token.
            if refusal.kind != "not_found":
                raise

    async def follow_log(self, run_id: str, start: int = 0) -> AsyncGenerator[Log]:
        """Yields each new part until the run ends, and an empty one now and then while it is quiet."""
        with self.changes.subscribe(lambda notice: notice.run_id == run_id.strip().lower()) as changes:
            while changes.open:
                part = await self.bus.ask(ReadLog(run_id=run_id, start=start))
                yield part
                if part.ended:
                    return
                if part.next == start:
                    await changes.wait(LOOK_AGAIN_S)
                start = part.next

    async def diagnose(self, *, thorough: bool) -> Diagnoses:
        asked = await asyncio.gather(*(self._diagnose(service, thorough) for service in HEALTH_REQUESTS))
        secret = bool(self.settings.webhook_secret)
        remedy = "Refused, so changes are found by polling alone. Set GITHUB_WEBHOOK_SECRET to accept them."
        own = ServiceDiagnosis(
            service="gateway",
            name="webhooks",
            ok=secret,
            detail="Accepted" if secret else remedy,
            optional=True,
        )
        diagnoses = [*(each for service in asked for each in service), own]
        return Diagnoses(ready=all(each.ok or each.optional for each in diagnoses), diagnoses=diagnoses)

    async def _diagnose(self, service: ServiceName, thorough: bool) -> list[ServiceDiagnosis]:
        name = f"{service} service"
        try:
            health = await self.bus.ask(
                HEALTH_REQUESTS[service](thorough=thorough), timeout_s=30 if thorough else 5
            )
            found = [Diagnosis(name=name, ok=True, detail="Answering"), *health.diagnoses]
        except Refused as refusal:
            if refusal.kind in ("unauthorized", "forbidden"):
                raise
            found = [Diagnosis(name=name, ok=False, detail="Not answering. Start it, or see its log.")]
        return [ServiceDiagnosis(service=service, **dict(each)) for each in found]

    async def _shown(self, record: IssueRecord) -> IssueView:
        try:
            return await self.bus.ask(ShowIssue(issue=record))
        except Refused as refusal:
            reason = (
                f"{record.id} is saved, but cannot be shown yet, so do not send it again. {refusal.reason}"
            )
            raise Refused(refusal.kind, reason) from None

    async def _shown_with(self, record: IssueRecord, number: int) -> IssueView:
        """Waits for the pull request's facts, which travel to the cycles service by the stream."""
        deadline = asyncio.get_running_loop().time() + CATCH_UP_S
        with self.changes.subscribe(lambda notice: notice.issue_id == record.id) as changes:
            issue = await self.bus.ask(ShowIssue(issue=record))
            while all(each.number != number for each in issue.pull_requests):
                if not changes.open or asyncio.get_running_loop().time() > deadline:
                    raise Refused(
                        "unavailable", f"#{number} belongs to {record.id}, which is behind. Try again."
                    )
                await changes.wait(1)
                issue = await self.bus.ask(GetIssue(issue_id=record.id))
        return issue
