"""Tells a person of a job that keeps crashing, which no waiting will cure."""

import uuid
from collections import Counter

from patchgate_contracts.facts import Hint
from patchgate_publisher.jobs.kinds import Task
from patchgate_publisher.jobs.queue import Claim
from patchgate_runtime.bus import encode
from patchgate_runtime.delivery import dead_letter
from patchgate_runtime.errors import Outage
from patchgate_runtime.service import Service


class Crashes:
    def __init__(self, service: Service) -> None:
        self._service = service
        # A job's own count of tries includes those of an outage.
        self._counts = Counter[int]()

    def forget(self, claim: Claim) -> None:
        self._counts.pop(claim.id, None)

    async def gives_up(self, claim: Claim, task: Task | None, error: Exception) -> bool:
        """True once the job's order is a dead letter, whose replay makes the job anew.

        A job with no order keeps a check or a verdict true, so it is reported once and goes on trying.
        """
        self._counts[claim.id] += 1
        if self._counts[claim.id] != self._service.retries.tries:
            return False
        order = getattr(task, "order", None)
        message = order or Hint(repository=claim.repository.name, number=getattr(task, "number", None))
        why = f"The {claim.kind} job keeps failing. {type(error).__name__}: {error}"
        try:
            await dead_letter(
                self._service.bus, "publisher", message.subject, encode(message), why, uuid.uuid4().hex
            )
        except Outage:
            self._counts[claim.id] -= 1
            return False
        return order is not None
