"""A variation of a test, as edits to its source."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from patchgate_runner.core import syntax
from patchgate_runner.core.varied.values import (
    CONTAINERS,
    Other,
    is_literal,
    repacked,
)


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Variation:
    edits: tuple[Edit, ...] = ()
    # For a reader: what became what.
    changes: tuple[tuple[str, str], ...] = ()
    odd: bool = False
    # Its change is a call that is made before one of the test's own.
    precedes: bool = False

    @property
    def repacks(self) -> bool:
        """True if it only hands over the same items in another container."""
        return bool(self.changes) and all(Other(new) in repacked(old) for old, new in self.changes)

    @property
    def retypes(self) -> bool:
        return any(
            new.partition("(")[0] in CONTAINERS
            or len({type(syntax.literal(text)) for text in (old, new) if is_literal(text)}) > 1
            for old, new in self.changes
        )

    def applied(self, source: str) -> str:
        for start, end, text in sorted(self.edits, reverse=True):
            source = source[:start] + text + source[end:]
        return source


class Text:
    def __init__(self, source: str) -> None:
        self.source, self._lines = source, source.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]

    def span(self, node: ast.expr | ast.stmt | ast.keyword) -> tuple[int, int]:
        return self._at(node.lineno, node.col_offset), self._at(
            node.end_lineno or 0, node.end_col_offset or 0
        )

    def _at(self, line: int, byte: int) -> int:
        return self._starts[line - 1] + len(self._lines[line - 1].encode()[:byte].decode())

    def replacing(self, node: ast.expr, options: Iterable[Other]) -> list[Variation]:
        start, end = self.span(node)
        old = self.source[start:end]
        return [Variation((Edit(start, end, new),), ((old, new),), odd) for new, odd in options if new != old]

    def at_the_top(self, statement: str) -> Edit:
        return Edit(self._starts[1], self._starts[1], f"    {statement}\n")

    def preceded(self, call: ast.Call, argument: ast.expr | None = None, value: str = "") -> Variation:
        """By the same call, in which one argument may have another value."""
        start, end = self.span(call)
        first, last = self.span(argument) if argument else (end, end)
        earlier = self.source[start:first] + value + self.source[last:end]
        edits = (Edit(start, start, f"({earlier}, "), Edit(end, end, ")[1]"))
        return Variation(edits, (("", earlier),), precedes=True)
