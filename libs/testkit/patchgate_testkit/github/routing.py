"""How an endpoint is declared, and what it is handed."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar
from urllib.parse import urlencode

from patchgate_testkit.github.accounts import App, Token
from patchgate_testkit.github.pull_request import PullRequest
from patchgate_testkit.github.records import Call, Json, Refusal, not_found
from patchgate_testkit.github.repository import Repository

if TYPE_CHECKING:
    from patchgate_testkit.github.hub import GitHub

T = TypeVar("T")
Handler = Callable[["Asked"], Any]
Auth = Literal["token", "jwt", "git", "none"]

REPO = "/repos/{owner}/{repo}"
PULL = REPO + "/pulls/{pull_number}"
_PATTERNS = {"branch": ".+", "ref": ".+", "basehead": ".+", "path": ".*"}


@dataclass(frozen=True)
class Route:
    method: str
    template: str
    pattern: re.Pattern[str]
    handler: Handler
    needs: tuple[str, ...]
    auth: Auth
    status: int


ROUTES: list[Route] = []


def route(
    method: str, template: str, *needs: str, auth: Auth = "token", status: int = 200
) -> Callable[[Handler], Handler]:
    """Any one of the permissions in `needs` is enough. The first route that matches is taken."""

    def group(found: re.Match[str]) -> str:
        usual = r"\d+" if found[1].endswith(("_id", "_number")) else "[^/]+"
        return f"(?P<{found[1]}>{_PATTERNS.get(found[1], usual)})"

    def declare(handler: Handler) -> Handler:
        pattern = re.compile(re.sub(r"\{(\w+)\}", group, template))
        ROUTES.append(Route(method, template, pattern, handler, needs, auth, status))
        return handler

    return declare


def find_route(method: str, path: str) -> tuple[Route | None, dict[str, str]]:
    for each in ROUTES:
        if each.method == method and (found := each.pattern.fullmatch(path)):
            return each, found.groupdict()
    return None, {}


@dataclass
class Answer:
    status: int
    body: Any = None  # bytes go out as they are
    headers: dict[str, str] = field(default_factory=dict)


class Asked:
    """One request. Authentication fills in whichever of `token`, `app` and `repo` its route has."""

    token: Token
    app: App
    repo: Repository

    def __init__(
        self,
        hub: "GitHub",
        call: Call,
        names: dict[str, str],
        headers: Mapping[str, str],
        raw: bytes,
        url: str,
    ) -> None:
        self.hub, self.call, self.names, self.headers, self.raw, self.url = (
            hub,
            call,
            names,
            headers,
            raw,
            url,
        )
        self.query = call.query
        self.answer_headers: dict[str, str] = {}

    @property
    def body(self) -> Json:
        return self.call.request if isinstance(self.call.request, dict) else {}

    @property
    def pr(self) -> PullRequest:
        number = int(self.names.get("pull_number") or self.names["issue_number"])
        if number not in self.repo.pull_requests:
            raise not_found()
        return self.repo.pull_requests[number]

    def required(self, name: str) -> Any:
        if self.body.get(name) is None:
            raise Refusal(422, f'Invalid request.\n\n"{name}" wasn\'t supplied.')
        return self.body[name]

    def commit(self, ref: str) -> str:
        """The commit that a branch or a full SHA names."""
        if ref in self.repo.branches:
            return self.repo.branches[ref]
        if not re.fullmatch("[0-9a-f]{40}", ref) or not self.repo.git.has_commit(ref):
            raise Refusal(422, f"No commit found for SHA: {ref}")
        return ref

    def page(self, items: Sequence[T]) -> Sequence[T]:
        size = min(max(int(self.query.get("per_page", 30)), 1), 100)
        number, last = max(int(self.query.get("page", 1)), 1), -(-len(items) // size)
        pages = {"prev": number - 1, "first": 1} if number > 1 else {}
        pages |= {"next": number + 1, "last": last} if number < last else {}
        self.link(**{rel: {"page": page} for rel, page in pages.items()})
        return items[(number - 1) * size : number * size]

    def link(self, **queries: Mapping[str, object]) -> None:
        links = [
            f'<{self.url}?{urlencode({**self.query, **more})}>; rel="{rel}"' for rel, more in queries.items()
        ]
        if links:
            self.answer_headers["link"] = ", ".join(links)
