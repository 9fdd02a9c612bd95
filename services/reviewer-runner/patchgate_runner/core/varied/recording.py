"""Rewrites a test so that it records the values which it used to judge."""

import ast
import re
from collections.abc import Iterator, Sequence

from patchgate_runner.core.varied.modules import Function

# What the rewritten code calls the module that records.
PROBE = "_varied"
_RAISES = re.compile(r"raises|assert_?raises\w*", re.IGNORECASE)
_ONLY_JUDGES = re.compile(r"warns|deprecated_call|subTest|assertWarns\w*|assert(?:No)?Logs")
_OF_A_MOCK = re.compile(r"assert_(?:called|not_called|any_call|has_calls|awaited|not_awaited)\w*")
_COMPARES = re.compile(
    r"assert_?(?:\w*equals?|true|false|is\w*|(?:not_?)?(?:in|regex\w*)|less|greater|allclose)?", re.IGNORECASE
)
_ONE_OPERAND = re.compile(r"assert_?(?:true|false|is_?(?:not_?)?none|is_?instance|regex\w*)?", re.IGNORECASE)


def callee(call: ast.AST) -> str:
    function = call.func if isinstance(call, ast.Call) else None
    return function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")


def site_of(node: ast.AST) -> int | None:
    """The number of the place at which this call records something."""
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
        return None
    return int(ast.unparse(node.args[0])) if getattr(node.func.value, "id", "") == PROBE else None


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def record(module: ast.Module, test: Function) -> None:
    """Changes the test in place, and the module's helpers that assert something for it."""
    classes = [node for node in module.body if isinstance(node, ast.ClassDef)]
    functions = [
        node
        for home in (module, *classes)
        for node in ast.iter_child_nodes(home)
        if isinstance(node, Function)
    ]
    recorder = _Recorder({each.name for each in functions})
    for function in functions:
        if function is test or any(map(_asserts, ast.walk(function))):
            recorder.gone = set()
            function.body = recorder.block(function.body, outermost=True)
    # A call may change what it is given.
    test.body += [ast.Expr(recorder.seen(ast.Name(name, ast.Load()))) for name in _lent(test)]
    ast.fix_missing_locations(module)


def _asserts(node: ast.AST) -> bool:
    return isinstance(node, ast.Assert) or callee(node).startswith(("assert", "raises"))


def _only_fails(node: ast.stmt) -> bool:
    is_false = isinstance(node, ast.Assert) and getattr(node.test, "value", None) is False
    return is_false or callee(getattr(node, "value", node)) == "fail"


def _in_short(node: ast.stmt) -> ast.stmt:
    """An `assert` or a `with raises`, for a statement that spells one out."""
    if isinstance(node, ast.If) and not node.orelse and _only_fails(node.body[0]):
        return ast.Assert(node.test)
    if isinstance(node, ast.Try) and not node.finalbody and _only_fails((node.orelse or node.body)[-1]):
        handling = (each for handler in node.handlers for each in handler.body)
        if all(isinstance(each, ast.Assert | ast.Pass | ast.Expr) for each in handling):
            raises = ast.withitem(ast.Call(ast.Name("raises"), [], []))
            return ast.With([raises], [each for each in node.body if not _only_fails(each)])
    return node


def _lent(test: Function) -> list[str]:
    made = {
        ast.unparse(node.targets[0])
        for node in test.body
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.List | ast.Dict | ast.Set)
    }
    calls = (node for node in ast.walk(test) if isinstance(node, ast.Call) and site_of(node) is None)
    given = (each for call in calls for each in (*call.args, *(keyword.value for keyword in call.keywords)))
    return sorted(made & {each.id for each in given if isinstance(each, ast.Name)})


class _Recorder:
    def __init__(self, helpers: set[str]) -> None:
        self._helpers, self._sites = helpers, 0
        # Names that only a context manager which is taken out gave a value.
        self.gone: set[str] = set()

    def seen(self, *value: ast.expr, how: str = "seen") -> ast.Call:
        self._sites += 1
        function = ast.Attribute(ast.Name(PROBE, ast.Load()), how, ast.Load())
        return ast.Call(function, [ast.Constant(self._sites), *value], [])

    def block(self, body: Sequence[ast.stmt], *, outermost: bool) -> list[ast.stmt]:
        return [new for old in body for new in self._statement(_in_short(old), outermost)] or [ast.Pass()]

    def _statement(self, node: ast.stmt, outermost: bool) -> Iterator[ast.stmt]:
        if isinstance(node, ast.With | ast.AsyncWith):
            yield from self._with(node, outermost)
        elif hasattr(node, "body"):
            inner = outermost and not isinstance(node, Function | ast.ClassDef)
            for part in (node, *getattr(node, "handlers", ())):
                for name in ("body", "orelse", "finalbody"):
                    if block := getattr(part, name, None):
                        setattr(part, name, self.block(block, outermost=inner))
            yield node
        elif names_in(node) & self.gone:
            self.gone |= names_in(node.targets[0]) if isinstance(node, ast.Assign) else set()
        elif isinstance(node, ast.Assert):
            yield from self._observed(_operands(node.test))
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            yield from self._call(node.value, outermost)
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            if outermost and isinstance(node, ast.Assign) and isinstance(node.value, ast.Call | ast.Await):
                node.value = self.seen(node.value) if names_in(node.value) else node.value
            yield node

    def _call(self, call: ast.Call, outermost: bool) -> Iterator[ast.stmt]:
        name = callee(call)
        if name in self._helpers:
            yield ast.Expr(call)
        elif _RAISES.fullmatch(name) and len(rest := call.args[2 if "Regex" in name else 1 :]) > 0:
            inner = ast.Expr(self.seen(ast.Call(rest[0], rest[1:], call.keywords)))
            yield ast.With([ast.withitem(self.seen(how="raising"))], [inner])
        elif _COMPARES.fullmatch(name):
            compared = call.args[: 1 if _ONE_OPERAND.fullmatch(name) else 2]
            yield from self._observed([part for each in compared for part in _operands(each)])
        elif not _OF_A_MOCK.fullmatch(name):
            yield ast.Expr(self.seen(call) if outermost else call)

    def _with(self, node: ast.With | ast.AsyncWith, outermost: bool) -> Iterator[ast.stmt]:
        items = []
        for item in node.items:
            name = callee(item.context_expr)
            if _RAISES.fullmatch(name) or _ONLY_JUDGES.fullmatch(name):
                self.gone |= names_in(item.optional_vars) if item.optional_vars else set()
                items += [ast.withitem(self.seen(how="raising"))] if _RAISES.fullmatch(name) else []
            else:
                items.append(item)
        node.items, node.body = items, self.block(node.body, outermost=outermost)
        yield from [node] if items else node.body

    def _observed(self, operands: Sequence[ast.expr]) -> Iterator[ast.stmt]:
        for each in operands:
            if names_in(each) and callee(each) != "approx" and not isinstance(each, ast.Starred):
                yield ast.Expr(self.seen(each))


def _operands(condition: ast.expr) -> list[ast.expr]:
    if isinstance(condition, ast.UnaryOp) and isinstance(condition.op, ast.Not):
        return _operands(condition.operand)
    if isinstance(condition, ast.Compare):
        return [condition.left, *condition.comparators]
    return [condition]
