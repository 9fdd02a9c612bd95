"""A project's settings, and the snapshot of them that an issue freezes."""

import hashlib
import json
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, StringConstraints

from patchgate_contracts.base import Value

Provider = Literal[
    "checks",
    "anthropic",
    "openai",
    "openai-chat",
    "claude-code",
    "codex",
    "gemini",
    "bedrock",
    "azure",
    "openrouter",
    "ollama",
]
Effort = Literal["off", "low", "medium", "high"]
Mode = Literal["gate", "comment"]
BlockOn = Literal["high", "medium", "proven"]
IssueKind = Literal["task", "tracking"]
SkipRules = Annotated[
    list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]],
    Field(max_length=50),
]


class Policy(Value):
    automatic_review_enabled: bool = False
    # Both are None on a project that follows PATCHGATE_MODEL. A snapshot always names its provider.
    reviewer_provider: Provider | None = None
    reviewer_model: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    reviewer_instructions: Annotated[str, Field(max_length=20_000)] | None = None
    reviewer_effort: Effort = "medium"
    mode: Mode = "gate"
    admission: Literal["auto", "approval"] = "auto"
    forks: Literal["never", "approval"] = "never"
    max_attempts: Annotated[int, Field(ge=1, le=100)] = 3
    block_on: BlockOn = "high"
    approve_on_checks: bool = False
    wait_for_ci: bool = True
    ci_settle_s: Annotated[float, Field(ge=0, le=86_400)] = 20
    ci_deadline_s: Annotated[float, Field(ge=0, le=604_800)] = 3600
    run_timeout_s: Annotated[float, Field(gt=0, le=86_400)] = 1200
    max_run_tokens: Annotated[int, Field(ge=1, le=1_000_000_000)] = 1_000_000
    max_issue_cost_usd: Annotated[float, Field(ge=0, le=1_000_000)] = 20
    max_issue_rounds: Annotated[int, Field(ge=1, le=10_000)] = 50
    skip_authors: SkipRules = []
    skip_labels: SkipRules = []
    skip_paths: SkipRules = []

    @property
    def has_model(self) -> bool:
        return self.reviewer_provider not in (None, "checks")


# The settings that are chosen as a pair.
REVIEWER = frozenset(("reviewer_provider", "reviewer_model"))


class ProjectSettings(Policy):
    """The policy, and what no issue freezes."""

    notify: list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]] = (
        Field(
            default=[],
            max_length=10,
            repr=False,
            description="Apprise addresses. Answers show only their scheme.",
        )
    )


class Snapshot(Policy):
    sha256: str

    @classmethod
    def of(cls, policy: Policy) -> Self:
        return cls(**policy.model_dump(), sha256=digest(policy))


class ModelChoice(Value):
    provider: Provider
    model: str | None = None

    def __str__(self) -> str:
        return f"{self.provider}:{self.model}" if self.model else self.provider


class Task(Value):
    """What a person asks a coding agent to do."""

    prompt: Annotated[str, Field(min_length=1, max_length=60_000)]
    create_pull_request: bool = True
    review_after_publish: bool = True


class IssueRecord(Value):
    """An issue as the policy service knows it. A higher revision replaces a lower one."""

    id: str
    project: str
    repository: str
    kind: IssueKind
    title: str
    body: str = ""
    automatic_review_enabled: bool | None = Field(None, description="None inherits from the project")
    policy: Snapshot | None = Field(None, description="Frozen at the first pull request")
    task: Task | None = None
    preapproved_by: str | None = Field(None, description="Who approved its task as they created it")
    archived_by: str | None = Field(None, description="Who archived its project, while it is archived")
    created_at: datetime
    revision: int = 1


def digest(value: BaseModel) -> str:
    canonical = json.dumps(value.model_dump(mode="json"), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def parse_reviewer(setting: str | None) -> tuple[Provider, str | None]:
    """Reads `provider:model`, as in PATCHGATE_MODEL."""
    name, _, model = (setting or "").strip().partition(":")
    name, model = name.strip().lower() or "checks", model.strip()
    # As pydantic-ai calls it.
    name = "gemini" if name == "google" else name
    providers: tuple[Provider, ...] = Provider.__args__  # type: ignore[attr-defined]
    for provider in providers:
        if provider == name and (provider == "checks") == (not model):
            return provider, model or None
    raise ValueError(
        f"{setting!r} is not a reviewer. Write provider:model, with one of {', '.join(providers[1:])} "
        "as the provider, or write checks to use no model."
    )
