"""Other values of the same kind as a given one, as source text."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from patchgate_runner.core import syntax
from patchgate_runner.core.varied import texts

T = TypeVar("T")
CONTAINERS = ("iter", "tuple", "list")
_MOST_ELEMENTS = 4


class Other(NamedTuple):
    text: str
    # Callers may well not be allowed to pass it, so what it shows only informs.
    odd: bool = False


@dataclass(frozen=True)
class Hints:
    """The constants in and around the changed lines."""

    numbers: Sequence[int] = ()
    words: Sequence[str] = ()
    # Every word of the changed lines.
    names: frozenset[str] = frozenset()
    # Texts that other tests pass in the same place.
    samples: Sequence[str] = ()


def is_literal(text: str) -> bool:
    """True if this `repr` is also the value's source."""
    try:
        return "Ellipsis" not in repr(syntax.literal(text))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return False


def others(node: ast.expr, hints: Hints) -> Iterator[Other]:
    """For the value as a whole. Its elements are varied where they stand."""
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        yield from _collections(node)
    elif isinstance(node, ast.Dict):
        yield from _mappings(node)
    elif isinstance(node, ast.UnaryOp) and isinstance(
        number := getattr(node.operand, "value", None), int | float
    ):
        yield from _numbers(-number, hints) if isinstance(node.op, ast.USub) else ()
    elif isinstance(node, ast.Constant):
        yield from _scalars(node.value, hints)


def _scalars(value: object, hints: Hints) -> Iterator[Other]:
    if isinstance(value, bool):
        yield Other(repr(not value))
    elif isinstance(value, int | float):
        yield from _numbers(value, hints)
    elif isinstance(value, str):
        yield from (Other(repr(text)) for text in _texts(value, hints))
        yield from (Other("None"), Other(ascii(value.encode(errors="replace"))), Other(repr([value])))
    elif isinstance(value, bytes):
        yield from (
            Other(repr(text.encode("latin-1", "ignore"))) for text in _texts(value.decode("latin-1"), hints)
        )
    elif value is None:
        yield from (Other(text, odd=True) for text in ("0", "''", "False", "[]"))


def _numbers(value: float, hints: Hints) -> Iterator[Other]:
    if not abs(value) < 1e100:
        return
    near = [each + step for each in hints.numbers for step in (0, -1, 1)]
    whole = [
        0,
        1,
        value + 1,
        value - 1,
        value * 2,
        value // 2,
        value * 10,
        value * 1000 + 1,
        -1,
        -value,
        *near,
    ]
    fractions = (
        [value + 0.5, value / 3, value * 0.999999] if isinstance(value, float) else [value + 0.5, value]
    )
    for each in (*map(type(value), whole), *map(float, fractions)):
        yield Other(repr(each), odd=each < 0 <= value)
    yield from (Other("None"), Other(repr(str(value))))
    if isinstance(value, float):
        yield from (Other(f"float({name!r})", odd=True) for name in ("nan", "inf"))


def _texts(value: str, hints: Hints) -> list[str]:
    return in_turn(texts.like(value, hints.words, hints.numbers, hints.samples))


def in_turn(groups: Iterable[Iterable[T]]) -> list[T]:
    return [each for row in zip_longest(*groups) for each in row if each is not None]


def _collections(node: ast.List | ast.Tuple | ast.Set) -> Iterator[Other]:
    items = node.elts
    shapes = [[], items[:1], items[:-1], items[1:], items * 2, items[::-1], [*items, *items[:1]]]
    for shape in shapes:
        # A tuple is as often a record as a sequence.
        yield Other(ast.unparse(type(node)(shape)), odd=isinstance(node, ast.Tuple))
    yield from repacked(ast.unparse(node))


def repacked(code: str) -> list[Other]:
    """The probe drops those for which the value turns out to be no collection of items."""
    return [Other(f"{container}({code})") for container in CONTAINERS]


def _mappings(node: ast.Dict) -> Iterator[Other]:
    keys, values = node.keys, node.values
    yield Other("{}")
    yield Other(ast.unparse(ast.Dict(keys[::-1], values[::-1])))
    for at in range(min(len(keys), _MOST_ELEMENTS)):
        yield Other(ast.unparse(ast.Dict(keys[:at] + keys[at + 1 :], values[:at] + values[at + 1 :])))
