"""What to vary for one change, and with what."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from patchgate_runner.core import syntax
from patchgate_runner.core.change import FileChange
from patchgate_runner.core.contents import is_for_show
from patchgate_runner.core.coverage import Reached, Watched, watched_lines
from patchgate_runner.core.results import CaseId
from patchgate_runner.core.varied import choice, hints
from patchgate_runner.core.varied.examples import example_seeds
from patchgate_runner.core.varied.made_up import made_up_seeds
from patchgate_runner.core.varied.recording import callee
from patchgate_runner.core.varied.seeds import Seed, seed_from
from patchgate_runner.core.varied.variations import Material

_MOST_SEEDS, _FEWEST_GUESSES, _MOST_EXAMPLES, _MOST_TEST_FILES, _MOST_OWN = 28, 6, 8, 60, 6


@dataclass(frozen=True)
class Plan:
    # The changed lines, and those that use a changed constant.
    watched: Watched
    seeds: Sequence[Seed]
    # They are varied only if they turn out to run a watched line.
    guesses: Sequence[Seed]
    material: Material
    changes_constants: bool

    @property
    def may_keep_state(self) -> bool:
        """Outside any object, so that one trial would leave it for the next."""
        return self.changes_constants or any("cache" in word.lower() for word in self.material.hints.names)


def same_code(old: object, new: object) -> bool:
    """Of two syntax trees. True if only layout, comments and docstrings differ."""
    if type(old) is not type(new):
        return False
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(same_code, old, new))
    if all(isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant) for each in (old, new)):
        return True
    if isinstance(old, ast.AST):
        return all(same_code(getattr(old, name, None), getattr(new, name, None)) for name in old._fields)
    return old == new


def files_to_read(reach: Mapping[CaseId, Reached]) -> list[str]:
    """Those of the tests that run most of the change come first."""
    tests = sorted(reach, key=lambda test: (-len(reach[test].lines), test))
    return list(dict.fromkeys(test.file for test in tests if test.file.endswith(".py")))[:_MOST_TEST_FILES]


def plan(
    files: Sequence[FileChange],
    sources: Mapping[str, ast.Module],
    tests: Mapping[str, ast.Module],
    reach: Mapping[CaseId, Reached],
    own: Sequence[CaseId],
) -> Plan:
    """`own` are the tests that the change adds or edits. Their values show what it is meant to do."""

    def seeds_from(candidates: Iterable[CaseId], most: int) -> list[Seed]:
        return list(islice(filter(None, (seed_from(test, tests[test.file]) for test in candidates)), most))

    run = {line for each in reach.values() for line in each.lines}
    reach = {test: each for test, each in reach.items() if test.file in tests}
    found = hints.hints_in(files, sources)
    affected = {
        f.path: lines
        for f in files
        if f.path in sources and (lines := hints.lines_affected(f, sources[f.path]))
    }
    relevant = choice.relevance(tests, found.names)
    own = choice.quick({test: reach[test] for test in own if test in reach and reach[test].lines})
    chosen = list(dict.fromkeys([*own[:_MOST_OWN], *choice.ranked(reach, relevant, 2 * _MOST_SEEDS)]))
    seeds = seeds_from(chosen, _MOST_SEEDS)
    weights = choice.weights([reach[seed.test] for seed in seeds])
    seeds = [replace(seed, weight=weight) for seed, weight in zip(seeds, weights, strict=True)]
    with_constants = [
        f.path for f in files if f.path in sources and hints.constants_changed(f, sources[f.path])
    ]
    others = choice.guessed(
        [test for test in choice.quick(reach, choice.SLOW_S) if test not in chosen], relevant, with_constants
    )
    guesses = seeds_from(others, _FEWEST_GUESSES + _MOST_SEEDS - len(seeds))
    watched = {file.path: watched_lines(file).union(affected.get(file.path, ())) for file in files}
    beside = [test.file for test in (*chosen, *reach)][:1]
    examples = (
        seed
        for path in sources
        for file in beside
        for seed in example_seeds(path, sources[path], watched[path], file)
    )
    guesses += islice(examples, _MOST_EXAMPLES)
    made_up = (
        seed
        for file in files
        if file.path in sources and file.status != "added" and not is_for_show(file.path)
        for unreached in [{line for line in watched_lines(file) if (file.path, line) not in run}]
        for test_file in beside
        for seed in made_up_seeds(file.path, sources[file.path], unreached, test_file)
    )
    seeds += islice(made_up, _MOST_EXAMPLES)
    callees = {
        callee(node) for seed in (*seeds, *guesses) for node in ast.walk(syntax.parse(seed.source))
    } - {""}
    arguments = hints.beside_defaults(sources.values()) | hints.arguments_in(tests.values(), callees)
    material = Material(found, arguments, hints.imports_in(tests.values()))
    return Plan(watched, seeds, guesses, material, bool(with_constants))
