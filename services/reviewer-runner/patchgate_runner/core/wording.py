"""Counts, lists and excerpts, as a report writes them."""

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int = 10, between: str = ", ") -> str:
    every = list(names)
    shown = between.join(every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"


def excerpt(text: str, most: int) -> str:
    """The start and, since a failure's cause tends to come last, twice as much of the end."""
    if len(text) <= most:
        return text
    gap = " […] "
    room = max(most - len(gap), 3)
    return text[: room // 3] + gap + text[-(room - room // 3) :]
