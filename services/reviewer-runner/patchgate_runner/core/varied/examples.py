"""Makes tests to vary of the examples in the docstrings of changed functions."""

import ast
import builtins
import doctest
from collections.abc import Collection, Iterator
from dataclasses import replace
from textwrap import indent

from patchgate_runner.core import syntax
from patchgate_runner.core.results import CaseId
from patchgate_runner.core.varied.modules import Function, defined_by, import_name
from patchgate_runner.core.varied.recording import callee, names_in
from patchgate_runner.core.varied.seeds import Seed, seed_from

_MODULE = """\
import unittest
{imports}

class TestExamples(unittest.TestCase):
    def test_{name}(self):
{body}
"""


def example_seeds(path: str, tree: ast.Module, changed: Collection[int], beside: str) -> Iterator[Seed]:
    """`beside` is a test file. A class's examples count for a change to any of its methods."""
    if not (module := import_name(path)):
        return
    package = module.partition(".")[0]
    own = {name for node in tree.body for name in defined_by(node)}
    for node in (each for each in ast.walk(tree) if isinstance(each, Function | ast.ClassDef)):
        is_changed = any(node.lineno <= line <= (node.end_lineno or 0) for line in changed)
        if not (is_changed and (body := _statements(ast.get_docstring(node) or ""))):
            continue
        used = {name for statement in body for name in names_in(statement)}
        imports = [f"from {module} import {name}" for name in sorted(used & own)]
        # Projects hand their doctests the package itself.
        if package in used - own - set(vars(builtins)):
            imports.append(f"import {package}")
        code = indent("\n".join(map(ast.unparse, body)), " " * 8)
        source = syntax.parse(_MODULE.format(imports="\n".join(imports), name=node.name, body=code))
        if seed := seed_from(CaseId(path, beside, "TestExamples", f"test_{node.name}"), source):
            yield replace(seed, origin=f"the example in the docstring of `{node.name}`", home=path)


def _statements(docstring: str) -> list[ast.stmt]:
    """With an assertion for each value that is shown. None if any cannot be read."""
    try:
        examples = doctest.DocTestParser().get_examples(docstring)
        return [
            _as_a_test(statement, raises=bool(example.exc_msg))
            for example in examples
            if not example.options.get(doctest.SKIP)
            for statement in syntax.parse(example.source).body
        ]
    except (SyntaxError, ValueError):
        return []


def _as_a_test(statement: ast.stmt, *, raises: bool) -> ast.stmt:
    if isinstance(statement, ast.Expr):
        value = statement.value
        if isinstance(value, ast.Call) and callee(value) in ("print", "pprint"):
            value = ast.Call(ast.Name("str"), value.args[-1:], [])
        statement = ast.Assert(value)
    expecting = ast.withitem(syntax.expression("self.assertRaises(Exception)"))
    return ast.With([expecting], [statement], lineno=0) if raises else statement
