"""What a job is given, and how it ends."""

from collections.abc import Callable
from typing import TypeVar

from patchgate_publisher.github.api import Api
from patchgate_publisher.github.client import GitHub
from patchgate_publisher.jobs import queue
from patchgate_publisher.records import access_to, lock
from patchgate_publisher.settings import Settings
from patchgate_runtime.store import Store
from patchgate_runtime.transaction import Transaction

T = TypeVar("T")
# What a finished job has to record and to say. It commits together with the job's removal.
Outcome = Callable[[Transaction], None]


class NotYet(Exception):
    def __init__(self, wait_s: float) -> None:
        self.wait_s = wait_s


class LeaseLost(Exception):
    """This replica stalled for so long that the job is free to be taken over."""


class Work:
    def __init__(
        self, claim: queue.Claim, store: Store, github: GitHub, author: GitHub, settings: Settings
    ) -> None:
        self._claim, self._store, self.author = claim, store, author
        self.settings, self.read = settings, store.read
        self.repository, self.project = claim.repository, claim.repository.project
        self.tries, self.repeated = claim.tries, claim.tries > 1
        self.api = Api(github, access_to(claim.repository))

    async def save(self, change: Callable[[Transaction], T]) -> T:
        """Commits before the job goes on, provided that the job is still ours."""

        def fenced(tx: Transaction) -> T:
            lock(tx)
            if not queue.renew(tx, self._claim, self.settings.job_lease_s):
                raise LeaseLost
            return change(tx)

        return await self._store.transact(fenced)


def nothing(_: Transaction) -> None:
    """The outcome of a job that found nothing to do."""
