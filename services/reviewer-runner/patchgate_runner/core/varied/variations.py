"""The ways in which one test is varied."""

import ast
import builtins
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from random import Random

from patchgate_runner.core import syntax
from patchgate_runner.core.varied import texts
from patchgate_runner.core.varied.edits import Edit, Text, Variation
from patchgate_runner.core.varied.hints import Argument, arguments_of
from patchgate_runner.core.varied.inputs import (
    assigned,
    computed_arguments,
    function_in,
    reachable,
    used_names,
)
from patchgate_runner.core.varied.modules import Function
from patchgate_runner.core.varied.recording import PROBE, callee, names_in, site_of
from patchgate_runner.core.varied.values import (
    Hints,
    Other,
    in_turn,
    is_literal,
    others,
    repacked,
)

_MOST_BORROWED, _MOST_BORROWED_KEYWORDS, _MOST_CALLED_BEFORE = 24, 8, 4


# The values that a run showed, by an input's name or by where an argument starts.
Inputs = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Material:
    hints: Hints
    arguments: Mapping[Argument, Sequence[ast.expr]]
    # The statement with which some test imports each name.
    imports: Mapping[str, str] = field(default_factory=dict)


def variations(source: str, inputs: Inputs, material: Material, most: int) -> list[Variation]:
    """The test as it is, then one change at a time with each place taking its turn, then several."""
    function, chance = function_in(source), Random(source)
    text, material = Text(source), replace(material, hints=_with_samples(function, material))
    *soon, later = _called_before(function, text, inputs, material.hints)
    places = [
        *soon,
        *_in_the_body(function, text, material),
        *_from_outside(function, text, inputs, material),
        *_by_value(function, text, inputs, material),
        later,
    ]
    places = [list(dict.fromkeys(place)) for place in places if place]
    for place in places:
        place[8:] = chance.sample(place[8:], len(place[8:]))
    # A long test has so many single changes that they would take all its time.
    singles = in_turn(places)[: max(2 * most // 3, 8 * len(places))]
    found = dict.fromkeys([Variation(), *singles])
    plain = [some for place in places if (some := [e for e in place if not (e.odd or e.precedes)])]
    for _ in range(min(most - len(found), 10 * len(found)) if plain else 0):
        one, other = sorted(
            (_further(chance.choice(chance.choice(plain)), material.hints, chance) for _ in range(2)),
            key=lambda each: each.edits,
        )
        if one.edits[-1].end < other.edits[0].start and chance.random() < 0.6:
            found[Variation(one.edits + other.edits, one.changes + other.changes)] = None
        else:
            found[_further(chance.choice([one, other]), material.hints, chance)] = None
    return list(found | dict.fromkeys(in_turn(places)))[:most]


def _further(variation: Variation, hints: Hints, chance: Random) -> Variation:
    """Where it changes a text, it may change that once more."""
    (edit, *_), ((old, new), *_) = variation.edits, variation.changes
    if chance.random() < 0.3 or not re.fullmatch(r"""'[^'\\]*'""", new) or edit.text.count(new) != 1:
        return variation
    newer = repr(texts.another(new[1:-1], hints.words, hints.numbers, chance))
    return Variation((edit._replace(text=edit.text.replace(new, newer)),), ((old, newer),))


def _in_the_body(function: Function, text: Text, material: Material) -> Iterator[list[Variation]]:
    inputs = used_names(function)
    parameters = {each.arg for each in ast.walk(function) if isinstance(each, ast.arg)}
    known = (names_in(function) - assigned(function) - parameters) | set(vars(builtins))
    for node in (each for statement in function.body for each in reachable(statement, inputs)):
        if isinstance(node, ast.Call) and not site_of(node):
            yield from _of_a_call(node, text, material, known)
        elif isinstance(node, ast.Return) and isinstance(node.value, ast.Name | ast.ListComp | ast.Call):
            yield text.replacing(node.value, repacked(ast.unparse(node.value)))
        elif isinstance(node, ast.expr):
            yield text.replacing(node, others(node, material.hints))


def _called_before(function: Function, text: Text, inputs: Inputs, hints: Hints) -> list[list[Variation]]:
    """A call gets another before it, with the same or another argument. That shows state that is kept."""
    used, own = used_names(function), assigned(function)
    calls = {
        ast.unparse(node.func): node
        for statement in function.body
        for node in reachable(statement, used)
        if isinstance(node, ast.Call) and not site_of(node) and callee(node) not in vars(builtins)
        if PROBE not in (code := ast.unparse(node)) and len(code) < 300
    }
    # What the test itself passes is the likeliest to be accepted, so each of those gets a turn of its own.
    likely: list[Variation] = []
    rest: list[list[Variation]] = []
    for call in sorted(calls.values(), key=lambda each: not names_in(each.func) & own)[:_MOST_CALLED_BEFORE]:
        likely.append(text.preceded(call))
        for _, value in arguments_of(call):
            old = ast.unparse(value)
            shown = list(filter(is_literal, inputs.get(str(text.span(value)[0])) or inputs.get(old, ())))
            likely += (text.preceded(call, value, each) for each in shown[1:])
            old = shown[0] if shown else old
            like = (new for new, odd in islice(others(syntax.expression(old), hints), 12) if not odd)
            alike = (new for new in like if not Variation(changes=((old, new),)).retypes)
            rest.append([text.preceded(call, value, each) for each in (*alike, *shown[:1])])
    return [*([each] for each in likely), in_turn(rest)]


def _with_samples(function: Function, material: Material) -> Hints:
    called = {callee(node) for node in ast.walk(function)}
    passed = (each for (name, _), some in material.arguments.items() if name in called for each in some)
    values = (getattr(each, "value", None) for each in passed)
    return replace(material.hints, samples=[each for each in values if isinstance(each, str)])


def _of_a_call(call: ast.Call, text: Text, material: Material, known: set[str]) -> Iterator[list[Variation]]:
    """With what other tests pass to the same function, another container, or a keyword left out."""
    name, given = callee(call), dict(arguments_of(call))
    end = text.span(call)[1] - 1
    comma = ", " if call.args or call.keywords else ""
    added = []
    for (function, key), values in material.arguments.items():
        if function == name and key in given:
            usable = [ast.unparse(each) for each in values if names_in(each) <= known]
            yield text.replacing(given[key], map(Other, usable[:_MOST_BORROWED]))
        elif function == name and isinstance(key, str):
            some = [
                Variation((*imports, Edit(end, end, comma + keyword)), (("", keyword),))
                for each in values
                if (missing := names_in(each) - known) <= material.imports.keys()
                for imports in [[text.at_the_top(material.imports[one]) for one in sorted(missing)]]
                for keyword in [f"{key}={ast.unparse(each)}"]
            ][:_MOST_BORROWED_KEYWORDS]
            # A keyword that the change mentions gets a turn of its own.
            yield some if key in material.hints.names else []
            added.append(some)
    for value in given.values():
        if isinstance(value, ast.Name | ast.Attribute | ast.Call | ast.ListComp) and name not in vars(
            builtins
        ):
            code = text.source[slice(*text.span(value))]
            yield text.replacing(value, repacked(code))
    everything = in_turn(added)
    yield from (everything[at::4] for at in range(4))
    for keyword in call.keywords:
        start, stop = text.span(keyword)
        follows = 2 * text.source.startswith(", ", stop)
        yield [Variation((Edit(start, stop + follows, ""),), ((text.source[start:stop], ""),))]


def _from_outside(
    function: Function, text: Text, inputs: Inputs, material: Material
) -> Iterator[list[Variation]]:
    """A parameter gets its new value in a line at the top of the test."""
    for name in (name for name in inputs if not name.isdecimal()):
        yield from _within(inputs[name][0], material.hints, text.at_the_top(f"{name} = {{}}"))


def _by_value(
    function: Function, text: Text, inputs: Inputs, material: Material
) -> Iterator[list[Variation]]:
    for start, end in map(text.span, computed_arguments(function)):
        yield from _within(inputs.get(str(start), [""])[0], material.hints, Edit(start, end, "{}"))


def _within(shown: str, hints: Hints, template: Edit) -> Iterator[list[Variation]]:
    """Varies each part of a value that a run showed, and puts the whole where the template has `{}`."""
    if not is_literal(shown):
        return
    text = Text(shown)
    for node in (each for each in reachable(syntax.expression(shown), set()) if isinstance(each, ast.expr)):
        yield [
            replace(each, edits=(template._replace(text=template.text.format(each.applied(shown))),))
            for each in text.replacing(node, others(node, hints))
        ]
