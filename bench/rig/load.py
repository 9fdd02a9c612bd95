"""The pull requests that the speed benchmarks send, and what they measure of the answer."""

import itertools
import statistics
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import psutil

from patchgate_testkit import model as scripts
from tests.support.stack import MARKER
from tests.support.waiting import until

MODULES = ("cart", "prices", "stock")
PATIENCE_S = 900
LISTING = "GET /repos/{owner}/{repo}/pulls"
_numbers = itertools.count(1)


def module(name, edit=0):
    """Forty lines. An edit rewrites two of them and adds a third, which makes five lines of diff."""
    lines = [f"def {name}_{n}(value):\n    return value + {n}\n\n\n" for n in range(10)]
    if edit:
        lines[4] = f"def {name}_4(value, step={edit}):\n    total = value + step\n    return total\n\n\n"
    return "".join(lines)


FILES = {f"shop/{name}.py": module(name) for name in MODULES} | {"README.md": "# Shop\n"}
FINDING = scripts.finding("shop/cart.py", 18, "The step is not checked", severity="medium")
READ_THEN_REVIEW = (scripts.call("read_file", path="shop/cart.py"), scripts.review(FINDING))


@dataclass(frozen=True)
class Burst:
    """Pull requests whose webhooks left together, and how each was served."""

    latencies_s: list[float]
    answers_s: list[float]
    cpu_s: float
    calls: Counter

    @property
    def per_second(self):
        return len(self.latencies_s) / max(self.latencies_s)

    @property
    def cpu_s_each(self):
        return self.cpu_s / len(self.latencies_s)

    @property
    def answer_s(self):
        return statistics.median(self.answers_s)


class Contender:
    """A reviewer behind a webhook address, with a repository of its own on mock GitHub."""

    def __init__(self, github, repo, webhook_url, login, processes):
        self.github, self.repo, self.webhook_url, self.login = github, repo, webhook_url, login
        self.processes = processes

    def reviewed_at(self, pr):
        return next((r.created_at for r in pr.reviews if r.author == self.login and MARKER in r.body), None)

    async def burst(self, size):
        webhooks = self.github.webhooks
        webhooks.url = self.webhook_url
        webhooks.hold()
        pulls = [self._open() for _ in range(size)]
        # CI was green before the pull request opened, so opening is the only news.
        webhooks.held = openings = [each for each in webhooks.held if each.action == "opened"]
        calls, cpu_s, started = self.calls(), busy_s(), time.time()
        webhooks.release()
        waiting = list(pulls)

        def all_reviewed():
            waiting[:] = itertools.dropwhile(self.reviewed_at, waiting)
            return not waiting

        await until(all_reviewed, f"{size} reviews", timeout_s=60 + 6 * size)
        await self._at_rest()
        assert all(200 <= each.status < 300 for each in openings), "a webhook was refused"
        return Burst(
            [self.reviewed_at(pr) - started for pr in pulls],
            [each.seconds for each in openings],
            busy_s() - cpu_s,
            self.calls() - calls,
        )

    def calls(self):
        """Every call so far, by route."""
        return Counter(
            f"{each.method} {each.route}" for each in self.github.calls if each.login == self.login
        )

    async def next_poll(self):
        """A poll reads each pull request that a review has changed."""
        polls = self.calls()[LISTING]
        await until(lambda: self.calls()[LISTING] > polls, "a poll", timeout_s=PATIENCE_S)
        await self._at_rest()

    def _open(self):
        edit = next(_numbers)
        change = {f"shop/{name}.py": module(name, edit) for name in MODULES}
        pr = self.repo.open_pull_request(f"change-{edit}", change, body="Adds a step.")
        pr.finish_ci()
        # Mock GitHub works these out now, so that neither reviewer waits for it.
        pr.files()
        pr.commits()
        self.repo.git.merge_base(pr.base_tip, pr.head)
        self.repo.git.commits_between(pr.head, pr.base_tip)
        return pr

    async def _at_rest(self):
        """What follows a review, such as its check and the echoes, belongs to its cost."""
        seen = []

        async def quiet():
            await self.github.webhooks.delivered()
            seen.append(self.github.totals["calls"])
            return seen[-7:] == [seen[-1]] * 7

        await until(quiet, "the calls to end", timeout_s=PATIENCE_S)

    def memory_mib(self):
        total = 0
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
        return total / 2**20


def busy_s():
    """The whole machine's, stand-ins included: no process is charged for a sandbox that it has killed."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq


def family(pid):
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


async def patchgate_on(stack, processes=None):
    """Adds a repository to a running stack, with the default of waiting for CI."""
    project = await stack.project(FILES, wait_for_ci=True)
    # With no check required, every review would first wait to see whether more CI starts.
    project.repo.require_checks("ci")
    stack.github.webhooks.timeout_s = PATIENCE_S
    stack.model.script(*READ_THEN_REVIEW)
    processes = processes or (lambda: family(stack.deployment.process.pid))
    return Contender(stack.github, project.repo, f"{stack.url}/webhooks/github", stack.login, processes)
