"""Makes up calls of changed code that no test runs, with arguments of the types that it states."""

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from patchgate_runner.core import syntax
from patchgate_runner.core.results import CaseId
from patchgate_runner.core.varied.modules import Function, import_name
from patchgate_runner.core.varied.seeds import Seed, seed_from
from patchgate_runner.core.varied.signatures import defaults

_MODULE = """\
import unittest
from itertools import islice
from unittest.mock import MagicMock

class TestMadeUp(unittest.TestCase):
    def test_{label}(self):
        from {module} import {name}
        {body}
"""
_PLAIN = {
    "str": "'one two'",
    "bytes": "b'one'",
    "int": "3",
    "float": "1.5",
    "bool": "True",
    "list": "[1, 2]",
    "dict": "{'one': 1}",
}
_SEQUENCES = ("list", "sequence", "iterable", "collection")
# Such a function is private, or goes on until it is stopped.
_NOT_CALLED = re.compile(r"_|(?:main|cli|run|start|loop)$|(?:serve|wait|listen|watch)(?:_|$)|.*forever")


def made_up_seeds(path: str, tree: ast.Module, unreached: Collection[int], beside: str) -> Iterator[Seed]:
    """`beside` is a test file. A class is made for a change to any of its methods."""
    module = import_name(path)
    for node in tree.body if module and "._" not in f".{module}" else ():
        if isinstance(node, Function | ast.ClassDef) and not _NOT_CALLED.match(node.name):
            for label, body in dict(_uses(node, unreached)).items():
                source = syntax.parse(_MODULE.format(label=label, module=module, name=node.name, body=body))
                if seed := seed_from(CaseId(path, beside, "TestMadeUp", f"test_{label}"), source):
                    yield replace(seed, origin=f"a made-up call of `{node.name}`", home=path, is_made_up=True)


def _uses(node: Function | ast.ClassDef, unreached: Collection[int]) -> Iterator[tuple[str, str]]:
    """A name for each test, and its line of code."""

    def is_changed(function: Function) -> bool:
        return any(function.body[0].lineno <= line <= (function.end_lineno or 0) for line in unreached)

    if isinstance(node, Function):
        if is_changed(node) and not node.decorator_list and (call := _call(node.name, node, 0)):
            yield node.name, f"assert {call}"
        return
    methods = [each for each in node.body if isinstance(each, Function)]
    maker = next((each for each in methods if each.name == "__init__"), None)
    made = _call(node.name, maker, 1) if maker else None if node.bases else f"{node.name}()"
    for method in filter(is_changed, methods):
        marks = " ".join(map(ast.unparse, method.decorator_list))
        owner = node.name if marks in ("staticmethod", "classmethod") else None if marks else made
        call = owner and _call(f"{owner}.{method.name}", method, marks != "staticmethod")
        if call and not _NOT_CALLED.match(method.name):
            yield f"{node.name}_{method.name}", f"assert {call}"
        elif made:
            yield node.name, f"assert type({made})"


def _call(callee: str, function: Function, bound: int) -> str | None:
    """None unless each parameter that needs a value states its type."""
    optional = {each for each, default in defaults(function) if default}
    given = function.args
    needed = [
        each for each in (*given.posonlyargs, *given.args, *given.kwonlyargs)[bound:] if each not in optional
    ]
    if isinstance(function, ast.AsyncFunctionDef) or not all(each.annotation for each in needed):
        return None
    values = (f"{each.arg}=" * (each in given.kwonlyargs) + _value(each.annotation) for each in needed)
    call = f"{callee}({', '.join(values)})"
    yields = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(function))
    return f"[*islice({call}, 20)]" if yields else call


def _value(stated: ast.expr | None) -> str:
    match stated:
        case ast.Name(name) if name in _PLAIN:
            return _PLAIN[name]
        case ast.BinOp(left, ast.BitOr()):
            return _value(left)
        case ast.Subscript(container, inner):
            kind = ast.unparse(container).rpartition(".")[2].lower()
            parts = [_value(each) for each in getattr(inner, "elts", [inner])] or ["MagicMock()"]
            if kind in ("optional", "union", "annotated"):
                return parts[0]
            if kind in _SEQUENCES:
                return f"[{parts[0]}, {parts[0]}]"
            if kind == "tuple":
                return f"({', '.join(parts if '...' not in ast.unparse(inner) else parts[:1] * 2)},)"
            if kind in ("dict", "mapping"):
                return f"{{{parts[0]}: {parts[-1]}}}"
    return "MagicMock()"
