"""One run of one variation of a test."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel

from patchgate_runner.core.coverage import Line

# Of an exception: a `raise` in the project, a class that the project defines, any other in the project's
# code, the test's own code, or the limit on time.
Origin = Literal["", "refusal", "own error", "accident", "test", "hang"]
# The site of the exception that ends a test.
END = -1
# Past this, a checksum stands for the rest of a value.
LONGEST_TEXT = 1500


class Event(BaseModel, frozen=True):
    site: int
    # A value's `repr`, or an exception's class.
    text: str
    origin: Origin = ""
    message: str = ""
    place: Line | None = None
    # The changed line that ran last before it.
    after: Line | None = None
    # An exception, or a value such as None, False, [] or an error.
    says_no: bool = False


Turn = Literal["to yes", "to no", "other"]


def turn(before: Event, after: Event) -> Turn:
    return "other" if before.says_no == after.says_no else "to no" if after.says_no else "to yes"


class Trial(BaseModel, frozen=True):
    seed: int
    trial: int
    # Of all that it saw.
    digest: int
    ending: Origin
    accident: bool
    seconds: float
    # How many of the events are exceptions, or values that say no.
    noes: int = 0
    # It was given an iterator, and never read it.
    unread: bool = False
    # The rest is only there where it was asked for.
    inputs: Mapping[str, Sequence[str]] = {}
    events: Sequence[Event] = ()
    reached: Line | None = None
    # For each function that the test called, as "path:line", the types that each parameter got.
    calls: Mapping[str, Mapping[str, str]] = {}

    @property
    def is_valid(self) -> bool:
        """True if the code took the input, or refused it on purpose."""
        return not (self.accident or self.unread) and self.ending not in ("test", "hang")


def turns(base: Trial, head: Trial) -> frozenset[Turn]:
    """None unless both runs recorded at the same places."""
    if [each.site for each in base.events] != [each.site for each in head.events]:
        return frozenset()
    pairs = zip(base.events, head.events, strict=True)
    return frozenset(turn(old, new) for old, new in pairs if old.text != new.text)
