"""Pull requests and pushes against a cluster that keeps meeting faults, and what must hold after it.

Polling is off, and a webhook is delivered again only if it was not acknowledged. A final head can therefore
have its review only if no acknowledged event was lost.
"""

import asyncio
import itertools
import random
import re
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from patchgate_testkit import model as scripts
from tests.support.chaos_faults import Faults
from tests.support.cluster import cluster_stack
from tests.support.disk import small_disk
from tests.support.package_index import PackageIndex
from tests.support.stack import A_BUG, a_change
from tests.support.up import command_of
from tests.support.waiting import until

SETTINGS = {
    "PATCHGATE_RECONCILE_S": "86400",
    "PATCHGATE_LEASE_S": "20",
    "PATCHGATE_JOB_LEASE_S": "8",
    "PATCHGATE_GITHUB_LISTING_S": "2",
    "PATCHGATE_GITHUB_RETRY_MAX_S": "4",
}
REPOSITORIES = 5
FAULTS = ("kills", *Faults.NAMES)
DISK_MEGABYTES = 400
LOST_RUNNER = "The runner was lost: its lease ran out."
NAP = "0.30103"


@dataclass
class Result:
    pull_requests: int = 0
    pushes: int = 0
    reviews: int = 0
    acknowledged: int = 0
    redelivered: int = 0
    retried: int = 0
    faults: list = field(default_factory=list)
    kills: Counter = field(default_factory=Counter)
    seconds: float = 0
    violations: list = field(default_factory=list)


async def run_chaos(
    folder,
    *,
    pull_requests,
    seed,
    per_second,
    kill_every_s,
    faults=FAULTS,
    outage_s=30,
    say=lambda text: None,
):
    chance, result, started = random.Random(seed), Result(pull_requests), time.monotonic()
    async with _surroundings(folder, faults, outage_s) as (stack, others):
        turns = (scripts.shell(f"sleep {NAP}"), _objects_to_bugs)
        stack.model.script(*map(others.unless_the_model_is_down, turns))
        projects = [await stack.project() for _ in range(REPOSITORIES)]
        await stack.settle()
        # One fault at a time, so that what each does to its own pull request can be told.
        calm, one_fault = asyncio.Event(), asyncio.Lock()
        helpers = [asyncio.create_task(job) for job in (_redeliver(stack, chance, result), _supervise(stack))]
        faulting = [_inject(others, faults, chance, one_fault, result, say)]
        if "kills" in faults:
            faulting.append(_kill(stack.deployment, chance, kill_every_s, calm, one_fault, result, say))
        faulting = asyncio.gather(*faulting)
        try:
            opened = await _work(projects, chance, per_second, result)
        finally:
            calm.set()
            await faulting
        opened += others.opened
        say("The faults have stopped.")
        await until(
            lambda: _at_rest(stack, opened, result), "every head's review", timeout_s=240 + pull_requests
        )
        await stack.settle()
        for helper in helpers:
            helper.cancel()
        result.pull_requests, result.reviews = len(opened), sum(len(pr.our_reviews) for pr in opened)
        result.acknowledged = sum(status == 202 for status, _ in stack.github.webhooks.answers)
        result.violations += [*others.violations, *itertools.chain(*map(_violations, opened))]
        result.violations += [*_sandboxes(stack.deployment.state), *await _asking_for_a_person(stack, opened)]
        result.violations += [f"dead letter: {each}" for each in await stack.api.items("/dead-letters")]
    result.seconds = time.monotonic() - started
    return result


@asynccontextmanager
async def _surroundings(folder, faults, outage_s):
    async with AsyncExitStack() as held:
        index, state, disk = await held.enter_async_context(PackageIndex().serving()), None, None
        if "disk" in faults:
            # Not under `folder`, which PostgreSQL's user may be unable to reach.
            state = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="patchgate-disk-")))
            disk = held.enter_context(small_disk(state, DISK_MEGABYTES))
        settings = SETTINGS | {"PATCHGATE_SETUP_HOSTS": index.host}
        stack = await held.enter_async_context(cluster_stack(folder, settings, state=state))
        yield stack, Faults(stack, index, disk, outage_s)


async def _inject(others, faults, chance, one_fault, result, say):
    names = [name for name in Faults.NAMES if name in faults]
    for name in chance.sample(names, len(names)):
        async with one_fault:
            say(f"Fault: {name}")
            await getattr(others, name)()
        result.faults.append(name)


async def _supervise(stack):
    while True:
        async with stack.deployment.restarting:
            await stack.deployment.restart_what_a_supervisor_would()
        await asyncio.sleep(1)


def _objects_to_bugs(conversation):
    return scripts.review(A_BUG) if "+# a bug" in conversation.text else scripts.review()


