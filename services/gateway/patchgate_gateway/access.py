"""Applies `rules.py` to every request that is made for a caller, by page, API or event stream."""

import time
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any, Self, cast

from patchgate_contracts import hosts, steering, workspace
from patchgate_contracts.base import A, Refused, Request
from patchgate_contracts.people import FindFindingOwner, FindSubject, ListOwnWork, ProjectRole
from patchgate_gateway.rights import Rights, hidden, project_of
from patchgate_gateway.rules import Rule, rule_for
from patchgate_runtime.bus import ASK_TIMEOUT_S, Bus

# An answer that lasts, such as a log, has its caller checked again this often.
TRUSTED_S = 5
ADMINS_ONLY = "Only an admin of the whole workspace may do this. Ask one."


class Access:
    def __init__(self, bus: Bus, secret: str, rights: Rights, *, changing: bool) -> None:
        self._bus, self._changing = bus, changing
        self.secret, self.rights, self._checked_at = secret, rights, time.monotonic()

    @classmethod
    async def of(cls, bus: Bus, secret: str, *, changing: bool) -> Self:
        """Takes a token or a session. Nothing is cached, so that revoking works at once."""
        return cls(bus, secret, await _rights(bus, secret, changing), changing=changing)

    async def check_again(self) -> None:
        self.rights = await _rights(self._bus, self.secret, self._changing)
        self._checked_at = time.monotonic()

    def hears(self, notice: steering.Changed) -> bool:
        return notice.issue_id is None or self.rights.sees_issue(notice.issue_id)

    async def ask(self, request: Request[A], *, timeout_s: float = ASK_TIMEOUT_S) -> A:
        # A change of several steps is not stopped halfway.
        if not self._changing and time.monotonic() - self._checked_at > TRUSTED_S:
            await self.check_again()
        answer = await self._bus.ask(await self._permitted(request), timeout_s=timeout_s)
        if self.rights.identity.own_work_only and isinstance(answer, workspace.Project):
            # A host has to learn a project's key before it can have work there, and needs no more.
            return cast(A, workspace.Project(key=answer.key, repository=answer.repository))
        return answer

    async def _permitted(self, request: Request[A]) -> Request[A]:
        """The request as it may be sent, or a refusal."""
        rights, rule = self.rights, rule_for(request)
        if isinstance(request, workspace.CreateToken):
            self._check_lifetime(request)
        if rights.administers or (rights.sees_everything and rule and rule.needs == "read"):
            return request
        if rule and rule.about == "list" and "within" in type(request).model_fields:
            return request.model_copy(update={"within": rights.scope})
        if rule and rule.about == "own tokens" and rights.identity.github_id:
            return await self._for_own_tokens(request)
        if rule is None or rule.about in ("list", "own tokens"):
            raise Refused("forbidden", ADMINS_ONLY)
        if rule.about == "overruling":
            return cast(Request[A], await self._for_overruling(request))
        if rule.about == "workspace":
            rights.require_workspace()
        else:
            await self._check(rule, request)
        return request

    async def _check(self, rule: Rule, request: Any) -> None:
        named, needed = attrgetter(rule.field)(request), rule.needs or "admin"
        match rule.about:
            case "project":
                await self._check_project(named, needed)
            case "issue":
                self._check_issue(named, needed)
            case "run" | "approval":
                self._check_issue(await self._issue_of(FindSubject(kind=rule.about, id=named)), needed)
            case "own session" if named == self.secret:
                pass
            case "own work" if named == self.rights.identity.id:
                if isinstance(request, hosts.ClaimWork):
                    self._check_offer(request.offer)
            case _:
                raise Refused("forbidden", ADMINS_ONLY)

    def _check_issue(self, issue_id: str, needed: ProjectRole) -> None:
        if not self.rights.sees_issue(issue_id):
            raise hidden("issue", issue_id)
        self.rights.require(needed, project_of(issue_id))

    async def _check_project(self, typed: str, needed: ProjectRole) -> None:
        key = typed.strip().upper()
        if "/" in key:
            project = await self._find(workspace.GetProject(key=typed))
            key = project.key if project else key
        if not self.rights.reaches(key):
            raise hidden("project", typed)
        self.rights.require(needed, key)

    async def _for_overruling(self, request: Any) -> Any:
        """The request with its pull request named, so that it can reach only the one that was checked."""
        issue_id, number = request.issue_id, request.number
        self._check_issue(issue_id, "write")
        if number is None:
            owner = FindFindingOwner(issue_id=issue_id, finding_id=request.finding_id)
            number = (await self._bus.ask(owner)).number
        issue = await self._bus.ask(steering.GetIssue(issue_id=issue_id))
        for pull in issue.pull_requests:
            if pull.number == number and not self.rights.may_overrule(issue.project, pull.author):
                raise Refused(
                    "forbidden",
                    f"#{pull.number} is your own pull request, so this needs the maintain role. "
                    "Ask a colleague.",
                )
        return request.model_copy(update={"number": number})

    async def _for_own_tokens(self, request: Request[A]) -> Request[A]:
        person = self.rights.identity
        own: dict[str, Any] = {"owner": person.github_id}
        if isinstance(request, workspace.CreateToken):
            if not person.is_session:
                raise Refused("forbidden", "Your token cannot make another. Make it in the dashboard.")
            for project in request.projects or ():
                await self._check_project(project, "read")
            own["name"] = person.name
        return request.model_copy(update=own)

    def _check_lifetime(self, request: workspace.CreateToken) -> None:
        """A token that could make a longer-lived one would never really expire."""
        ends, days = self.rights.identity.expires_at, request.expires_in_days
        if ends and self.rights.administers and (not days or datetime.now(UTC) + timedelta(days) > ends):
            raise Refused(
                "forbidden",
                f"Your token expires on {ends:%Y-%m-%d}, and cannot make one that outlasts it. "
                "Give the new one fewer days.",
            )

    def _check_offer(self, offer: hosts.Offer) -> None:
        for project in offer.projects:
            if not self.rights.reaches(project.strip().upper()):
                raise Refused(
                    "forbidden", f"This token is not for the project {project}. Leave that one out."
                )

    async def _issue_of(self, request: FindSubject) -> str:
        subject = await self._find(request)
        if subject is None or not self.rights.sees_issue(subject.issue_id):
            raise hidden(request.kind, request.id)
        return subject.issue_id

    async def _find(self, request: Request[A]) -> A | None:
        try:
            return await self._bus.ask(request)
        except Refused as refusal:
            if refusal.kind != "not_found":
                raise
            return None


async def _rights(bus: Bus, secret: str, changing: bool) -> Rights:
    identity = await bus.ask(workspace.Authenticate(secret=secret))
    if identity.own_work_only and not changing:
        return Rights(identity, await bus.ask(ListOwnWork(host_id=identity.id)))
    return Rights(identity)
