"""A service: what it handles, and its life from connecting to stopping."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any, TypeVar

import nats.errors
from faststream import AckPolicy
from faststream.nats import JStream, NatsRouter, PullSub

from patchgate_contracts.base import PREFIX, A, Message, Notice, Request, ServiceName
from patchgate_contracts.operations import HEALTH_REQUESTS, Diagnosis, Health, HealthRequest
from patchgate_runtime import telemetry
from patchgate_runtime.answering import Answering
from patchgate_runtime.bus import Bus
from patchgate_runtime.delivery import Delivery, Failures, Retries
from patchgate_runtime.errors import Outage, SetupError
from patchgate_runtime.logs import logged_as
from patchgate_runtime.routing import Route, add_routes
from patchgate_runtime.settings import ServiceSettings
from patchgate_runtime.stream_watch import StreamWatch
from patchgate_runtime.topology import BUS_ADMIN, STREAM, inbox_prefix, stored_subjects

log = logging.getLogger(__name__)

M = TypeVar("M", bound=Message)
N = TypeVar("N", bound=Notice)
R = TypeVar("R", bound=Request[Any])
Job = Callable[[], Awaitable[object]]

START_TIMEOUT_S = 60


class Service:
    """A service without a database. `StatefulService` adds one."""

    def __init__(self, name: ServiceName, settings: ServiceSettings, *, workers: int = 4) -> None:
        self.name, self.settings, self._workers = name, settings, workers
        self.bus = Bus(settings.nats_url, name)
        self.retries = Retries()
        # Set as an orderly stop begins, so that long handlers can hand their work back.
        self.stopping = asyncio.Event()
        self._handlers: dict[str, Route] = {}
        self._answerers: dict[str, Route] = {}
        self._jobs: list[tuple[Job, float]] = []
        self._resources: list[AbstractAsyncContextManager[object]] = []
        self._examiners: list[Callable[[bool], Awaitable[list[Diagnosis]]]] = []
        if name in HEALTH_REQUESTS:
            self.answer(HEALTH_REQUESTS[name], self._health)

    def work_on(self, kind: type[M], handler: Callable[[M], Awaitable[None]]) -> None:
        """Handles a stored message for as long as it takes. It may see the same message twice."""
        self._handlers[kind.subject] = (kind, handler)

    def answer(self, kind: type[R], answerer: Callable[[R], Awaitable[A]]) -> None:
        self._answerers[kind.subject] = (kind, answerer)

    def listen(self, kind: type[N], listener: Callable[[N], None]) -> None:
        async def hear(notice: N) -> None:
            listener(notice)

        add_routes(self.bus.broker.subscriber(kind.subject, no_reply=True), [(kind, hear)])

    def repeat(self, job: Job, *, every_s: float) -> None:
        """Runs the job from the start, and again that long after it returns or fails."""
        self._jobs.append((job, every_s))

    def hold(self, resource: AbstractAsyncContextManager[object]) -> None:
        """Entered once the bus and the database are ready, before any message; left after the last."""
        self._resources.append(resource)

    def examine(self, examiner: Callable[[bool], Awaitable[list[Diagnosis]]]) -> None:
        """Adds to readiness and to `patchgate doctor`. Its argument allows checks that call GitHub."""
        self._examiners.append(examiner)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            stack.enter_context(telemetry.tracing(self.name))
            stack.enter_context(logged_as(service=self.name))
            await self._prepare(stack)
            await self.bus.connect()
            stack.push_async_callback(self.bus.close)
            if self.name == BUS_ADMIN:
                await self._watch_stream()
            await retry(self._join_stream, f"Start the {BUS_ADMIN} service, which creates the stream.")
            for resource in self._resources:
                await stack.enter_async_context(resource)
            tasks = [asyncio.create_task(_repeating(job, every_s)) for job, every_s in self._jobs]
            stack.push_async_callback(_cancel, tasks)
            self._subscribe()
            await self.bus.broker.start()
            stack.push_async_callback(self._stop_taking_work)
            await self.bus.flush()
            yield

    async def _prepare(self, stack: AsyncExitStack) -> None:
        """What must be ready before the bus."""

    async def _join_stream(self) -> None:
        try:
            await self.bus.epoch()
            if self._handlers:
                await self.bus.jetstream.consumer_info(STREAM, self.name)
        except (TimeoutError, nats.errors.Error) as error:
            raise Outage(f"JetStream is not ready ({error}).") from error

    async def _watch_stream(self) -> None:
        watch = StreamWatch(self.bus, self.settings)
        await retry(watch.check, "See nats-server's log, and whether its disk is full.")
        self.repeat(watch.check, every_s=1)
        self.examine(watch.examine)

    def _subscribe(self) -> None:
        stored = NatsRouter(middlewares=[partial(Delivery, Failures(self.name, self.bus, self.retries))])
        # A subscriber for each worker: with `max_workers`, messages expire while they wait for a free one.
        for _ in range(self._workers if self._handlers else 0):
            subscriber = stored.subscriber(
                stored_subjects(self.name),
                stream=JStream(STREAM, declare=False),
                durable=self.name,
                pull_sub=PullSub(batch_size=1, timeout=5),
                inbox_prefix=f"{inbox_prefix(self.name)}.".encode(),
                ack_policy=AckPolicy.NACK_ON_ERROR,
                no_reply=True,
            )
            add_routes(subscriber, self._handlers.values())
        asked = NatsRouter(middlewares=[partial(Answering, self.name)])
        if self._answerers:
            subjects = f"{PREFIX}.ask.{self.name}.>"
            add_routes(asked.subscriber(subjects, queue=self.name, max_workers=64), self._answerers.values())
        self.bus.broker.include_routers(stored, asked)

    async def _stop_taking_work(self) -> None:
        self.stopping.set()
        stops = (subscriber.stop() for subscriber in self.bus.broker.subscribers)
        await asyncio.gather(*stops, return_exceptions=True)

    async def _health(self, request: HealthRequest) -> Health:
        return Health(
            diagnoses=[each for examine in self._examiners for each in await examine(request.thorough)]
        )


async def retry(step: Job, remedy: str) -> None:
    """Waits out an outage at start-up, since services and their servers start in any order."""
    deadline = asyncio.get_running_loop().time() + START_TIMEOUT_S
    while True:
        try:
            await step()
            return
        except Outage as error:
            if asyncio.get_running_loop().time() > deadline:
                raise SetupError(f"{error} {remedy}") from None
            await asyncio.sleep(0.1)


async def _repeating(job: Job, every_s: float) -> None:
    said = ""
    while True:
        try:
            await job()
            said = ""
        except Outage as error:
            if str(error) != said:
                log.warning("%s", said := str(error))
        except Exception:
            log.exception("A background job failed")
        await asyncio.sleep(every_s)


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    # Before Python 3.12, `wait_for` drops a cancellation that comes together with its result.
    while running := [task for task in tasks if not task.done()]:
        for task in running:
            task.cancel()
        await asyncio.wait(running, timeout=1)
