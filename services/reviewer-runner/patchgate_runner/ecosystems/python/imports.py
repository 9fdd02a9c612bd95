"""Finds imports of names that a change takes away."""

import ast
import posixpath
from collections.abc import Collection, Iterator, Mapping


def parsed(source: str | None) -> ast.Module | None:
    """None for what is too large, or not Python that we can read."""
    try:
        return ast.parse(source) if source is not None and len(source) < 1_000_000 else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def lost_names(old: ast.Module, new: ast.Module) -> set[str]:
    """Empty where the new module may make names in a way that its text does not show."""
    after = _bound(new)
    calls = {
        node.func.id
        for node in ast.walk(new)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    }
    if {"*", "__getattr__"} & after or {"globals", "locals", "exec", "setattr"} & calls:
        return set()
    return _bound(old) - after - {"*"}


def broken_imports(
    path: str, tree: ast.Module, lost: Mapping[str, set[str]], paths: Collection[str]
) -> Iterator[tuple[int, str, str]]:
    """Each line that imports a name which is `lost` from a module, with the name and that module's path."""
    for node in _unguarded(tree):
        if isinstance(node, ast.ImportFrom):
            module = _module(path, node, paths)
            for alias in node.names:
                # A package's modules can be imported from it without its naming them.
                submodule = any(
                    f"{posixpath.dirname(module or '')}/{alias.name}{end}" in paths for end in _ENDINGS
                )
                if module and alias.name in lost.get(module, ()) and not (submodule and "__init__" in module):
                    yield node.lineno, alias.name, module


_ENDINGS = (".py", "/__init__.py")


def _module(path: str, node: ast.ImportFrom, paths: Collection[str]) -> str | None:
    parts, folder = (node.module or "").split("."), posixpath.dirname(path)
    if node.level:
        roots = [posixpath.join(folder, *[".."] * (node.level - 1))]
    else:
        while f"{folder}/__init__.py" in paths:
            folder = posixpath.dirname(folder)
        roots = [folder, "", "src"]
    stems = (posixpath.normpath(posixpath.join(root, *parts)) for root in roots)
    return next((stem + end for stem in stems for end in _ENDINGS if stem + end in paths), None)


def _unguarded(node: ast.AST) -> Iterator[ast.AST]:
    """An import under `try` or `if` may be meant for another version."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and not isinstance(child, ast.Try | ast.If | ast.With):
            yield child
            yield from _unguarded(child)


def _bound(node: ast.AST) -> set[str]:
    """The names that a module has."""
    names: set[str] = set()
    waiting = list(ast.iter_child_nodes(node))
    while waiting:
        child = waiting.pop()
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names |= {
                child.name,
                *(n for each in ast.walk(child) if isinstance(each, ast.Global) for n in each.names),
            }
            continue
        if isinstance(child, ast.alias):
            names.add((child.asname or child.name).partition(".")[0])
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            names.add(child.id)
        waiting += ast.iter_child_nodes(child)
    return names
