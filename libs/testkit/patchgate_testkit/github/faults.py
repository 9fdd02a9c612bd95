"""Calls that fail, or wait, before or after they take effect."""

import asyncio
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from patchgate_testkit.github.limits import Limits
from patchgate_testkit.github.records import Call

# A status; a dropped connection; no answer until the client gives up; a rate limit; or a 200 page.
Kind = int | Literal["drop", "silence", "primary_limit", "secondary_limit", "web_page"]
Where = Callable[[Call], bool]

EVERY_KIND: tuple[Kind, ...] = (500, 502, 503, "drop", "silence", "primary_limit", "secondary_limit")


@dataclass
class Fault:
    kind: Kind
    after: bool = False
    message: str = "Server Error"
    status: int = 403  # of a rate limit: 403 or 429
    seconds: float = 1  # that a rate limit lasts, for every call of that token's owner


@dataclass(eq=False)
class Rule:
    method: str
    ending: str
    where: Where | None
    times: int | None
    calls: list[Call] = field(default_factory=list)  # those that it caught

    def catches(self, call: Call) -> bool:
        spent = self.times is not None and len(self.calls) >= self.times
        if spent or not call.matches(self.method, self.ending) or (self.where and not self.where(call)):
            return False
        self.calls.append(call)
        return True

    def clear(self) -> None:
        self.times = 0


class Hold(Rule):
    def __init__(self, method: str, ending: str, where: Where | None, times: int | None, after: bool) -> None:
        super().__init__(method, ending, where, times)
        self.after = after
        self._reached, self._released = asyncio.Event(), asyncio.Event()

    async def reached(self, timeout_s: float = 90) -> Call:
        """Waits until a call is being held."""
        await asyncio.wait_for(self._reached.wait(), timeout_s)
        return self.calls[0]

    def release(self) -> None:
        self.clear()
        self._released.set()

    async def keep(self) -> None:
        self._reached.set()
        await self._released.wait()


class Faults:
    def __init__(self, limits: Limits) -> None:
        self.review_lag_s: float = 0  # how long a review posted through the API stays out of the list
        self.latency_s: float = 0  # added to every call
        self._limits = limits
        self._failures: list[tuple[Rule, Callable[[], Fault]]] = []
        self._holds: list[Hold] = []
        self._lag: Callable[[], float] = lambda: 0

    def fail(
        self,
        method: str,
        ending: str,
        kind: Kind = 502,
        *,
        after: bool = False,
        times: int | None = 1,
        where: Where | None = None,
        message: str = "Server Error",
        status: int = 403,
        seconds: float = 1,
    ) -> Rule:
        """`fail("POST", "/reviews", 502, after=True)`. With `times=None` it lasts until it is cleared."""
        rule = Rule(method, ending, where, times)
        self._failures.append((rule, lambda: Fault(kind, after, message, status, seconds)))
        return rule

    def hold(
        self,
        method: str,
        ending: str,
        *,
        after: bool = False,
        times: int | None = 1,
        where: Where | None = None,
    ) -> Hold:
        self._holds.append(Hold(method, ending, where, times, after))
        return self._holds[-1]

    def at_random(
        self,
        seed: int,
        rate: float,
        *,
        kinds: Sequence[Kind] = EVERY_KIND,
        method: str = "*",
        ending: str = "",
        seconds: float = 1,
        review_lag_s: float = 0,
    ) -> Rule:
        """Fails that share of the calls, and keeps that share of reviews unlisted for `review_lag_s`."""
        chance = random.Random(seed)

        def choose() -> Fault:
            kind = chance.choice(kinds)
            after = chance.random() < 0.5 and not str(kind).endswith("_limit")
            return Fault(kind, after, status=chance.choice((403, 429)), seconds=seconds)

        rule = Rule(method, ending, lambda _: chance.random() < rate, None)
        self._failures.append((rule, choose))
        self._lag = lambda: review_lag_s if rule.times is None and chance.random() < rate else 0
        return rule

    def clear(self) -> None:
        """Ends every fault, and releases every call."""
        for hold in self._holds:
            hold.release()
        self._failures, self._holds, self._lag, self.review_lag_s = [], [], lambda: 0, 0
        self._limits.unblock()

    def fault_for(self, call: Call) -> Fault | None:
        return next((choose() for rule, choose in self._failures if rule.catches(call)), None)

    def next_review_lag(self) -> float:
        return max(self.review_lag_s, self._lag())

    async def pause(self, call: Call, *, after: bool) -> None:
        if self.latency_s and not after:
            await asyncio.sleep(self.latency_s)
        for hold in list(self._holds):
            if hold.after == after and hold.catches(call):
                await hold.keep()
