"""Chooses the tests to vary."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from posixpath import basename

from patchgate_runner.core.coverage import Line, Reached
from patchgate_runner.core.failures import digest
from patchgate_runner.core.matching import family
from patchgate_runner.core.results import CaseId
from patchgate_runner.core.varied.modules import Function

_SLOWEST_S, _MOST_CONSIDERED, _RAREST_LINES = 1.0, 2000, 20
# A test that takes the first is worth half as much. All that are chosen take little more than the second.
SLOW_S, _ALL_CHOSEN_S = 0.02, 0.5


def quick(tests: Mapping[CaseId, Reached], slowest_s: float = _SLOWEST_S) -> list[CaseId]:
    """Shuffled, in the same way every time."""
    some = (test for test, each in tests.items() if each.seconds < slowest_s and test.file.endswith(".py"))
    return sorted(some, key=lambda test: digest(str(test)))


def relevance(tests: Mapping[str, ast.Module], words: Collection[str]) -> dict[tuple[str, str], float]:
    """From 0 to 1, by file and function: how many of the change's words it uses that few other tests do."""
    words = {word.lower() for word in words}
    used = {
        (path, function.name): _words(function).intersection(words)
        for path, tree in tests.items()
        for home in (tree, *(node for node in tree.body if isinstance(node, ast.ClassDef)))
        for function in ast.iter_child_nodes(home)
        if isinstance(function, Function)
    }
    users = Counter(word for some in used.values() for word in some)
    scores = {test: sum(1 / (4 + users[word]) for word in sorted(some)) for test, some in used.items()}
    best = max(scores.values(), default=0) or 1
    return {test: score / best for test, score in scores.items()}


def _words(function: Function) -> set[str]:
    fields = (
        getattr(node, name, None) for node in ast.walk(function) for name in ("id", "attr", "arg", "value")
    )
    return {word for each in fields if isinstance(each, str) for word in re.findall(r"\w+", each.lower())}


def ranked(
    tests: Mapping[CaseId, Reached], relevant: Mapping[tuple[str, str], float], most: int
) -> list[CaseId]:
    """Tests that between them run each changed line often, from as many functions and files as can be."""
    functions = {test: family(test) for test in quick(tests) if tests[test].lines or tests[test].entered}
    runners = Counter(line for test in functions for line in tests[test].lines)
    rarest = {
        test: sorted(tests[test].lines, key=lambda line: (runners[line], line))[:_RAREST_LINES]
        for test in functions
    }
    weight = {
        test: (1 + 4 * relevant.get((test.file, each.name), 0)) / (1 + tests[test].seconds / SLOW_S)
        for test, each in functions.items()
    }
    waiting = sorted(
        functions, key=lambda test: min(map(runners.__getitem__, rarest[test]), default=1e9) / weight[test]
    )
    del waiting[_MOST_CONSIDERED:]
    chosen: list[CaseId] = []
    taken = Counter[Line | CaseId | str]()

    def worth(test: CaseId) -> float:
        lines = 0.01 + sum(1 / (1 + taken[line]) ** 2 for line in rarest[test])
        return weight[test] * lines / (1 + 2 * taken[functions[test]]) / (1 + taken[test.file] / 8)

    while waiting and len(chosen) < most:
        waiting.remove(best := max(waiting, key=worth))
        if sum(tests[each].seconds for each in chosen) > _ALL_CHOSEN_S and tests[best].seconds > SLOW_S:
            waiting = [each for each in waiting if tests[each].seconds <= SLOW_S]
            continue
        chosen.append(best)
        taken.update([*tests[best].lines, functions[best], best.file])
    return chosen


def weights(chosen: Sequence[Reached]) -> list[float]:
    """Each changed line gets the same attention, however few of the tests run it. Their mean is about 1."""
    runners = Counter(line for each in chosen for line in each.lines)
    shares = [sum(1 / runners[line] for line in each.lines) / (len(runners) or 1) for each in chosen]
    return [0.3 + 0.7 * share * len(chosen) for share in shares]


def guessed(
    tests: Sequence[CaseId], relevant: Mapping[tuple[str, str], float], paths: Sequence[str]
) -> list[CaseId]:
    """The likeliest to use the constants of these files come first."""
    stems = {re.sub(r"^_+|\.py$", "", basename(path.removesuffix("/__init__.py"))) for path in paths}

    def likelihood(test: CaseId) -> float:
        return relevant.get((test.file, family(test).name), 0) + any(stem in test.file for stem in stems)

    return (
        sorted({family(test): test for test in tests}.values(), key=likelihood, reverse=True) if paths else []
    )
