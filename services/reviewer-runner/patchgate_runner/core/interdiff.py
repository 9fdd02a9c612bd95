"""What a later round has not seen: the lines on which its diff differs from the last round's.

Comparing the two diffs, and not the two heads, leaves out whatever a rebase brought in.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from patchgate_runner.core.change import FileChange, numbered


def compare(earlier: Sequence[FileChange], now: Sequence[FileChange]) -> dict[str, frozenset[int]]:
    patches = {file.path: file.patch for file in earlier}
    fresh = {}
    for file in now:
        before = patches.get(file.path, patches.get(file.old_path or file.path))
        lines = _differing(before or "", file.patch)
        # A deletion or a binary file has no head line to name, and is news all the same.
        if lines or before is None:
            fresh[file.path] = frozenset(number for number in lines if number)
    return fresh


def _differing(before: str, after: str) -> set[int]:
    old = ["", *(line for _, line in numbered(before))]
    new = [(0, ""), *numbered(after)]
    changes, neighbours = Counter(old), Counter(pairwise(old))
    in_place = set()
    for index, ((_, previous), (_, line)) in enumerate(pairwise(new)):
        if neighbours[previous, line] > 0:
            neighbours[previous, line] -= 1
            changes[line] -= 1
            in_place.add(index)
    fresh, explained = set(), False
    for index, ((_, previous), (number, line)) in enumerate(pairwise(new)):
        novel = index not in in_place and line[0] != " " and changes[line] <= 0
        if index not in in_place:
            changes[line] -= 1
            # A known line with a new neighbour marks the place where something was moved or taken out.
            if novel or (not explained and (line[0] != " " or previous.startswith(("+", "-")))):
                fresh.add(number)
        explained = novel
    return fresh
