"""The plain things that the stand-in keeps."""

import itertools
import time
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

# GitHub's ids no longer fit in 32 bits, and neither do these.
_ids = itertools.count(3_000_000_001)
MAX_BODY = 65_536
PASSING = ("success", "neutral", "skipped")


def new_id() -> int:
    return next(_ids)


class Refusal(Exception):
    """An error answer, in GitHub's words."""

    def __init__(
        self,
        status: int,
        message: str,
        errors: list[Any] | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(f"{status} {message} {errors or ''}".strip())
        self.status, self.headers = status, headers or {}
        self.body: Json = {"message": message, "documentation_url": "https://docs.github.com/rest"}
        self.body |= {"status": str(status)} | ({"errors": errors} if errors else {})


def not_found() -> Refusal:
    return Refusal(404, "Not Found")


def unprocessable(text: str) -> Refusal:
    """Reviews list their errors as strings."""
    return Refusal(422, "Unprocessable Entity", [text])


def invalid(resource: str, name: str, text: str) -> Refusal:
    """Everything else lists them as objects."""
    error = {"resource": resource, "code": "custom", "field": name, "message": text}
    return Refusal(422, "Validation Failed", [error])


@dataclass(kw_only=True, eq=False)
class Record:
    id: int = field(default_factory=new_id)
    created_at: float = field(default_factory=time.time, repr=False)


@dataclass(eq=False)
class Comment(Record):
    author: str
    body: str
    reactions: list[tuple[str, str]] = field(default_factory=list)  # (login, content)
    updated_at: float = field(default_factory=time.time, repr=False)


@dataclass(kw_only=True, eq=False)
class ReviewComment(Comment):
    path: str
    line: int
    start_line: int | None = None
    side: str = "RIGHT"
    commit_id: str = ""
    review_id: int = 0
    in_reply_to: int | None = None
    replies: list["ReviewComment"] = field(default_factory=list)
    resolved: bool = False


@dataclass(eq=False)
class Review(Record):
    author: str
    state: str  # APPROVED, CHANGES_REQUESTED, COMMENTED, DISMISSED or PENDING
    body: str
    commit_id: str | None
    comments: list[ReviewComment] = field(default_factory=list)
    dismissal: str | None = None
    counts: bool = True  # towards required reviews
    listed_from: float = field(default=0, repr=False)


@dataclass(eq=False)
class ReviewRequest(Record):
    reviewer: str
    requester: str
    answered: bool = False


@dataclass(eq=False)
class CheckSuite(Record):
    sha: str
    app_id: int
    app_slug: str
    # Actions makes a suite each time an event starts a workflow. A re-run stays in its suite.
    workflow: str | None = None
    event: str = "pull_request"
    runs: list["CheckRun"] = field(default_factory=list, repr=False)


@dataclass(eq=False)
class CheckRun(Record):
    name: str
    suite: CheckSuite = field(repr=False)
    status: str = "queued"
    conclusion: str | None = None
    title: str | None = None
    summary: str | None = None
    details_url: str | None = None
    external_id: str | None = None
    annotations: list[Json] = field(default_factory=list)
    completed_at: float | None = field(default=None, repr=False)

    @property
    def sha(self) -> str:
        return self.suite.sha

    @property
    def state(self) -> str:
        return self.conclusion or "pending"

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (self.title, self.summary)))


@dataclass(eq=False)
class Status(Record):
    """A commit status. Like a check run it has `name`, `state` and `text`."""

    name: str
    sha: str
    state: str
    text: str
    author: str
    target_url: str | None = None


@dataclass(frozen=True)
class RequiredCheck:
    name: str
    app_id: int | None
    ruleset: bool


@dataclass
class Call:
    """One request. `route` is the path's template, as GitHub's OpenAPI description spells it."""

    method: str
    route: str
    path: str
    query: dict[str, str] = field(default_factory=dict)
    request: Any = field(default=None, repr=False)
    answer: Any = field(default=None, repr=False)
    status: int | None = None  # None until it is answered, and for good if it never is
    counted: bool = False  # against the hourly limit
    login: str | None = None
    fault: str | None = None
    at: float = field(default_factory=time.monotonic, repr=False)

    def matches(self, method: str, ending: str) -> bool:
        """`ending` is the end of the route or of the path. The method `*` is any."""
        return method in ("*", self.method) and (self.route.endswith(ending) or self.path.endswith(ending))
