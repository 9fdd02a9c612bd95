"""What the change and the project's other tests suggest as inputs."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from patchgate_runner.core.change import FileChange
from patchgate_runner.core.coverage import watched_lines
from patchgate_runner.core.varied.modules import Function
from patchgate_runner.core.varied.recording import callee
from patchgate_runner.core.varied.signatures import defaults
from patchgate_runner.core.varied.values import Hints

# A callee's name, and an argument's keyword or position.
Argument = tuple[str, str | int]

_QUOTED = re.compile(r"""(["'])((?:\\.|(?!\1)[^\\\n]){1,12})\1""")
_LONG = re.compile(r"""\br(["'])((?:\\.|(?!\1)[^\\\n]){2,200})\1""")
_NUMBER = re.compile(r"(?<![\w.])\d{1,12}(?![\w.])")
_MOST_HINTS, _LONGEST_ARGUMENT = 10, 120


def hints_in(files: Iterable[FileChange], trees: Mapping[str, ast.Module]) -> Hints:
    """Those of the changed lines come first, and then the numbers that their modules name."""
    lines = [line for file in files for line in file.patch.split("\n") if not line.startswith("@@")]
    code = "\n".join(line[1:].partition("  #")[0] for line in sorted(lines, key=lambda line: line[:1] == " "))
    words = [_unescaped(found[0]) for found in _QUOTED.finditer(code)]
    words += [piece for found in _LONG.finditer(code) for piece in _pieces(found[2])]
    numbers = [int(each) for each in _NUMBER.findall(code)]
    numbers += [
        node.value
        for tree in trees.values()
        for statement in _constants(tree)
        for node in ast.walk(statement)
        if isinstance(node, ast.Constant) and type(node.value) is int
    ]
    return Hints(
        [each for each in dict.fromkeys(numbers) if 1 < each < 10**12][:_MOST_HINTS],
        [each for each in dict.fromkeys(words) if each][:_MOST_HINTS],
        frozenset(re.findall(r"[^\W\d]\w+", "\n".join(line for line in lines if line[:1] != " "))),
    )


def _unescaped(quoted: str) -> str:
    return re.sub(
        r"\\(.)", lambda found: {"n": "\n", "r": "\r", "t": "\t"}.get(found[1], found[1]), quoted[1:-1]
    )


def _pieces(pattern: str) -> list[str]:
    """The runs of characters that a regular expression matches as they are."""
    plain = re.sub(r"\[(?:\\.|[^]])*]|\\\w|\(\?(?:P<\w+>|<?[=!:])|\{[\d,]*}", "|", pattern)
    return [_unescaped(f"'{each}'") for each in re.findall(r"(?:\\.|[^\\|()*+?^$.])+", plain)]


def _constants(tree: ast.Module) -> Iterator[ast.Assign | ast.AnnAssign]:
    for home in (tree, *(node for node in tree.body if isinstance(node, ast.ClassDef))):
        yield from (
            node for node in ast.iter_child_nodes(home) if isinstance(node, ast.Assign | ast.AnnAssign)
        )


def constants_changed(file: FileChange, tree: ast.Module) -> set[str]:
    """But for `__version__` and the like."""
    changed = watched_lines(file)
    names = {
        ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
        for node in _constants(tree)
        if not changed.isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1))
    }
    return {name for name in names if not name.startswith("__")}


def lines_affected(file: FileChange, tree: ast.Module) -> set[int]:
    """The lines that use a constant which the change edits. No test runs the constant's own line."""
    names = constants_changed(file, tree)
    return {
        node.lineno
        for function in ast.walk(tree)
        if names and isinstance(function, Function)
        for node in ast.walk(function)
        if isinstance(node, ast.Name | ast.Attribute)
        and getattr(node, "id", getattr(node, "attr", "")) in names
    }


def arguments_in(tests: Iterable[ast.Module], callees: Collection[str]) -> dict[Argument, list[ast.expr]]:
    """What any test passes to these functions, the commonest first."""
    counts = defaultdict[Argument, Counter[str]](Counter)
    nodes: dict[str, ast.expr] = {}
    for call in (node for tree in tests for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if (name := callee(call)) in callees:
            for key, value in arguments_of(call):
                if len(text := ast.unparse(value)) <= _LONGEST_ARGUMENT:
                    counts[name, key][text] += 1
                    nodes[text] = value
    return {key: [nodes[text] for text, _ in texts.most_common()] for key, texts in counts.items()}


def imports_in(tests: Iterable[ast.Module]) -> dict[str, str]:
    return {
        each.asname or each.name: ast.unparse(ast.ImportFrom(node.module, [each], 0))
        for tree in tests
        for node in tree.body
        if isinstance(node, ast.ImportFrom) and not node.level
        for each in node.names
    }


def arguments_of(call: ast.Call) -> Iterator[tuple[str | int, ast.expr]]:
    yield from ((at, each) for at, each in enumerate(call.args) if not isinstance(each, ast.Starred))
    yield from ((each.arg, each.value) for each in call.keywords if each.arg)


def beside_defaults(trees: Iterable[ast.Module]) -> dict[Argument, list[ast.expr]]:
    """For each parameter whose default is a number or a truth value, others like it."""
    found: dict[Argument, list[ast.expr]] = {}
    for home in (node for tree in trees for node in (tree, *tree.body) if not isinstance(node, Function)):
        for function in (node for node in ast.iter_child_nodes(home) if isinstance(node, Function)):
            name = getattr(home, "name", "") if function.name == "__init__" else function.name
            for parameter, default in defaults(function):
                if isinstance(default, ast.Constant) and isinstance(value := default.value, int | float):
                    near = {not value} if isinstance(value, bool) else {0, 1, value + 1} - {value}
                    found[name, parameter.arg] = [ast.Constant(each) for each in sorted(near)]
    return found
