"""The whole real stack with mock GitHub and a scripted model, driven by a user's actions.

    async def test_a_clean_change_is_approved(stack):
        project = await stack.project()
        pr = project.open()
        assert (await pr.next_review()).state == "APPROVED"

One deployment serves a whole module, and each test makes its own project. When a test ends, the stack
settles, and any review of ours that the test did not take with `next_review` fails it.
"""

import itertools
from contextlib import asynccontextmanager

import httpx2

from patchgate_testkit import model as scripts
from tests.support.waiting import until

MARKER = "<!-- patchgate-review-round:"
CART = "def total(prices):\n    return sum(prices)\n"
FILES = {"cart.py": CART, "README.md": "# Shop\n"}
QUICK = {"automatic_review_enabled": True, "wait_for_ci": False}
A_BUG = scripts.finding("cart.py", 2, "The total is wrong")

_numbers = itertools.count(1)


class Api(httpx2.AsyncClient):
    """The gateway's API. `call` insists on success; httpx2's own methods show a refusal."""

    def __init__(self, url, token):
        headers = {"Authorization": f"Bearer {token}"}
        limits = httpx2.Limits(max_keepalive_connections=0)
        super().__init__(
            base_url=f"{url}/api/v1",
            headers=headers,
            timeout=60,
            trust_env=False,
            verify=False,
            limits=limits,
        )

    async def call(self, method, path, body=None, **query):
        try:
            response = await self.request(method, path, json=body, params=query)
        except httpx2.TransportError as error:
            raise AssertionError(f"{method} {path}: {error!r}") from error
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    async def items(self, path, **query):
        page = await self.call("GET", path, **query)
        items = page["items"]
        while page["next"]:
            page = await self.call("GET", path, **query, after=page["next"])
            items += page["items"]
        return items


class Stack:
    """`deployment` has `url` and `admin_token`. `login` is the account that our reviews come from."""

    def __init__(self, deployment, github, model, login):
        self.deployment, self.github, self.model, self.login = deployment, github, model, login
        self.url, self.admin_token = deployment.url, deployment.admin_token
        self.api = Api(self.url, self.admin_token)
        self.projects = []
        self.examined = set()

    async def project(self, files=FILES, **settings):
        """A new repository with review on, which does not wait for CI unless the settings say so."""
        return await self.add_project(self.repository(files), **settings)

    def repository(self, files=FILES):
        return self.github.create_repository(f"acme/shop-{next(_numbers)}", files)

    async def add_project(self, repo, **settings):
        body = {"key": f"P{next(_numbers)}", "repository": repo.full_name, **QUICK, **settings}
        self.projects.append(Project(self, repo, (await self.api.call("POST", "/projects", body))["key"]))
        return self.projects[-1]

    async def token(self, role, name="test"):
        return (await self.api.call("POST", "/tokens", {"name": name, "role": role}))["secret"]

    def reviewer_approves(self):
        self.model.script(scripts.review())

    def reviewer_requests_changes(self, *findings):
        self.model.script(scripts.review(*(findings or [A_BUG]), earlier="open"))

    def reviewer_crashes(self):
        self.model.script(scripts.say("Looks good to me!"))

    def hold_reviewer(self):
        self.model.hold()

    async def reviewer_is_held(self, runs=1):
        await until(lambda: self.model.held == runs, f"{runs} held runs")

    def release_reviewer(self):
        self.model.release()

    async def settle(self):
        """Waits until nothing is on its way: no webhook, message, run, post or call to GitHub."""
        seen = []

        async def is_quiet():
            await self.github.webhooks.delivered()
            backlog = await self.api.call("GET", "/backlog")
            workspace = await self.api.call("GET", "/workspace")
            runs = workspace["runs_running"] + (0 if workspace["paused"] else workspace["runs_queued"])
            posting = [each async for each in self._rounds() if each["state"] == "posting"]
            if any(backlog["waiting"].values()) or runs or posting:
                seen.clear()
                raise AssertionError((backlog, workspace, posting))
            # Work passes from one service to the next unseen, so one quiet look is not enough.
            seen.append(self.github.totals["counted"])
            return seen[-3:] == [seen[-1]] * 3

        await until(is_quiet, "the stack to settle")

    async def _rounds(self):
        for project in self.projects:
            for issue in await self.api.items("/issues", project=project.key):
                for pull_request in issue["pull_requests"]:
                    if pull_request["round"]:
                        yield pull_request["round"]

    def reviews_of(self, pull_request):
        return [each for each in pull_request.reviews if each.author == self.login and MARKER in each.body]

    @asynccontextmanager
    async def story(self):
        """One test's use of the stack."""
        try:
            yield self
        finally:
            self.github.faults.clear()
            self.github.webhooks.enabled = True
            self.github.webhooks.release()
            self.reviewer_approves()
            self.release_reviewer()
            await self.api.call("PATCH", "/workspace", {"paused": False})
        await self.settle()
        projects, self.projects = self.projects, []
        posted = [
            r for each in projects for pr in each.repo.pull_requests.values() for r in self.reviews_of(pr)
        ]
        assert [review for review in posted if review.id not in self.examined] == [], "unexamined reviews"
        assert await self.api.items("/dead-letters") == []