async def _work(projects, chance, per_second, result):
    opened = []

    def change():
        return {"cart.py": a_change()["cart.py"] + chance.choice(("", "", "# a bug\n"))}

    while len(opened) < result.pull_requests:
        if opened and chance.random() < 1 / 3:
            chance.choice(opened[-10:]).push(change())
            result.pushes += 1
        else:
            opened.append(chance.choice(projects).open(change()))
        # The load's own pace, not a wait for anything.
        await asyncio.sleep(chance.expovariate(per_second))
    return opened


async def _kill(cluster, chance, every_s, calm, one_fault, result, say):
    """Goes through every kind of member before it repeats one, and finishes the first pass regardless."""
    kinds = {}
    for member in cluster.services + cluster.nodes:
        kinds.setdefault(member.name.partition("-")[0], []).append(member)
    while not calm.is_set():
        for kind in chance.sample([*kinds, "database"], len(kinds) + 1):
            await asyncio.sleep(chance.uniform(0, 2 * every_s))
            victim = chance.choice(kinds[kind]) if kind in kinds else cluster.database
            async with one_fault, cluster.restarting:
                say(f"Killing {getattr(victim, 'name', kind)}")
                await (victim.kill() if kind in kinds else victim.crash())
                await victim.start()
            result.kills[kind] += 1


async def _redeliver(stack, chance, result):
    webhooks, pending = stack.github.webhooks, []
    while True:
        webhooks.url = f"{chance.choice(stack.deployment.gateways)}/webhooks/github"
        pending += [webhooks.deliveries.popleft() for _ in range(len(webhooks.deliveries))]
        refused = [each for each in pending if each.status is not None and not 200 <= each.status < 300]
        pending = [each for each in pending if each.status is None]
        for delivery in refused:
            webhooks.repeat(delivery)
        result.redelivered += len(refused)
        await asyncio.sleep(0.5)


async def _at_rest(stack, opened, result):
    """Whether each head has its review, or a failed round that Retry is not pressed for."""
    rounds, given_up = {}, set()
    for project in stack.projects:
        for issue in await project.issues():
            for view in issue["pull_requests"]:
                rounds[project.key, view["number"]] = latest = view["round"]
                if not latest or latest["state"] != "failed":
                    continue
                if result.kills and await _lost_its_runners(stack, issue, latest):
                    path = f"/issues/{issue['id']}/pull-requests/{view['number']}/retry-review"
                    await stack.api.call("POST", path)
                    result.retried += 1
                else:
                    given_up.add((project.key, view["number"]))
    waiting = [
        (*name, latest and latest["state"])
        for pr in opened
        if (name := (pr.project.key, pr.number)) not in given_up
        and (
            not (latest := rounds.get(name))
            or (latest["state"], latest["head"]["sha"]) != ("posted", pr.head)
            or not pr.gate
            or pr.gate.state == "pending"
        )
    ]
    # Looking at 500 issues ten times a second would be a load of its own.
    await asyncio.sleep(1 if waiting else 0)
    assert not waiting, waiting[:10]
    return True


async def _lost_its_runners(stack, issue, round_):
    """Two kills in one round fail it by design. No other fault may."""
    runs = await stack.api.items(f"/issues/{issue['id']}/runs")
    failed = [run for run in runs if (run["round_id"], run["state"]) == (round_["id"], "failed")]
    return {run["error"] for run in failed} == {LOST_RUNNER}


async def _asking_for_a_person(stack, opened):
    """Requested changes are for the author, and the only reason that an issue may have to ask."""
    approved = {
        (pr.project.key, pr.number) for pr in opened if "# a bug" not in pr.repo.read(pr.head, "cart.py")
    }
    return [
        f"{issue['id']} asks for a person: {issue['attention']}"
        for issue in await stack.api.items("/issues", attention=True)
        if (issue["project"], issue["pull_requests"][0]["number"]) in approved
    ]


def _violations(pr):
    name, reviews = f"{pr.project.key}#{pr.number}", pr.our_reviews
    rounds = Counter(re.search(r"patchgate-review-round:(\S+)", each.body)[1] for each in reviews)
    if doubled := [
        each for each, count in (rounds + Counter(r.commit_id for r in reviews)).items() if count > 1
    ]:
        yield f"{name}: two reviews of {doubled}"
    if any(each.state == "APPROVED" and each.commit_id != pr.head for each in reviews):
        yield f"{name}: a stale approval stands"
    buggy = "# a bug" in pr.repo.read(pr.head, "cart.py")
    expected = ("CHANGES_REQUESTED", "failure") if buggy else ("APPROVED", "success")
    found = [(each.state, pr.gate.state) for each in reviews if each.commit_id == pr.head]
    if found != [expected]:
        yield f"{name}: its final head has {found}, not {expected}"


def _sandboxes(folder):
    for command in map(command_of, psutil.process_iter()):
        if NAP in command or (command and command[0].endswith("bwrap") and str(folder) in " ".join(command)):
            yield f"a sandbox is left over: {command[-3:]}"
