"""Tells which test of one run is which test of another, when names have changed between them."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable

from patchgate_runner.core.results import CaseId
from patchgate_runner.core.sources import Sources
from patchgate_runner.core.test_text import likeness

_PARAMETERS = re.compile(r"\[.*| \(.*| #\d+$|(?<=^Test)(\w*)/.*", re.DOTALL)
_GENERATED = re.compile(r"[0-9a-f-]{8,}|\d+(?:\.\d+)?(?= |$)(?<!_\d)", re.IGNORECASE)
_MOVED, _RENAMED = 0.5, 0.8
_MOST_COMPARISONS = 40_000


def family(test: CaseId) -> CaseId:
    """The function that makes the test: its identity without parameters."""
    return test._replace(name=_PARAMETERS.sub(lambda match: match[1] or "", test.name, count=1))


def _loosely(test: CaseId) -> CaseId:
    """A title may hold a time or a random value, and so be another in each run."""
    plain = family(test)
    suite, name = (_GENERATED.sub("0", text) if " " in text else text for text in plain[2:])
    return plain._replace(suite=suite, name=name)


def pair(
    old: Collection[CaseId], new: Collection[CaseId], sources: Sources | None = None
) -> dict[CaseId, CaseId]:
    """Each old test that lives on, with its new identity. Moves and renames need the `sources`."""
    pairs = {test: test for test in old if test in new}
    gone, added = [test for test in old if test not in new], [test for test in new if test not in old]

    def match(key: Callable[[CaseId], Hashable], agree: Callable[[CaseId, CaseId], bool] | None) -> None:
        nonlocal gone, added
        waiting = defaultdict[Hashable, deque[CaseId]](deque)
        for test in added:
            waiting[key(test)].append(test)
        for test in gone:
            if (queue := waiting[key(test)]) and (agree is None or agree(test, queue[0])):
                pairs[test] = queue.popleft()
        taken = set(pairs.values())
        gone, added = [t for t in gone if t not in pairs], [t for t in added if t not in taken]

    def resemble(one: CaseId, other: CaseId) -> bool:
        assert sources
        before, after = sources.old.body(one), sources.new.body(other)
        return before is None or after is None or likeness(before, after) >= _MOVED

    if sources:
        match(lambda test: (test.suite, test.name) if test.name else test, resemble)
        match(lambda test: test.name or test, resemble)
    # pytest numbers the parameters that it cannot spell, so dropping one renumbers the rest.
    match(lambda test: test._replace(name=re.sub(r"(?<=[\[-])([a-z_]+)\d+", r"\1", test.name)), None)
    match(_loosely, None)
    if sources and gone and added:
        renamed = _renamed(gone, added, sources)
        match(lambda test: renamed.get(family(test), family(test)), None)
        moved = {file.old_path: file.path for file in sources.change.files if file.old_path}
        match(lambda test: family(test).name or moved.get(test.file, test.file), resemble)
    return pairs


def _renamed(gone: list[CaseId], added: list[CaseId], sources: Sources) -> dict[CaseId, CaseId]:
    """Functions that have another name and nearly the same text. The likest are paired first."""
    old = {family(test): body for test in gone if (body := sources.old.body(test))}
    new = {family(test): body for test in added if (body := sources.new.body(test))}
    if len(old) * len(new) > _MOST_COMPARISONS:
        by_text = {" ".join(body.split()): test for test, body in new.items()}
        return {test: twin for test, body in old.items() if (twin := by_text.get(" ".join(body.split())))}
    scores = [(likeness(old[one], new[other]), one, other) for one in old for other in new]
    renamed: dict[CaseId, CaseId] = {}
    for score, one, other in sorted(scores, reverse=True):
        if score >= _RENAMED and one not in renamed and other in new:
            renamed[one] = other
            del new[other]
    return renamed
