"""The real publisher between mock GitHub and a real bus, with the test as its neighbours."""

import itertools
from contextlib import AsyncExitStack, asynccontextmanager

from sqlalchemy import text
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from patchgate_contracts.facts import (
    Head,
    Hint,
    PullRequestFacts,
    RepositoryStatus,
    SurveyRepository,
    WatchRepository,
)
from patchgate_contracts.publishing import PostOutcome, PostReview, ShowGate
from patchgate_contracts.report import Finding, Report
from patchgate_gateway.normalise import normalise
from patchgate_publisher.settings import Settings
from patchgate_publisher.wiring import build
from patchgate_runtime import http
from patchgate_runtime.topology import CONSUMERS, STREAM
from patchgate_testkit.github import GitHub
from tests.support.nats import Peer, in_background
from tests.support.waiting import until

BEFORE = "".join(f"line {number}\n" for number in range(1, 41))
AFTER = BEFORE.replace("line 5\n", "five\n").replace("line 30\n", "thirty\n")
HUNKS = {"app.py": [(2, 8), (27, 33)]}
QUICK = {
    "writes_per_minute": 0,
    "reconcile_s": 3600,
    "github_retry_s": 0.02,
    "github_retry_max_s": 0.2,
    "github_listing_s": 0.2,
    "github_token_lag_s": 0.5,
    "public_url": "https://patchgate.example",
}
_BUSY = text("SELECT count(*) FROM job WHERE kind != 'Reconcile' OR due_at = 0 OR lease IS NOT NULL")
_numbers = itertools.count(1)


def finding(id="f1", **changes):
    usual = {"severity": "high", "title": f"Defect {id}", "path": "app.py", "line": 5}
    return Finding(**{"id": id, "source": "agent", "proof": "reproduced"} | usual | changes)


def head_of(pr):
    return Head(sha=pr.head, base=pr.base)


def review_order(head, verdict="changes_requested", findings=None, *, project="WEB", number=1, **changes):
    if findings is None:
        findings = [] if verdict == "approved" else [finding()]
    of_report = {name: changes.pop(name) for name in list(changes) if name in Report.model_fields}
    usual = {"summary": "In short.", "head": head.sha, "merge_base": "0" * 40, "hunks": HUNKS}
    report = Report(verdict=verdict, findings=findings, **usual | of_report)
    ids = {"issue_id": f"{project}-1", "round_id": f"round-{next(_numbers)}"}
    return PostReview(project=project, number=number, head=head, report=report, **ids | changes)


