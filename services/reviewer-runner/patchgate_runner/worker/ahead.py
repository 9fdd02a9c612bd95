"""Idle slots review heads whose CI is pending, with no model and no report. The caches keep the work."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from patchgate_contracts.base import Refused
from patchgate_contracts.questions import Reply
from patchgate_contracts.report import Report
from patchgate_contracts.runs import CancelRun, ClaimWorkAhead, Run, WorkAhead, WorkAheadOffered
from patchgate_runner.context import Meter
from patchgate_runner.core.errors import ReviewFailed
from patchgate_runner.outages import Unavailable
from patchgate_runner.sandbox.protocol import Log
from patchgate_runtime import telemetry
from patchgate_runtime.bus import Bus
from patchgate_runtime.logs import logged_as

log = logging.getLogger(__name__)

Reviewer = Callable[[Run, Log, Meter], Coroutine[Any, Any, Report | Reply]]

MAX_OFFERS = 1000
ASK_AGAIN_S = 1


@dataclass(frozen=True)
class _Work:
    run: Run
    review: asyncio.Task[None]
    watcher: asyncio.Task[None]


class IdleSlots:
    def __init__(self, bus: Bus, reviewer: Reviewer, *, runner: str, slots: int) -> None:
        self._bus, self._reviewer, self._runner, self._without_a_run = bus, reviewer, runner, slots
        # Oldest first. An offer stays until its work is done, so work that gave way is taken up again.
        self._offers: dict[str, WorkAheadOffered] = {}
        self._working: dict[str, _Work] = {}
        self._reviews: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()

    def offer(self, offer: WorkAheadOffered) -> None:
        if len(self._offers) < MAX_OFFERS:
            self._offers[offer.run_id] = offer
            self._changed.set()

    def cancel(self, notice: CancelRun) -> None:
        self._offers.pop(notice.run_id, None)
        self._stop(notice.run_id)

    @contextmanager
    def taken_by(self, run: Run) -> Iterator[bool]:
        """Gives a run its slot at once, and says whether work on its own head is under way."""
        own = None
        for work in list(self._working.values()):
            same = (work.run.project, work.run.number, work.run.head) == (run.project, run.number, run.head)
            if same and not run.assignment.inquiry:
                del self._offers[work.run.id]
                own = self._release(work.run.id)
        self._without_a_run -= 1
        while len(self._working) > max(0, self._without_a_run):
            # The newest has the least to lose.
            self._stop(next(reversed(self._working)))
        try:
            yield own is not None
        finally:
            if own and not own.cancelling():
                own.cancel()
            self._without_a_run += 1
            self._changed.set()

    async def serve(self) -> None:
        try:
            while True:
                self._changed.clear()
                if offer := self._next():
                    await self._take(offer)
                else:
                    await self._changed.wait()
        finally:
            for work_id in list(self._working):
                self._stop(work_id)
            if self._reviews:
                await asyncio.wait(self._reviews)

    def _next(self) -> WorkAheadOffered | None:
        waiting = (offer for work_id, offer in self._offers.items() if work_id not in self._working)
        return next(waiting, None) if len(self._working) < self._without_a_run else None

    async def _take(self, offer: WorkAheadOffered) -> None:
        answer = await self._claim(offer, started=False)
        if answer.later:
            await asyncio.sleep(ASK_AGAIN_S)
        elif answer.run is None:
            self._offers.pop(offer.run_id, None)
        elif self._next() == offer:  # Neither a run nor a cancellation came meanwhile.
            review = asyncio.create_task(self._review(answer.run))
            watcher = asyncio.create_task(self._watch(offer, answer.run.lease_s / 4))
            self._working[offer.run_id] = _Work(answer.run, review, watcher)
            self._reviews.add(review)
            review.add_done_callback(self._reviews.discard)

    async def _claim(self, offer: WorkAheadOffered, *, started: bool) -> WorkAhead:
        claim = ClaimWorkAhead(
            issue_id=offer.issue_id, run_id=offer.run_id, runner=self._runner, started=started
        )
        try:
            return await self._bus.ask(claim)
        except Refused as refusal:
            return WorkAhead(later=refusal.kind == "unavailable")

    async def _review(self, run: Run) -> None:
        with (
            telemetry.cycle_span(run.cycle_id, "work ahead", issue=run.issue_id),
            logged_as(issue=run.issue_id, cycle=run.cycle_id),
        ):
            log.info("Working ahead on %s", run.head.sha[:7])
            try:
                # The run will meet the same trouble, and tell of it.
                with suppress(ReviewFailed, Unavailable):
                    await self._reviewer(run, lambda _: None, Meter())
                    log.info("Worked ahead on %s", run.head.sha[:7])
            except Exception:
                log.exception("Working ahead crashed")
        if (work := self._working.get(run.id)) and work.review is asyncio.current_task():
            del self._offers[run.id]
            self._release(run.id)

    async def _watch(self, offer: WorkAheadOffered, every_s: float) -> None:
        """Learns of a pause, or of a cancellation that was lost."""
        await asyncio.sleep(every_s)
        while (await self._claim(offer, started=True)).run:
            await asyncio.sleep(every_s)
        self._stop(offer.run_id)

    def _stop(self, work_id: str) -> None:
        if review := self._release(work_id):
            review.cancel()

    def _release(self, work_id: str) -> asyncio.Task[None] | None:
        """Frees the slot, and returns the review that had it."""
        work = self._working.pop(work_id, None)
        if work is None:
            return None
        work.watcher.cancel()
        self._changed.set()
        return work.review
