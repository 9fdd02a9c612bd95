"""The ways in which one test is varied, as edits to its source."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from random import Random
from typing import NamedTuple

from patchgate_runner.core import syntax
from patchgate_runner.core.varied.hints import Argument, arguments_of
from patchgate_runner.core.varied.modules import Function
from patchgate_runner.core.varied.recording import PROBE, callee, names_in, site_of
from patchgate_runner.core.varied.values import (
    CONTAINERS,
    Hints,
    Other,
    in_turn,
    is_literal,
    others,
    repacked,
)

_MOST_BORROWED, _MOST_BORROWED_KEYWORDS = 24, 8
# What these are given sets the scene, and is no input of the code under test.
_SCAFFOLDING = re.compile(r"patch|object|\w*Mock|(?:get|set|has|del)attr|\w*skip\w*|fail|sleep|isinstance")
_OF_A_MOCK = re.compile(r".*\.(?:return_value|side_effect)")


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


@dataclass(frozen=True)
class Material:
    hints: Hints
    arguments: Mapping[Argument, Sequence[ast.expr]]


def outside_inputs(source: str) -> list[str]:
    """Parameters, the module's constants and what `setUp` made: only a run can tell their values."""
    function = _function(source)
    used = _inputs(function)
    called = {ast.unparse(node.func) for node in ast.walk(function) if isinstance(node, ast.Call)}
    return sorted(used - _assigned(function) - called - {"self", PROBE, *vars(builtins)})


def surveying(source: str) -> Variation:
    """The test as it is, but for telling the probe the arguments that only a run can work out."""
    function, text = _function(source), _Text(source)
    spans = map(text.span, _computed_arguments(function))
    edits = (((start, start, f"{PROBE}.given('{start}', "), (end, end, ")")) for start, end in spans)
    return Variation(tuple(Edit(*each) for pair in edits for each in pair))


def variations(source: str, inputs: Mapping[str, str], material: Material, most: int) -> list[Variation]:
    """The test as it is, then one change at a time with each place taking its turn, then two at a time."""
    function, chance = _function(source), Random(source)
    text, material = _Text(source), replace(material, hints=_with_samples(function, material))
    places = [
        *_in_the_body(function, text, material),
        *_from_outside(function, text, inputs, material),
        *_by_value(function, text, inputs, material),
    ]
    places = [list(dict.fromkeys(place)) for place in places if place]
    for place in places:
        place[8:] = chance.sample(place[8:], len(place[8:]))
    found = dict.fromkeys([Variation(), *in_turn(places)])
    plain = [some for place in places if (some := [each for each in place if not each.odd])]
    for _ in range(min(most - len(found), 3 * len(found)) if len(plain) > 1 else 0):
        one, other = sorted(
            (chance.choice(place) for place in chance.sample(plain, 2)), key=lambda v: v.edits
        )
        if one.edits[-1].end < other.edits[0].start:
            found[Variation(one.edits + other.edits, one.changes + other.changes)] = None
    return list(found)[:most]


class _Text:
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


def _function(source: str) -> Function:
    function = syntax.parse(source).body[0]
    assert isinstance(function, Function)
    return function


def _assigned(function: Function) -> set[str]:
    return {n.id for n in ast.walk(function) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def _inputs(function: Function) -> set[str]:
    """The names whose values go anywhere but straight into the record."""
    only_seen = {node.args[-1] for node in ast.walk(function) if isinstance(node, ast.Call) and site_of(node)}
    return {
        ast.unparse(node)
        for node in ast.walk(function)
        if isinstance(node, ast.Name | ast.Attribute)
        and isinstance(node.ctx, ast.Load)
        and node not in only_seen
        if isinstance(node, ast.Name) or getattr(node.value, "id", "") == "self"
    }


def _reachable(node: ast.AST, inputs: set[str]) -> Iterator[ast.AST]:
    """Every part of it that can be an input of the code under test."""
    if isinstance(node, ast.JoinedStr | ast.Raise | ast.pattern) or _SCAFFOLDING.fullmatch(callee(node)):
        return
    if isinstance(node, ast.Assign):
        is_expected = not names_in(node.value) and not names_in(node.targets[0]) & inputs
        if is_expected or _OF_A_MOCK.fullmatch(ast.unparse(node.targets[0])):
            return
    yield node
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call) and site_of(node):
        children = list(node.args[1:])
    elif isinstance(node, ast.Subscript | ast.Assign | ast.AnnAssign):
        children = [node.value] if node.value else []
    elif isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant):
        children = []
    for child in children:
        if not isinstance(getattr(child, "ctx", None), ast.Store):
            yield from _reachable(child, inputs)


