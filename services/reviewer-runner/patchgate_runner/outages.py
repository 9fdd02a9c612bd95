"""The one way that a review ends without a verdict and without a failure: it has to wait."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from patchgate_contracts.runs import OutageAt
from patchgate_runtime.errors import Outage


class Unavailable(Outage):
    def __init__(self, at: OutageAt, cause: str, retry_in_s: float = 0) -> None:
        super().__init__(cause)
        self.at, self.retry_in_s = at, retry_in_s


def full_disk() -> Unavailable:
    return Unavailable("disk", "There is no room left for the reviewer's cache. Free some space.")


@contextmanager
def full_disk_as_outage() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise full_disk() from None