class World:
    def __init__(self, nats, folder, stack):
        self.nats, self.folder, self._stack = nats, folder, stack
        self.github = GitHub(folder / "github")
        self.projects, self.app = {}, None
        self.credentials = {"github_token": self.github.token}

    async def open(self):
        await self._stack.enter_async_context(self.github.serving())
        for name in ("policy", "cycles", "runner", "gateway"):
            setattr(self, name, await self._stack.enter_async_context(in_background(Peer(name, self.nats))))
        receiver = Starlette(routes=[Route("/", self._webhook, methods=["POST"])])
        listener = http.bind("127.0.0.1", 0, "the webhook port")
        await self._stack.enter_async_context(http.serving(receiver, listener))
        self.github.send_webhooks(f"http://127.0.0.1:{listener.getsockname()[1]}")

    async def _webhook(self, request):
        hint = normalise(request.headers["x-github-event"], await request.json())
        if isinstance(hint, Hint):
            await self.gateway.bus.publish(hint)
        return Response(status_code=202)

    def use_app(self, permissions=None, *, installed=True):
        self.app = self.github.install_app(permissions) if installed else self.github.create_app(permissions)
        key_file = self.folder / "app.pem"
        key_file.write_text(self.app.private_key)
        self.credentials = {"github_app_id": str(self.app.id), "github_app_private_key_file": key_file}
        return self.app

    def use_author(self, *, installed=True):
        create = self.github.install_app if installed else self.github.create_app
        author = create({"pull_requests": "write", "contents": "read"}, slug="author")
        key_file = self.folder / "author.pem"
        key_file.write_text(author.private_key)
        self.credentials |= {"author_app_id": str(author.id), "author_app_private_key_file": key_file}
        return author

    @asynccontextmanager
    async def replica(self, **settings):
        places = {"nats_url": self.nats.url("publisher"), "data_dir": self.folder / "data"}
        chosen = QUICK | places | self.credentials | {"github_api_base": self.github.api_url} | settings
        async with in_background(build(Settings(**chosen))) as self.publisher:
            yield self.publisher

    async def start(self, **settings):
        return await self._stack.enter_async_context(self.replica(**settings))

    async def begin(self, **settings):
        """Starts the publisher on one watched repository."""
        await self.start(**settings)
        return await self.watch(self.repository())

    async def begin_polling(self, **settings):
        self.github.webhooks.enabled = False
        return await self.begin(reconcile_s=0.05, **settings)

    def repository(self, name="acme/web"):
        repo = self.github.create_repository(name, {"app.py": BEFORE})
        repo.add_collaborator("alice")
        return repo

    async def watch(self, repo, project="WEB", *, name=None, survey=False):
        self.projects[repo] = project
        name = name or repo.full_name
        baseline = (await self.policy.bus.ask(SurveyRepository(repository=name))).open_heads if survey else {}
        order = WatchRepository(project=project, repository=name, revision=next(_numbers), baseline=baseline)
        await self.policy.bus.publish(order)
        self.status = await self.policy.next(RepositoryStatus, lambda status: status.project == project)
        return repo

    async def pull_request(self, repo, branch="fix", **details):
        pr = repo.open_pull_request(branch, {"app.py": AFTER}, **details)
        await self.facts(pr)
        return pr

    def latest_facts(self, pr):
        about = (self.projects[pr.repo], pr.number)
        told = [each for each in self.policy.all(PullRequestFacts) if (each.project, each.number) == about]
        return max(told, key=lambda each: each.serial, default=None)

    async def facts(self, pr, where=lambda _: True):
        """Waits until the newest facts are at the present head, and satisfy `where`."""

        def current():
            facts = self.latest_facts(pr)
            assert facts and facts.head == head_of(pr) and where(facts), facts
            return facts

        return await until(current, f"the facts of {pr}")

    async def order(self, pr, *arguments, **changes):
        order = review_order(
            head_of(pr), *arguments, project=self.projects[pr.repo], number=pr.number, **changes
        )
        await self.cycles.bus.publish(order)
        return order

    async def outcome(self, order):
        return await self.cycles.next(
            PostOutcome, lambda it: (it.round_id, it.post) == (order.round_id, order.post)
        )

    async def post(self, pr, *arguments, **changes):
        return await self.outcome(await self.order(pr, *arguments, **changes))

    async def tell(self, kind, pr, **fields):
        await self.cycles.bus.publish(kind(project=self.projects[pr.repo], number=pr.number, **fields))

    async def gate(self, pr, state, **changes):
        usual = {
            "issue_id": "WEB-1",
            "serial": next(_numbers),
            "head": head_of(pr),
            "reason": f"It is {state}.",
        }
        await self.tell(ShowGate, pr, state=state, **usual | changes)

    async def hints_taken(self):
        async def taken():
            await self.github.webhooks.delivered()
            consumer = await self.cycles.bus.jetstream.consumer_info(STREAM, "publisher")
            return not (consumer.num_pending or consumer.num_ack_pending)

        await until(taken, "the publisher to store what it was sent")

    async def quiet(self):
        """Waits until the publisher has nothing left to do, and its neighbours have heard all of it."""

        async def activity():
            await self.github.webhooks.delivered()
            consumers = [await self.cycles.bus.jetstream.consumer_info(STREAM, name) for name in CONSUMERS]
            assert not any(each.num_pending or each.num_ack_pending for each in consumers)
            assert not await self.publisher.store.read(lambda session: session.scalar(_BUSY))
            return [each.delivered.stream_seq for each in consumers], len(self.github.webhooks.deliveries)

        async def still():
            return await activity() == await activity()

        await until(still, "the publisher to rest")

    async def reconcile(self, repo, kind="pull_request"):
        """Brings the next poll forward, and returns the calls that it led to."""
        self.github.calls.clear()
        await self.gateway.bus.publish(Hint(kind=kind, repository=repo.full_name))
        await self.quiet()
        assert self.github.calls_to("GET", "/pulls")
        return list(self.github.calls)


@asynccontextmanager
async def opened(nats, folder):
    async with AsyncExitStack() as stack:
        world = World(nats, folder, stack)
        await world.open()
        try:
            yield world
        finally:
            world.github.webhooks.enabled = False
            world.github.faults.clear()
