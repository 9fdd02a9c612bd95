"""Says what a difference between the two commits is, and whether it is worth a finding."""

import ast
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal

from patchgate_runner.core import syntax
from patchgate_runner.core.coverage import Line
from patchgate_runner.core.varied.edits import Variation
from patchgate_runner.core.varied.seeds import Seed
from patchgate_runner.core.varied.signatures import allows_new_types, calls_only_private, speaks_of_iterables
from patchgate_runner.core.varied.trials import END, Event, Trial
from patchgate_runner.core.varied.values import is_literal

# An accident is an exception that no `raise` of the project's meant, a hang, or another result for the same
# items in another container. A refusal is a `raise` that the change adds.
Kind = Literal["accident", "result", "refusal"]

_NOTHING = Event(site=END, text="no exception")
# No permission, a read-only folder, no network, no names.
_FORBIDDEN = re.compile(r"\[Errno (1|13|30|101|-3)\]")
_REFUSES_AN_ITERATOR = re.compile(r"'\w+_iterator'")
# A tagged merge base has a plain version, so only the head shows this.
_VERSION_FROM_GIT = re.compile(r"\d\.(?:dev|post)\d+\+|\d[+.-]g[0-9a-f]{7}")
# For a made-up call. Other exceptions may well come of a senseless input, or of what the sandbox lacks.
_SLIPS = ("AttributeError", "TypeError", "NameError", "UnboundLocalError")
_SLIPS_AT_AN_EDGE = ("IndexError", "ZeroDivisionError", "StopIteration")
# What any edit may change, though nobody relies on it.
_INCIDENTAL = {
    "where in the code something happened": re.compile(r'\.py(?:", line |:)\d'),
    "an object's private attributes": re.compile(r"[{ ]'_[a-z]\w*': .*, '_[a-z]\w*': "),
}


@dataclass(frozen=True)
class Observed:
    """A variation that gave one result each time at the merge base, and another each time at the head."""

    seed: Seed
    variation: Variation
    base: Trial
    head: Trial
    # The same test, unvaried.
    plain_base: Trial
    plain_head: Trial
    # Another test newly expects the exception that it meets, from the same line.
    is_expected: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Difference:
    observed: Observed
    kind: Kind
    # The position of the first event that differs.
    index: int
    before: Event
    after: Event
    place: Line | None
    # Why it may be of no account. Then it only informs.
    doubt: str | None


def difference(
    observed: Observed, added: Mapping[str, frozenset[int]], trees: Mapping[str, ast.Module]
) -> Difference | None:
    """None if it is cosmetic, or a variation says no more than the test as it is."""
    pairs = enumerate(zip_longest(observed.base.events, observed.head.events, fillvalue=_NOTHING))
    first = next(((at, old, new) for at, (old, new) in pairs if not _alike(old, new)), None)
    if first is None:
        return None
    index, before, after = first
    is_added = bool(after.place and after.place[1] in added.get(after.place[0], ()))
    is_steady = observed.plain_base.digest == observed.plain_head.digest
    kind: Kind
    if after.origin in ("accident", "hang") and before.origin in ("", "own error"):
        kind = "accident"
    elif not is_steady and observed.variation.changes:
        return None
    elif after.origin in ("refusal", "own error") and is_added:
        kind = "refusal"
    elif _is_only_repacked(observed):
        kind = "accident"
    else:
        kind = "result"
    called = (
        (path, int(line))
        for path, _, line in (each.rpartition(":") for each in observed.head.calls)
        if line.isdecimal()
    )
    # A default value is made before any test runs.
    signature = next((each for each in called if each[1] in added.get(each[0], ())), None)
    place = after.place if is_added else after.after or observed.head.reached or signature
    return Difference(observed, kind, index, before, after, place, _doubt(observed, before, after, trees))


def _alike(old: Event, new: Event) -> bool:
    if (old.site, old.text) == (new.site, new.text):
        return True
    comparable = old.site == new.site and is_literal(old.text) and is_literal(new.text)
    return comparable and _equal(syntax.literal(old.text), syntax.literal(new.text))


def _equal(old: object, new: object) -> bool:
    """As a caller's `==` would have it, but for the last digits of a float."""
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, abs_tol=1e-12)
    if isinstance(old, list | tuple) and isinstance(new, list | tuple) and type(old) is type(new):
        return len(old) == len(new) and all(map(_equal, old, new))
    return old == new


def _doubt(observed: Observed, before: Event, after: Event, trees: Mapping[str, ast.Module]) -> str | None:
    variation = observed.variation
    if doubt := _doubt_of_the_input(observed, after):
        return doubt
    if _FORBIDDEN.match(after.message):
        return "the sandbox does not allow what the input asks for"
    for what, sign in _INCIDENTAL.items():
        if sign.search(before.text) and sign.search(after.text):
            return f"it quotes {what}"
    if _VERSION_FROM_GIT.search(after.text):
        return "it quotes a version that is made from the commit"
    if before.origin and after.origin and after.origin != "accident":
        return "the input is refused at both commits"
    if calls_only_private(observed.head, trees):
        return "the test calls only private functions"
    if not variation.retypes:
        return None
    allowed = allows_new_types(observed.head, observed.plain_head, trees)
    if (
        allowed is None
        and _REFUSES_AN_ITERATOR.search(after.message)
        and not speaks_of_iterables(after, trees)
    ):
        return "nothing says that it takes an iterator"
    # Where no signature says, another container is allowed if the old code made nothing of the difference.
    if allowed or (allowed is None and _is_only_repacked(observed)):
        return None
    return "the input's type may not be allowed"


def _doubt_of_the_input(observed: Observed, after: Event) -> str | None:
    if observed.variation.odd:
        return "the input may not be allowed"
    if observed.seed.is_made_up and not _is_a_slip(observed, after):
        return "no test shows what inputs it is meant for"
    if observed.variation.precedes and not after.origin and not _changes_nothing_at_the_base(observed):
        return "an earlier call mattered at the merge base too"
    return "a test of the change expects that" if observed.is_expected else None


def _is_a_slip(observed: Observed, after: Event) -> bool:
    slips = _SLIPS if observed.plain_head.ending else _SLIPS + _SLIPS_AT_AN_EDGE
    return after.origin == "accident" and after.text in slips and "Mock" not in after.message


def _is_only_repacked(observed: Observed) -> bool:
    return observed.variation.repacks and _changes_nothing_at_the_base(observed)


def _changes_nothing_at_the_base(observed: Observed) -> bool:
    varied, plain = observed.base.events, observed.plain_base.events
    return len(varied) == len(plain) and all(map(_alike, varied, plain))