def _in_the_body(function: Function, text: _Text, material: Material) -> Iterator[list[Variation]]:
    inputs = _inputs(function)
    parameters = {each.arg for each in ast.walk(function) if isinstance(each, ast.arg)}
    known = (names_in(function) - _assigned(function) - parameters) | set(vars(builtins))
    for node in (each for statement in function.body for each in _reachable(statement, inputs)):
        if isinstance(node, ast.Call) and not site_of(node):
            yield from _of_a_call(node, text, material, known)
        elif isinstance(node, ast.Return) and isinstance(node.value, ast.Name | ast.ListComp | ast.Call):
            yield text.replacing(node.value, repacked(ast.unparse(node.value)))
        elif isinstance(node, ast.expr):
            yield text.replacing(node, others(node, material.hints))


def _with_samples(function: Function, material: Material) -> Hints:
    called = {callee(node) for node in ast.walk(function)}
    passed = (each for (name, _), some in material.arguments.items() if name in called for each in some)
    values = (getattr(each, "value", None) for each in passed)
    return replace(material.hints, samples=[each for each in values if isinstance(each, str)])


def _of_a_call(call: ast.Call, text: _Text, material: Material, known: set[str]) -> Iterator[list[Variation]]:
    """With what other tests pass to the same function, another container, or a keyword left out."""
    name, given = callee(call), dict(arguments_of(call))
    end = text.span(call)[1] - 1
    comma = ", " if call.args or call.keywords else ""
    added = []
    for (function, key), values in material.arguments.items():
        usable = [ast.unparse(each) for each in values if names_in(each) <= known] if function == name else []
        if key in given:
            yield text.replacing(given[key], map(Other, usable[:_MOST_BORROWED]))
        elif isinstance(key, str):
            texts = [f"{key}={each}" for each in usable[:_MOST_BORROWED_KEYWORDS]]
            some = [Variation((Edit(end, end, comma + each),), (("", each),)) for each in texts]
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
    function: Function, text: _Text, inputs: Mapping[str, str], material: Material
) -> Iterator[list[Variation]]:
    """A parameter gets its new value in a line at the top of the test."""
    top = text.source.index("\n") + 1
    for name in (name for name in inputs if not name.isdecimal()):
        yield from _within(inputs[name], material.hints, Edit(top, top, f"    {name} = {{}}\n"))


def _computed_arguments(function: Function) -> Iterator[ast.expr]:
    """Such as a file's text or a loop's variable. Those that are written out are varied where they stand."""
    spelled_out = {
        name
        for node in ast.walk(function)
        if isinstance(node, ast.Assign) and not names_in(node.value)
        for name in names_in(node.targets[0])
    }
    own, inputs = _assigned(function) - spelled_out, _inputs(function)
    for call in (each for node in function.body for each in _reachable(node, inputs)):
        if isinstance(call, ast.Call) and not site_of(call) and callee(call) not in vars(builtins):
            for _, value in arguments_of(call):
                is_worked_out = isinstance(value, ast.Call | ast.Subscript | ast.BinOp | ast.JoinedStr)
                if is_worked_out or getattr(value, "id", "") in own:
                    yield value


def _by_value(
    function: Function, text: _Text, inputs: Mapping[str, str], material: Material
) -> Iterator[list[Variation]]:
    for start, end in map(text.span, _computed_arguments(function)):
        yield from _within(inputs.get(str(start), ""), material.hints, Edit(start, end, "{}"))


def _within(shown: str, hints: Hints, template: Edit) -> Iterator[list[Variation]]:
    """Varies each part of a value that a run showed, and puts the whole where the template has `{}`."""
    if not is_literal(shown):
        return
    text = _Text(shown)
    for node in (each for each in _reachable(syntax.expression(shown), set()) if isinstance(each, ast.expr)):
        yield [
            replace(each, edits=(template._replace(text=template.text.format(each.applied(shown))),))
            for each in text.replacing(node, others(node, hints))
        ]
