"""What people ask of the policy service: projects, issues and tokens."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import Field

from patchgate_contracts.base import Done, Page, Paged, Request, Value
from patchgate_contracts.people import Consent, ProjectRole, Scoped
from patchgate_contracts.policy import IssueRecord, ModelChoice, ProjectSettings, Task

Role = Literal["admin", "viewer", "host", "person"]


class Project(ProjectSettings):
    key: str
    repository: str
    archived: bool = False
    own_settings: list[str] = Field(default=[], description="The others follow the workspace's defaults")
    problem: str | None = Field(None, description="Why nothing can be reviewed, with the remedy")
    disabled: list[str] = Field(default=[], description="Features that a missing permission switches off")
    refused: list[str] = Field(
        default=[], description="Those of `disabled` that need a person: refused writes"
    )
    model_problem: str | None = Field(None, description="What went wrong when its model was last tried")


class CreateProject(Request[Project], to="policy", by=("gateway",)):
    key: str
    repository: str
    settings: dict[str, Any] = {}


class UpdateProject(Request[Project], to="policy", by=("gateway",)):
    key: str
    repository: str | None = None
    settings: dict[str, Any] = {}
    inherit: list[str] = Field(default=[], description="Settings that follow the workspace's defaults again")


class ArchiveProject(Request[Project], to="policy", by=("gateway",)):
    key: str
    archived: bool = True
    actor: str


class RemoveProject(Request[Done], to="policy", by=("gateway",)):
    """Removes a project, which must have no issue."""

    key: str


class ImportedProject(Value):
    repository: str
    key: str | None = None
    skipped: str | None = Field(None, description="Why it was not added")


class Import(Value):
    repositories: list[ImportedProject]
    dry_run: bool = False

    @property
    def added(self) -> int:
        return sum(each.skipped is None for each in self.repositories)


class ImportProjects(Request[Import], to="policy", by=("gateway",)):
    pattern: str = "*"
    settings: dict[str, Any] = {}
    dry_run: bool = False


class GetDefaults(Request[ProjectSettings], to="policy", by=("gateway",)):
    pass


class SetDefaults(Request[ProjectSettings], to="policy", by=("gateway",)):
    """Changes the defaults, and so every project that inherits one of these settings."""

    settings: dict[str, Any]


class GetProject(Request[Project], to="policy", by=("gateway",)):
    key: str


class GetModel(Request[ModelChoice], to="policy", by=("gateway",)):
    """The model that a new issue of this issue's project would freeze now."""

    issue_id: str


class ListProjects(Paged, Scoped, Request[Page[Project]], to="policy", by=("gateway",)):
    pass


class CreateIssue(Request[IssueRecord], to="policy", by=("gateway",)):
    """With a task, the issue's approval follows from the cycles service."""

    project: str
    title: str
    body: str = ""
    automatic_review_enabled: bool | None = None
    task: Task | None = None
    preapproved_by: str | None = None


class UpdateIssue(Request[IssueRecord], to="policy", by=("gateway",)):
    issue_id: str
    changes: dict[str, Any] = Field(description="Any of title, body and automatic_review_enabled")


class LinkPullRequest(Request[IssueRecord], to="policy", by=("gateway",)):
    issue_id: str
    number: int


class FindIssue(Request[IssueRecord], to="policy", by=("gateway",)):
    """The issue that a pull request belongs to. A refusal says why it has none."""

    project: str = Field(description="A key, or the repository's name or URL")
    number: int
    adopt: bool = Field(False, description="A person's request: picks up a pull request that predates review")


class Token(Value):
    id: str
    name: str
    role: Role
    created_at: datetime
    revoked: bool = False
    expires_at: datetime | None = None
    projects: list[str] | None = Field(None, description="The keys that it is limited to")
    own_work_only: bool = Field(False, description="It reads only the issues that its host has worked on")

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= datetime.now(UTC)


class Identity(Token):
    """Whoever is calling. A person's name is their login on GitHub."""

    github_id: int | None = None
    is_session: bool = Field(False, description="A person's browser, as opposed to a token of theirs")
    roles: dict[str, ProjectRole] | None = Field(None, description="By project. None is the whole workspace.")
    problem: str | None = Field(None, description="Why some projects may be missing from `roles`")


class Owned(Value):
    """A request about tokens. The gateway narrows a person's to their own."""

    owner: int | None = Field(None, description="The person's id on GitHub")


class NewToken(Token):
    secret: str = Field(description="Shown once; only its hash is stored")


class CreateToken(Owned, Request[NewToken], to="policy", by=("gateway",)):
    name: str
    role: Role
    projects: list[str] | None = None
    expires_in_days: float | None = None


class ListTokens(Paged, Owned, Request[Page[Token]], to="policy", by=("gateway",)):
    pass


class RevokeToken(Owned, Request[Done], to="policy", by=("gateway",)):
    token_id: str
    role: Role | None = Field(None, description="Leave a token of any other role alone")


class Authenticate(Request[Identity], to="policy", by=("gateway",)):
    """Accepts a token or a browser's session."""

    secret: str


class Secret(Value):
    secret: str


class CreateLoginCode(Request[Secret], to="policy", by=("gateway",)):
    """A code that opens one session for the bearer of this token, within a short time."""

    secret: str


class OpenSession(Request[Secret], to="policy", by=("gateway",)):
    """Trades a token or a login code for a session, which ends when the token is revoked."""

    secret: str


class SignIn(Request[Secret], to="policy", by=("gateway",)):
    """Opens a session for the person who consented on GitHub, if they have a role in some project."""

    consent: Consent


class CloseSession(Request[Done], to="policy", by=("gateway",)):
    secret: str
