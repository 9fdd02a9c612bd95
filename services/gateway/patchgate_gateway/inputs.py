"""What people and hosts may send. Unlike a message on the bus, it may hold nothing unknown."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

from patchgate_contracts.facts import Number
from patchgate_contracts.hosts import Offer, Progress, WorkResult
from patchgate_contracts.policy import ProjectSettings, Task
from patchgate_contracts.steering import MAX_REMARK_CHARS
from patchgate_contracts.views import FindingState
from patchgate_contracts.workspace import Role

Name = Annotated[str, Field(min_length=1, max_length=200)]
Repository = Annotated[str, Field(max_length=500, description="owner/name, an address or a git remote")]
Title = Annotated[str, Field(min_length=1, max_length=300)]
Body = Annotated[str, Field(max_length=60_000)]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=False)

    @field_validator("*")
    @classmethod
    def _no_nul(cls, value: Any) -> Any:
        if any(
            isinstance(each, str) and "\0" in each for each in (value if isinstance(value, list) else [value])
        ):
            raise ValueError("it holds a NUL character; remove it")
        return value

    def given(self, *but: str) -> dict[str, Any]:
        """The fields that were sent, which is all that a PATCH may change."""
        return self.model_dump(exclude_unset=True, exclude=set(but))


class NewProject(ProjectSettings, Strict):
    model_config = Strict.model_config

    key: Name
    repository: Repository


class ProjectChanges(ProjectSettings, Strict):
    """A field that is left out keeps its value."""

    model_config = Strict.model_config

    repository: Repository = ""
    inherit: list[Name] = Field(default=[], description="Settings that follow the workspace's defaults again")


class ImportOrder(ProjectSettings, Strict):
    """A setting that is given becomes each new project's own."""

    model_config = Strict.model_config

    pattern: Annotated[str, Field(max_length=200, description="Such as acme/web-*")] = "*"
    dry_run: bool = False


class DefaultsChanges(ProjectSettings, Strict):
    """A field that is left out keeps its value."""

    model_config = Strict.model_config


class NewIssue(Strict):
    project: Name
    title: Title
    body: Body = ""
    automatic_review_enabled: bool | None = Field(None, description="null inherits from the project")


class IssueChanges(Strict):
    """A field that is left out keeps its value."""

    title: Title = ""
    body: Body = ""
    automatic_review_enabled: bool | None = Field(None, description="null inherits from the project")


class NewTask(Task, Strict):
    model_config = Strict.model_config

    project: Name
    title: Title | None = Field(None, description="The prompt's first line, if left out")
    approve: bool = Field(False, description="Approve it in the same step, so that nobody is asked to")


class Reply(Strict):
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_REMARK_CHARS)]


class PullRequestLink(Strict):
    number: Number


class Triage(Strict):
    state: FindingState


class Consent(Strict):
    input_hash: Name = Field(description="The approval's own, which shows that you saw what you approve")


class Rejection(Strict):
    input_hash: Name | None = None


class LoopChanges(Strict):
    """A field that is left out keeps its value."""

    enabled: bool = False
    auto_merge: bool = Field(False, alias="autoMerge")


class WorkspaceChanges(Strict):
    """A field that is left out keeps its value."""

    paused: bool = False
    max_monthly_cost_usd: Annotated[float, Field(ge=0, le=1_000_000_000)] | None = Field(
        None, description="null removes the cap"
    )
    defaults: DefaultsChanges = DefaultsChanges()


class TokenOrder(Strict):
    name: Name
    role: Role
    projects: Annotated[list[Repository], Field(min_length=1, max_length=1000)] | None = None
    expires_in_days: Annotated[float, Field(gt=0, le=3660)] | None = None


class HostOffer(Offer, Strict):
    model_config = Strict.model_config

    agent: Name
    model: Name | None = None
    projects: list[Name] = Field(max_length=1000)
    instance: Name


class AgentOutput(Strict):
    @field_validator("text", "summary", mode="before", check_fields=False)
    @classmethod
    def _printable(cls, value: Any) -> Any:
        # A program may print anything, and that must not cost its host the lease.
        return value.replace("\0", "\ufffd") if isinstance(value, str) else value


class HostProgress(Progress, AgentOutput):
    model_config = Strict.model_config

    session_id: Name | None = None
    index: Annotated[int, Field(ge=0, lt=2**31)] = 0


class HostResult(WorkResult, AgentOutput):
    model_config = Strict.model_config

    session_id: Name | None = None
