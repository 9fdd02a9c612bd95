"""Rewrites a test that is to be varied as a module of its own."""

import ast
import posixpath
from copy import copy
from dataclasses import dataclass

from patchgate_runner.core import syntax
from patchgate_runner.core.failures import digest
from patchgate_runner.core.matching import family
from patchgate_runner.core.results import CaseId
from patchgate_runner.core.varied.modules import with_one_test
from patchgate_runner.core.varied.recording import PROBE, record

PREFIX = "test_varied_"


@dataclass(frozen=True)
class Seed:
    """A test that is varied, with one set of its parameters."""

    test: CaseId
    # Its file, cut down and recording.
    module: str
    # The test's function in that, without decorators. Variations are edits to this.
    source: str
    # For a reader.
    origin: str
    # The file that holds it.
    home: str
    # No test or example shows that its inputs are sensible.
    is_made_up: bool = False
    # Its claim on the time for variations, beside the others'.
    weight: float = 1

    @property
    def function(self) -> str:
        return family(self.test).name

    @property
    def parameters(self) -> str:
        return "".join(self.test.name.partition("[")[1:])

    @property
    def path(self) -> str:
        """Beside the test's own file, where the same fixtures and imports work."""
        name = f"{PREFIX}{digest(str(family(self.test)), length=8)}.py"
        return posixpath.join(posixpath.dirname(self.test.file), name)


def seed_from(test: CaseId, tree: ast.Module) -> Seed | None:
    found = with_one_test(tree, test.suite, family(test).name)
    if not found or found[1].args.vararg or found[1].args.kwarg:
        return None
    module, function = found
    record(module, function)
    bare = copy(function)
    bare.decorator_list, bare.returns = [], None
    names = [ast.arg(each.arg) for each in (*function.args.args, *function.args.kwonlyargs)]
    bare.args = ast.arguments([], names, None, [], [], None, [])
    return Seed(test, ast.unparse(module), ast.unparse(bare), str(test), test.file)


def exploring_module(seed: Seed, probes: str) -> str:
    """The seed's module, in which the test hands its arguments to the probe."""
    found = with_one_test(syntax.parse(seed.module), seed.test.suite, seed.function)
    assert found
    module, function = found
    function.body = syntax.parse(f"{PROBE}.explore({seed.path!r}, locals(), globals())").body
    loading = f"import sys as _sys; _sys.path.append({probes!r}); import _patchgate_varied as {PROBE}"
    loading += "; pytest_plugins = '_patchgate_varied'"
    after = sum(getattr(node, "module", "") == "__future__" for node in module.body)
    module.body[after:after] = syntax.parse(loading).body
    return ast.unparse(module)
