"""A plain client of mock GitHub."""

import time
from contextlib import asynccontextmanager

import httpx2
import jwt

from patchgate_testkit.github import GitHub

R = "/repos/acme/web"
LINES = [f"line {number}\n" for number in range(1, 41)]
# Two hunks: lines 2 to 8, and 27 to 33.
EDITED = "".join("changed\n" if number in (5, 30) else line for number, line in enumerate(LINES, 1))


class World(httpx2.AsyncClient):
    """One repository with one pull request, and a client that has the personal token."""

    def __init__(self, github):
        super().__init__(
            base_url=github.api_url, headers=bearer(github.token), trust_env=False, verify=False, timeout=60
        )
        self.github = github
        self.repo = github.create_repository("acme/web", {"app.py": "".join(LINES), "old.py": "x = 1\n"})
        self.pr = self.repo.open_pull_request("fix", {"app.py": EDITED})

    async def review(self, event="COMMENT", body="Text", number=1, **fields):
        return await self.post(f"{R}/pulls/{number}/reviews", json={"event": event, "body": body, **fields})

    async def mint(self, app, **scope):
        path = f"/app/installations/{app.installation.id}/access_tokens"
        return await self.post(path, json=scope, headers=as_app(app))

    async def as_installation(self, app, **scope):
        return bearer((await self.mint(app, **scope)).json()["token"])


@asynccontextmanager
async def a_world(folder):
    async with GitHub(folder).serving() as github, World(github) as world:
        yield world


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def as_app(app, key=None, **claims):
    now = int(time.time())
    usual = {"iss": str(app.id), "iat": now - 60, "exp": now + 540}
    return bearer(jwt.encode(usual | claims, key or app.private_key, "RS256"))


def at(line, path="app.py", **fields):
    return {"path": path, "line": line, "body": "Here", **fields}
