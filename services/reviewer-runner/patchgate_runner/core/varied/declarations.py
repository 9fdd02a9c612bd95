"""Which differences a change's own tests show to be meant."""

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from patchgate_runner.core.coverage import Line, Reached
from patchgate_runner.core.varied.differences import Difference
from patchgate_runner.core.varied.modules import Function
from patchgate_runner.core.varied.trials import Turn, turn

_RAISED = re.compile(r"(?!AssertionError|Failed)[\w.]+(?::|$)")
_EXPECTS_AN_EXCEPTION = re.compile(r"DID NOT RAISE|not raised")


@dataclass(frozen=True)
class Declaration:
    """A test that fails on the old code and passes on the new. An empty one stands for any."""

    # What it says there.
    failure: str = ""
    # None where that is not known.
    reached: Reached | None = None
    # How its own values change, where they were recorded.
    turns: frozenset[Turn] = frozenset()


def is_declared(
    found: Difference, declarations: Iterable[Declaration], trees: Mapping[str, ast.Module]
) -> bool:
    """True if one of them is of the same kind, and runs the changed function in which it arises."""
    function = _function_around(found.place, trees)
    return any(
        _is_of_its_kind(found, each.failure)
        and not _goes_the_other_way(found, each.turns)
        and (not (function and each.reached) or not function.isdisjoint(each.reached.lines))
        for each in declarations
    )


def _is_of_its_kind(found: Difference, failure: str) -> bool:
    if found.before.origin:
        return True
    # A test of a new name, or of an input that used to raise, says nothing of the results that there were.
    if _RAISED.match(failure):
        return False
    return bool(found.after.origin) or not _EXPECTS_AN_EXCEPTION.search(failure)


def _goes_the_other_way(found: Difference, turns: frozenset[Turn]) -> bool:
    """A test of inputs that are now accepted does not say that others are turned down, nor the reverse."""
    own = turn(found.before, found.after)
    return not found.before.origin and len(turns) == 1 and {own, *turns} == {"to yes", "to no"}


def _function_around(place: Line | None, trees: Mapping[str, ast.Module]) -> set[Line]:
    path, line = place or ("", 0)
    functions = (node for node in ast.walk(trees.get(path, ast.Pass())) if isinstance(node, Function))
    spans = (range(each.lineno, (each.end_lineno or 0) + 1) for each in functions)
    return {(path, each) for each in next((span for span in spans if line in span), ())}
