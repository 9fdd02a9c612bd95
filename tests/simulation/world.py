"""A whole installation in one thread: the real policy and cycles cores, and models of all around them."""

import heapq
import random
from datetime import timedelta
from itertools import count

from patchgate_contracts.base import Notice, Refused
from tests.cycles.samples import START
from tests.simulation.cores import CyclesService, PolicyService
from tests.simulation.github import GitHub, Publisher
from tests.simulation.oracle import Oracle
from tests.simulation.people import People
from tests.simulation.rest import check_rest
from tests.simulation.workers import Host, Runner

ACTIONS = 40
MAX_EVENTS = 20_000


class World:
    def __init__(self, seed, trace=None):
        self.random, self.trace = random.Random(seed), trace
        self.now, self.ids, self._events = START, count(1), []
        # Some seeds are calm, so that long stories get to their end; some are anything but.
        self.fault_rate = self.random.choice((0, 0.03, 0.1, 0.3))
        self.github = GitHub(self)
        self.oracle = Oracle(self)
        self.publisher, self.runner = Publisher(self), Runner(self)
        self.hosts = [Host(self, "laptop"), Host(self, "server")]
        self.cycles, self.policy = CyclesService(self), PolicyService(self)
        self.people = People(self)

    def run(self):
        for _ in range(ACTIONS):
            self.people.act()
            self._run_until(self.now + timedelta(seconds=self.random.choice((0, 0.05, 0.5, 3, 20, 20, 200))))
            if self.now < self.runner.outage_until and self.random.random() < 0.5:
                self._run_until(self.now + timedelta(hours=1.5))
        self.say("the faults stop")
        self.fault_rate = 0
        self.publisher.reconcile()
        self._run_until(None)
        check_rest(self)
        return self

    def fault(self):
        return self.random.random() < self.fault_rate

    def restarts(self):
        return self.fault() and self.fault()

    def later(self, seconds, action, *arguments):
        self.at(self.now + timedelta(seconds=seconds), action, *arguments)

    def at(self, time, action, *arguments):
        heapq.heappush(self._events, (max(time, self.now), next(self.ids), action, arguments))

    def latency(self):
        return self.random.random() * (self.random.choice((2, 30, 150)) if self.fault() else 0.05)

    def send(self, message):
        """Messages are delayed, reordered and repeated, with no inbox to drop copies. Notices get lost."""
        if isinstance(message, Notice) and self.fault():
            return
        self.later(self.latency(), self._deliver, message)
        if self.fault():
            self.later(self.latency(), self._deliver, message)

    def attempt(self, request, *arguments):
        try:
            return request(*arguments)
        except Refused as refusal:
            self.say("refused:", refusal.reason)
            return None

    def say(self, *words):
        if self.trace:
            self.trace(f"{(self.now - START).total_seconds():10.3f}", *words)

    def _deliver(self, message):
        self.say(f"{message.recipient} gets", type(message).__name__, message)
        getattr(self, message.recipient).receive(message)

    def _run_until(self, end):
        for _ in range(MAX_EVENTS):
            if not self._events or (end and self._events[0][0] > end):
                self.now = end or self.now
                return
            self.now, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
        raise AssertionError("The system never comes to rest.")
