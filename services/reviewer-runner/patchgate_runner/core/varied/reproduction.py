"""Writes a difference as an ordinary test, which passes at the merge base and fails at the head."""

import ast
from textwrap import dedent

from patchgate_runner.core import syntax
from patchgate_runner.core.varied.differences import Difference
from patchgate_runner.core.varied.modules import Function, with_one_test
from patchgate_runner.core.varied.recording import names_in, site_of
from patchgate_runner.core.varied.trials import END, LONGEST_TEXT
from patchgate_runner.core.varied.values import is_literal

_TIME_LIMIT = "import signal; signal.setitimer(signal.ITIMER_PROF, 2)"
_AS_BEFORE = """
    AT_THE_MERGE_BASE = {texts!r}

    def as_before(value):
        import re
        if AT_THE_MERGE_BASE:
            assert re.sub(" at 0x[0-9a-f]+| id='[0-9]+'", "", repr(value)){cut} == AT_THE_MERGE_BASE.pop(0)
        return value
"""
_RAISES_AS_BEFORE = """
    AT_THE_MERGE_BASE = {texts!r}

    @contextlib.contextmanager
    def raises_as_before():
        raised = "no exception"
        try:
            yield
        except (Exception, SystemExit) as error:
            raised = type(error).__name__
        if AT_THE_MERGE_BASE:
            assert raised == AT_THE_MERGE_BASE.pop(0)
"""


def reproducing_module(found: Difference) -> str:
    seed, before, after = found.observed.seed, found.before, found.after
    cut = with_one_test(syntax.parse(seed.module), seed.test.suite, seed.function)
    varied = syntax.parse(found.observed.variation.applied(seed.source)).body[0]
    assert cut and isinstance(varied, Function)
    module, test = cut
    _drop_other_parameters(test, seed.parameters[1:-1])
    # Within a block that may raise, it is the block that tells the commits apart.
    site = after.site if after.origin and after.site != END else before.site
    test.body, events = _up_to(site, varied.body), found.observed.base.events
    texts = [each.text for each in events if each.site == site]
    del texts[sum(each.site == site for each in events[: found.index]) + 1 :]
    if before.origin and before.site == END:
        site, texts = END, [before.text]
        test.body = [ast.With([ast.withitem(_call("raises_as_before"))], test.body, lineno=0)]
    elif after.origin and after.site == END and not before.origin:
        # The exception fails the test with no help.
        site = END
        test.body[:0] = syntax.parse(_TIME_LIMIT).body if after.origin == "hang" else []
    elif len(texts) == 1 and (assertion := _assertion(test.body[-1], site, texts[0])):
        test.body[-1] = assertion
    code = ast.unparse(_Plain(site).visit(module))
    cut_short = f"[:{LONGEST_TEXT}]" if any(len(text) > LONGEST_TEXT for text in texts) else ""
    for name, helper in (("as_before", _AS_BEFORE), ("raises_as_before", _RAISES_AS_BEFORE)):
        if name in names_in(module):
            code += "\n" + dedent(helper).format(texts=[text[:LONGEST_TEXT] for text in texts], cut=cut_short)
    return _importing_contextlib(code) if "contextlib." in code else f"{code.rstrip()}\n"


def _drop_other_parameters(test: Function, name: str) -> None:
    """Where the row can be told by its id. The others may be many, or hold what looks like a secret."""
    for mark in test.decorator_list:
        match mark:
            case ast.Call(ast.Attribute(attr="parametrize"), [_, ast.List() | ast.Tuple() as rows], []):
                if own := [row for row in rows.elts if _id_of(row) == name]:
                    rows.elts = own


def _id_of(row: ast.expr) -> str | None:
    parts = row.elts if isinstance(row, ast.List | ast.Tuple) else [row]
    values = [str(each.value) for each in parts if isinstance(each, ast.Constant)]
    return "-".join(values).encode("unicode_escape").decode() if len(values) == len(parts) else None


def _assertion(statement: ast.stmt, site: int, text: str) -> ast.Assert | None:
    """A plain `assert`, where the statement only records a value that can be written out."""
    call = getattr(statement, "value", None)
    if not (isinstance(call, ast.Call) and site_of(call) == site and is_literal(text)):
        return None
    return ast.Assert(ast.Compare(call.args[1], [ast.Eq()], [syntax.expression(text)]))


def expression_at(found: Difference) -> str | None:
    """The code whose value differs."""
    seed = found.observed.seed
    for source in (found.observed.variation.applied(seed.source), seed.module):
        for node in ast.walk(syntax.parse(source)):
            if isinstance(node, ast.With) and site_of(node.items[0].context_expr) == found.before.site:
                return ast.unparse(_Plain(None).visit(node.body[-1]))
            if isinstance(node, ast.Call) and site_of(node) == found.before.site and node.args[1:]:
                return ast.unparse(node.args[1])
    return None


def _up_to(site: int, body: list[ast.stmt]) -> list[ast.stmt]:
    holding = (at for at, each in enumerate(body) if any(site_of(node) == site for node in ast.walk(each)))
    at = next(holding, len(body))
    # What a helper records, it records when it is called.
    is_a_helper = any(isinstance(each, Function | ast.ClassDef) for each in body[at : at + 1])
    return body if is_a_helper else body[: at + 1]


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name), list(arguments), [])


def _importing_contextlib(code: str) -> str:
    lines = code.rstrip().split("\n")
    lines.insert(sum(line.startswith("from __future__ ") for line in lines), "import contextlib")
    return "\n".join([*lines, ""])


class _Plain(ast.NodeTransformer):
    """Takes the recording out again. At one site, an assertion takes its place."""

    def __init__(self, site: int | None) -> None:
        self._site = site

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        site, value = site_of(node), node.args[1:]
        if site is None:
            return node
        if site == self._site:
            return _call("as_before" if value else "raises_as_before", *value)
        return (
            value[0] if value else _call("contextlib.suppress", ast.Name("Exception"), ast.Name("SystemExit"))
        )
