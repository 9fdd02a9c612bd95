"""Tells the inputs that a test gives the code from the rest of the test."""

import ast
import builtins
import re
from collections.abc import Iterator

from patchgate_runner.core import syntax
from patchgate_runner.core.varied.edits import Edit, Text, Variation
from patchgate_runner.core.varied.hints import arguments_of
from patchgate_runner.core.varied.modules import Function
from patchgate_runner.core.varied.recording import PROBE, callee, names_in, site_of

# What these are given sets the scene, and is no input of the code under test.
_SCAFFOLDING = re.compile(r"patch|object|\w*Mock|(?:get|set|has|del)attr|\w*skip\w*|fail|sleep|isinstance")
_OF_A_MOCK = re.compile(r".*\.(?:return_value|side_effect)")


def function_in(source: str) -> Function:
    function = syntax.parse(source).body[0]
    assert isinstance(function, Function)
    return function


def assigned(function: Function) -> set[str]:
    return {n.id for n in ast.walk(function) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def used_names(function: Function) -> set[str]:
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


def reachable(node: ast.AST, inputs: set[str]) -> Iterator[ast.AST]:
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
            yield from reachable(child, inputs)


def computed_arguments(function: Function) -> Iterator[ast.expr]:
    """Such as a file's text or a loop's variable. Those that are written out are varied where they stand."""
    spelled_out = {
        name
        for node in ast.walk(function)
        if isinstance(node, ast.Assign) and not names_in(node.value)
        for name in names_in(node.targets[0])
    }
    of_helpers = {each.arg for node in function.body for each in ast.walk(node) if isinstance(each, ast.arg)}
    own, inputs = (assigned(function) - spelled_out) | of_helpers, used_names(function)
    for call in (each for node in function.body for each in reachable(node, inputs)):
        if isinstance(call, ast.Call) and not site_of(call) and callee(call) not in vars(builtins):
            for _, value in arguments_of(call):
                is_worked_out = isinstance(value, ast.Call | ast.Subscript | ast.BinOp | ast.JoinedStr)
                if is_worked_out or getattr(value, "id", "") in own:
                    yield value


def outside_inputs(source: str) -> list[str]:
    """Parameters, the module's constants and what `setUp` made: only a run can tell their values."""
    function = function_in(source)
    used = used_names(function)
    called = {ast.unparse(node.func) for node in ast.walk(function) if isinstance(node, ast.Call)}
    return sorted(used - assigned(function) - called - {"self", PROBE, *vars(builtins)})


def surveying(source: str) -> Variation:
    """The test as it is, but for telling the probe the arguments that only a run can work out."""
    function, text = function_in(source), Text(source)
    spans = map(text.span, computed_arguments(function))
    edits = (((start, start, f"{PROBE}.given('{start}', "), (end, end, ")")) for start, end in spans)
    return Variation(tuple(Edit(*each) for pair in edits for each in pair))
