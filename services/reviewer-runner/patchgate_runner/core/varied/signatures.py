"""What the signatures of the functions that a test calls say of a varied input."""

import ast
import re
from collections.abc import Iterator, Mapping

from patchgate_runner.core.varied.modules import Function
from patchgate_runner.core.varied.trials import Event, Trial

# For a type's name, what an annotation that allows it holds.
_ALLOWING = {
    "iterator": r"Itera(?:ble|tor)|Generator",
    "tuple": r"Iterable|Sequence|Collection|[Tt]uple",
    "list": r"Iterable|Sequence|Collection|[Ll]ist",
    "float": r"(?i)float|Real|Number",
    "int": r"(?i)int|float|Real|Number",
    "NoneType": r"Optional|None",
}


def defaults(function: Function) -> Iterator[tuple[ast.arg, ast.expr | None]]:
    given = function.args
    yield from zip(reversed([*given.posonlyargs, *given.args]), reversed(given.defaults), strict=False)
    yield from zip(given.kwonlyargs, given.kw_defaults, strict=True)


def calls_only_private(trial: Trial, trees: Mapping[str, ast.Module]) -> bool:
    called = [_function_at(place, trees) for place in trial.calls]
    return bool(called) and all(each and re.match(r"_[^_]", each.name) for each in called)


def speaks_of_iterables(raised: Event, trees: Mapping[str, ast.Module]) -> bool:
    """True if the module that raised it does, in a name or a docstring."""
    tree = trees.get(raised.place[0]) if raised.place else None
    return bool(tree and re.search("itera|generator", ast.unparse(tree), re.IGNORECASE))


def allows_new_types(varied: Trial, plain: Trial, trees: Mapping[str, ast.Module]) -> bool | None:
    """Of those that a parameter gets only in the varied run. None where no signature says."""
    answers = {
        _allows(_function_at(place, trees), name, kind)
        for place, parameters in varied.calls.items()
        for name, kinds in parameters.items()
        for kind in kinds.split()
        if kind not in plain.calls.get(place, {}).get(name, kinds).split()
    } - {None}
    return all(answers) if answers else None


def _function_at(place: str, trees: Mapping[str, ast.Module]) -> Function | None:
    path, _, line = place.rpartition(":")
    functions = (node for node in ast.walk(trees.get(path, ast.Pass())) if isinstance(node, Function))
    return next((f for f in functions if line in (str(each.lineno) for each in (f, *f.decorator_list))), None)


def _allows(function: Function | None, name: str, kind: str) -> bool | None:
    if function is None:
        return None
    optional = {each.arg for each, value in defaults(function) if value and ast.unparse(value) == "None"}
    if kind == "NoneType" and name in optional:
        return True
    parameters = (each for each in ast.walk(function.args) if isinstance(each, ast.arg))
    stated = next((each.annotation for each in parameters if each.arg == name), None)
    if stated is None or re.fullmatch(r"(?:\w+\.)?(?:Any|object)", text := ast.unparse(stated)):
        return None
    return bool(re.search(_ALLOWING.get("iterator" if "iterator" in kind else kind, re.escape(kind)), text))
