"""A free slot claims a run, keeps its lease while the reviewer works, and reports how it ended."""

import asyncio
import logging
import time
import uuid
from collections import deque
from contextlib import suppress

from patchgate_contracts.base import Message, Refused
from patchgate_contracts.questions import Reply
from patchgate_contracts.report import Report
from patchgate_contracts.runs import (
    CancelRun,
    ClaimRun,
    RenewLease,
    Run,
    RunAnswered,
    RunFailed,
    RunFinished,
    RunHandedBack,
    RunQueued,
)
from patchgate_runner.context import Meter
from patchgate_runner.core.errors import ReviewFailed
from patchgate_runner.outages import Unavailable
from patchgate_runner.sandbox.protocol import Log
from patchgate_runner.worker.ahead import IdleSlots, Reviewer
from patchgate_runner.worker.run_log import streamed_log
from patchgate_runtime import telemetry
from patchgate_runtime.errors import Outage
from patchgate_runtime.logs import logged_as
from patchgate_runtime.redaction import redact
from patchgate_runtime.service import Service

log = logging.getLogger(__name__)

CLAIM_TIMEOUT_S = 5
# A result is worth holding on to while the bus is down, since the run would have to be repeated.
RESULT_PATIENCE_S = 600


class Slots:
    def __init__(self, service: Service, reviewer: Reviewer, count: int) -> None:
        self._bus, self._stopping, self._reviewer = service.bus, service.stopping, reviewer
        self._runner = uuid.uuid4().hex
        self.idle = IdleSlots(service.bus, reviewer, runner=self._runner, slots=count)
        self._live: dict[str, asyncio.Task[Report | Reply]] = {}
        # A cancellation can overtake the answer to the claim.
        self._cancelled: deque[str] = deque(maxlen=1000)

    def cancel(self, notice: CancelRun) -> None:
        self._cancelled.append(notice.run_id)
        self.idle.cancel(notice)
        if (review := self._live.get(notice.run_id)) and not review.cancelling():
            review.cancel()

    async def take_next(self, _: RunQueued) -> None:
        run = await self._claim()
        if run is None or run.id in self._cancelled:
            return
        ids = {"issue": run.issue_id, "cycle": run.cycle_id, "run": run.id}
        with (
            telemetry.cycle_span(run.cycle_id, "run", run.round_id, issue=run.issue_id, run=run.id),
            logged_as(**ids),
        ):
            async with streamed_log(self._bus, run) as write:
                outcome = await self._execute(run, write)
            if outcome:
                await self._deliver(outcome)

    async def _claim(self) -> Run | None:
        claim = ClaimRun(claim_id=uuid.uuid4().hex, runner=self._runner)
        while not self._stopping.is_set():
            try:
                return (await self._bus.ask(claim, timeout_s=CLAIM_TIMEOUT_S)).run
            except Refused:
                # The same claim again: its answer may be all that was lost.
                await asyncio.sleep(0.5)
        raise Outage("This runner is stopping.")

    async def _execute(self, run: Run, write: Log) -> Message | None:
        meter, about = Meter(), {"issue_id": run.issue_id, "run_id": run.id}
        review = self._live[run.id] = asyncio.create_task(self._review(run, write, meter))
        watchers = [asyncio.create_task(self._renew(run)), asyncio.create_task(self._yield_to_stop(run))]
        try:
            result = await review
            if isinstance(result, Reply):
                return RunAnswered(**about, reply=result, usage=meter.usage)
            return RunFinished(**about, report=result)
        except asyncio.CancelledError:
            if self._stopping.is_set():
                write("The runner is stopping, so the run goes back to the queue.")
                return RunHandedBack(**about, usage=meter.usage)
            write("Cancelled.")
            # What the model has cost still counts towards the issue's budget.
            return (
                RunFailed(**about, reason="Cancelled.", usage=meter.usage) if meter.usage.requests else None
            )
        except Unavailable as outage:
            write(f"Waiting: {outage}")
            log.warning("The run waits: %s", outage)
            cause = redact(str(outage))[:4000]
            return RunHandedBack(
                **about, outage=outage.at, cause=cause, retry_in_s=outage.retry_in_s, usage=meter.usage
            )
        except Exception as error:
            reason = str(error)
            if not isinstance(error, ReviewFailed):
                log.exception("The reviewer crashed")
                reason = f"The reviewer crashed ({type(error).__name__}). The runner's log has the details."
            write(f"Failed: {reason}")
            return RunFailed(**about, reason=redact(reason)[:4000], usage=meter.usage)
        finally:
            del self._live[run.id]
            for watcher in watchers:
                watcher.cancel()

    async def _review(self, run: Run, write: Log, meter: Meter) -> Report | Reply:
        with self.idle.taken_by(run) as begun:
            # The review waits for that work's results, and its model starts meanwhile.
            if begun:
                write("Work on this commit began while CI was running, and goes on.")
            return await self._reviewer(run, write, meter)

    async def _renew(self, run: Run) -> None:
        renewal = RenewLease(issue_id=run.issue_id, run_id=run.id)
        while True:
            await asyncio.sleep(run.lease_s / 4)
            with suppress(Refused):
                if not (await self._bus.ask(renewal, timeout_s=run.lease_s / 4)).held:
                    return self.cancel(CancelRun(run_id=run.id))

    async def _yield_to_stop(self, run: Run) -> None:
        await self._stopping.wait()
        self.cancel(CancelRun(run_id=run.id))

    async def _deliver(self, outcome: Message) -> None:
        message_id, deadline = uuid.uuid4().hex, time.monotonic() + RESULT_PATIENCE_S
        while True:
            try:
                return await self._bus.publish(outcome, message_id=message_id)
            except Outage:
                if self._stopping.is_set() or time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.5)
