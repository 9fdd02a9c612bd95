"""500 rounds through seeded faults and kills (mock GitHub), and every call against GitHub's description."""

import asyncio
import os
import re
import sys
from collections import Counter

import pytest

from patchgate_contracts.facts import PersonsCommand
from patchgate_contracts.operations import PublisherHealth
from patchgate_contracts.publishing import (
    AnswerCommand,
    MergeFinished,
    MergePullRequest,
    PostOutcome,
    ReviewPosted,
)
from tests.publisher.world import AFTER, finding, head_of
from tests.support.openapi import OpenApi
from tests.support.waiting import until

ROUNDS = 500
KILLED_AFTER = (60, 220, 380)


class Replica:
    """A publisher in a process of its own, to be killed."""

    def __init__(self, world):
        self.environment = {
            "PATH": os.environ["PATH"],
            "GITHUB_TOKEN": world.github.token,
            "GITHUB_API_BASE": world.github.api_url,
            "PATCHGATE_NATS_URL": world.nats.url("publisher"),
            "PATCHGATE_DATA_DIR": str(world.folder / "data"),
            "PATCHGATE_LOG_LEVEL": "error",
            "PATCHGATE_WRITES_PER_MINUTE": "0",
            "PATCHGATE_GITHUB_RETRY_S": "0.02",
            "PATCHGATE_GITHUB_RETRY_MAX_S": "0.2",
            "PATCHGATE_GITHUB_TIMEOUT_S": "5",
            "PATCHGATE_GITHUB_LISTING_S": "3",
            "PATCHGATE_JOB_LEASE_S": "4",
        }

    async def start(self):
        command = (sys.executable, "-m", "patchgate", "serve", "publisher")
        self.process = await asyncio.create_subprocess_exec(
            *command, env=self.environment, stdout=asyncio.subprocess.PIPE
        )
        assert await self.process.stdout.readline(), "The publisher did not start"

    async def kill(self):
        self.process.kill()
        await self.process.wait()


@pytest.fixture
async def replica(world):
    replica = Replica(world)
    await replica.start()
    yield replica
    await replica.kill()


@pytest.mark.timeout(900)
@pytest.mark.long
async def test_500_rounds_get_one_review_each_through_faults_and_kills(world, replica):
    github = world.github
    github.webhooks.enabled = False
    repo = await world.watch(world.repository())
    prs = [repo.open_pull_request(f"fix-{number}", {"app.py": AFTER}) for number in range(25)]
    github.faults.at_random(1, 0.004, kinds=("silence", "primary_limit", "secondary_limit"), seconds=0.1)
    github.faults.at_random(2, 0.1, kinds=(500, 502, 503, "drop"), review_lag_s=0.5)
    holds = [
        github.faults.hold(
            "POST", "/reviews", after=True, where=lambda _, n=n: sum(len(pr.reviews) for pr in prs) > n
        )
        for n in KILLED_AFTER
    ]
    orders = []
    for number in range(ROUNDS):
        verdict = "approved" if number % 5 == 0 else "changes_requested"
        orders.append(await world.order(prs[number % len(prs)], verdict, [] if number % 10 != 1 else None))
    for hold in holds:
        await hold.reached(timeout_s=300)
        await replica.kill()
        hold.release()
        await replica.start()

    def answered():
        return len({outcome.round_id for outcome in world.cycles.all(PostOutcome)}) == ROUNDS

    await until(answered, "an answer for every round", timeout_s=300)
    reviews = [(re.search(r"round:(\S+) -->", each.body)[1], each.id) for pr in prs for each in pr.reviews]
    assert Counter(round_id for round_id, _ in reviews) == {order.round_id: 1 for order in orders}
    assert {(each.round_id, each.review_id) for each in world.cycles.all(ReviewPosted)} == set(reviews)
    met = {call.fault for call in github.calls_to("POST", "/reviews")}
    assert {"502 before", "502 after", "drop before", "drop after"} <= met
    everywhere = {call.fault.split()[0] for call in github.calls if call.fault}
    assert "silence" in everywhere and everywhere & {"primary_limit", "secondary_limit"}


async def test_a_replica_takes_over_from_one_that_stops_in_the_middle_of_a_post(world):
    async with world.replica():
        pr = await world.pull_request(await world.watch(world.repository()))
        hold = world.github.faults.hold("POST", "/reviews", after=True)
        order = await world.order(pr)
        await hold.reached()
        await world.start()

    assert [(await world.outcome(order)).review_id] == [review.id for review in pr.reviews]


@pytest.mark.parametrize("app", [False, True])
async def test_every_request_and_answer_fits_githubs_description(world, github_fixtures, app):
    if app:
        world.use_app({"pull_requests": "write", "contents": "write", "checks": "write", "statuses": "read"})
    repo = await world.begin()
    repo.require_checks("ci", ruleset=True)
    pr = await world.pull_request(repo)
    await world.gate(pr, "pending")
    findings = [finding(start_line=4, suggestion="5"), finding("astray", line=15)]
    await world.post(pr, findings=findings, hunks={"app.py": [(1, 40)]})
    await world.quiet()
    await world.gate(pr, "failure")
    pr.comment("stranger", "/patchgate review")
    pr.comment("alice", "/patchgate review")
    pr.reply(pr.review_comments[0], "alice", "/patchgate dismiss")
    for _ in range(2):
        await world.tell(AnswerCommand, pr, comment=(await world.policy.next(PersonsCommand)).comment)
    await world.post(pr, "approved", fixed=["f1"])
    pr.finish_ci()
    await world.tell(MergePullRequest, pr, issue_id="WEB-1", approval_id="a1", head=head_of(pr))
    await world.cycles.next(MergeFinished)
    await world.gateway.bus.ask(PublisherHealth(thorough=True))
    await world.quiet()

    assert OpenApi(github_fixtures).problems(world.github.calls) == []
    assert len({(call.method, call.route) for call in world.github.calls}) >= (25 if app else 21)