class Project:
    def __init__(self, stack, repo, key):
        self.stack, self.repo, self.key = stack, repo, key

    def open(self, files=None, *, branch=None, **options):
        """Options are those of mock GitHub: title, body, author, draft, base, fork."""
        branch = branch or f"change-{next(_numbers)}"
        return self.follow(self.repo.open_pull_request(branch, files or a_change(), **options))

    def follow(self, pull_request):
        return PullRequest(self, pull_request)

    async def create_issue(self, title="Add discounts", **fields):
        return await self.stack.api.call("POST", "/issues", {"project": self.key, "title": title, **fields})

    async def open_for_issue(self, files=None, **fields):
        """A pull request whose branch joins a new task issue, so that pushes stay in one cycle."""
        issue = await self.create_issue(**fields)
        return self.open(files, branch=f"agent/{issue['id'].lower()}-work")

    async def change(self, **settings):
        return await self.stack.api.call("PATCH", f"/projects/{self.key}", settings)

    async def issues(self):
        return await self.stack.api.items("/issues", project=self.key)


class PullRequest:
    """Anything not defined here, such as finish_ci, comment, close or gate, is mock GitHub's."""

    def __init__(self, project, on_github):
        self.project, self.on_github, self._stack = project, on_github, project.stack

    def __getattr__(self, name):
        return getattr(self.on_github, name)

    def push(self, files=None, **options):
        return self.on_github.push(files or a_change(), **options)

    def request_changes(self, person="maintainer"):
        self.repo.add_collaborator(person)
        return self.on_github.review(person, "changes_requested", "Not like this.")

    def approve(self, person="maintainer"):
        self.repo.add_collaborator(person)
        return self.on_github.review(person, "approved")

    @property
    def our_reviews(self):
        return self._stack.reviews_of(self.on_github)

    async def next_review(self):
        """Waits for our next review, and counts it as examined."""
        examined = self._stack.examined
        review = await until(
            lambda: next((r for r in self.our_reviews if r.id not in examined), None), "a review"
        )
        examined.add(review.id)
        return review

    async def issue(self):
        path = f"/projects/{self.project.key}/pull-requests/{self.number}"
        return await until(lambda: self._stack.api.call("GET", path), "the pull request's issue")

    async def view(self):
        """The pull request as the API shows it."""
        return next(each for each in (await self.issue())["pull_requests"] if each["number"] == self.number)

    async def reaches(self, *, status=None, cycle=None, round=None, attempts_used=None, reason=None):
        """Waits until the API shows all that is given, at the present head, and returns `view()`."""

        async def shown():
            issue = await self.issue()
            view = next(each for each in issue["pull_requests"] if each["number"] == self.number)
            now = {
                "status": issue["status"],
                "cycle": (view["cycle"] or {}).get("state"),
                "round": (view["round"] or {}).get("state"),
                "attempts_used": (view["cycle"] or {}).get("attempts_used"),
            }
            wanted = {"status": status, "cycle": cycle, "round": round, "attempts_used": attempts_used}
            assert view["head"]["sha"] == self.head, "an older head"
            assert all(value in (None, now[name]) for name, value in wanted.items()), (now, view["reason"])
            assert (reason or "").lower() in view["reason"].lower(), view["reason"]
            return view

        return await until(shown, "the pull request's state")

    async def act(self, action):
        """`review`, `retry-review` or `continue-with-human-review`. Returns the HTTP response."""
        issue = await self.issue()
        return await self._stack.api.post(f"/issues/{issue['id']}/pull-requests/{self.number}/{action}")

    async def timeline(self):
        return await self._stack.api.items(f"/issues/{(await self.issue())['id']}/timeline")

    async def gate_shows(self, state):
        return await until(lambda: (gate := self.gate) and gate.state == state and gate, f"a {state} check")


def a_change():
    return {"cart.py": f"def total(prices):\n    return sum(prices) + {next(_numbers)} * 0\n"}
