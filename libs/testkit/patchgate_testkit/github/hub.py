"""Everything that the stand-in knows, and the way in."""

from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from patchgate_runtime import http
from patchgate_testkit.github.accounts import (
    CLASSIC_TOKEN_PERMISSIONS,
    REVIEWER_PERMISSIONS,
    App,
    Permissions,
    Token,
)
from patchgate_testkit.github.faults import Faults
from patchgate_testkit.github.git import Files
from patchgate_testkit.github.limits import Limits
from patchgate_testkit.github.records import Call, Json
from patchgate_testkit.github.repository import Repository
from patchgate_testkit.github.server import Server
from patchgate_testkit.github.webhooks import Webhooks


class GitHub:
    def __init__(self, folder: Path, *, login: str = "mock-reviewer", keep_calls: int | None = None) -> None:
        """`keep_calls` bounds the logs of calls and of webhook payloads. `totals` counts on regardless."""
        self.folder, self.login = Path(folder), login
        self.url = self.api_url = ""  # set while serving; the API is also under `url + "/api/v3"`
        self.repositories: dict[int, Repository] = {}
        self.names: dict[str, Repository] = {}  # lower case, former names included
        self.apps: list[App] = []
        self.manifests: dict[str, Json] = {}  # by the code that converts each
        self.merges: dict[str, Json] = {}  # the results of asynchronous merges, by their UUIDs
        self.tokens: dict[str, Token] = {}
        self.calls: deque[Call] = deque(maxlen=keep_calls)
        self.totals: Counter[str] = Counter()  # "calls", "counted", and each "METHOD route"
        self.limits = Limits()
        self.faults = Faults(self.limits)
        self.webhooks = Webhooks(self, keep_calls)
        self.token = self.personal_token(login)

    @asynccontextmanager
    async def serving(self, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator["GitHub"]:
        listener = http.bind(host, port, "the stand-in's port")
        self.url = self.api_url = f"http://{host}:{listener.getsockname()[1]}"
        server = Server(self)
        async with http.serving(server, listener), self.webhooks.sending():
            try:
                yield self
            finally:
                server.closing.set()
                self.faults.clear()

    def send_webhooks(self, url: str | None, secret: str | None = None, *, form: bool = False) -> None:
        """A `url` of None switches them off."""
        self.webhooks.url, self.webhooks.secret, self.webhooks.form = url, secret, form

    def create_repository(
        self,
        full_name: str,
        files: Files | None = None,
        *,
        source: Path | None = None,
        default_branch: str = "main",
        private: bool = True,
    ) -> Repository:
        """Starts from `files`, or from the HEAD and the branches of the git directory `source`."""
        repo = Repository(self, full_name, default_branch, private)
        self.repositories[repo.id] = self.names[full_name.lower()] = repo
        if source:
            repo.import_from(source)
        if files or not source:
            repo.commit(default_branch, files or {"README.md": f"# {repo.name}\n"})
        return repo

    def personal_token(self, login: str, permissions: Permissions = CLASSIC_TOKEN_PERMISSIONS) -> str:
        """With `permissions` it is fine-grained. Change them later in `tokens[token].permissions`."""
        token = Token(login, dict(permissions))
        self.tokens[token.text] = token
        return token.text

    def create_app(self, permissions: Permissions | None = None, *, slug: str = "patchgate") -> App:
        wanted = REVIEWER_PERMISSIONS if permissions is None else permissions
        self.apps.append(App(self, 1001 + len(self.apps), slug, wanted))
        return self.apps[-1]

    def install_app(
        self, permissions: Permissions | None = None, *, slug: str = "patchgate", account: str | None = None
    ) -> App:
        """Installed on one `account`, or on every owner. `app.install` adds further installations."""
        app = self.create_app(permissions, slug=slug)
        app.install(account)
        return app

    def calls_to(self, method: str, ending: str = "") -> list[Call]:
        """The logged calls whose route or path ends so: `calls_to("POST", "/reviews")`."""
        return [call for call in self.calls if call.matches(method, ending)]
