"""Finds what a change breaks in a library's public interface. griffe only parses: nothing is imported."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import griffe

from patchgate_runner.core.syntax import parsing
from patchgate_runner.ecosystems.python.imports import parsed

_SAID = {
    griffe.BreakageKind.OBJECT_REMOVED: "is removed",
    griffe.BreakageKind.OBJECT_CHANGED_KIND: "is another kind of object",
    griffe.BreakageKind.PARAMETER_REMOVED: "loses its parameter `{}`",
    griffe.BreakageKind.PARAMETER_MOVED: "takes `{}` in another position",
    griffe.BreakageKind.PARAMETER_CHANGED_KIND: "takes `{}` in another way",
    griffe.BreakageKind.PARAMETER_CHANGED_DEFAULT: "has another default for `{}`",
    griffe.BreakageKind.PARAMETER_CHANGED_REQUIRED: "now requires `{}`",
    griffe.BreakageKind.PARAMETER_ADDED_REQUIRED: "now requires `{}`",
}
logging.getLogger("griffe").setLevel(logging.CRITICAL)


class Break(NamedTuple):
    name: str
    what: str
    path: str
    # In the new version, if it is still there.
    line: int | None
    before: str
    after: str


def breaks(root: str, old: Mapping[str, str], new: Mapping[str, str]) -> list[Break]:
    """`old` and `new` have the modules under `root` by path. One object is one break."""
    found: dict[str, Break] = {}
    with suppress(RecursionError):
        # A module that we cannot read has not lost what it defines.
        unread = {path for texts in (old, new) for path, text in texts.items() if not parsed(text)}
        before, after = (
            _load(root, {p: t for p, t in each.items() if p not in unread}) for each in (old, new)
        )
        for name, module in before.members.items():
            if name not in after.members:
                found[name] = Break(name, "is removed", str(module.filepath), None, "", "")
                continue
            with suppress(griffe.GriffeError):
                for each in _described(module, after.members[name], before):
                    found.setdefault(each.name, each)
    return list(found.values())


def _load(root: str, texts: Mapping[str, str]) -> griffe.ModulesCollection:
    loader = griffe.GriffeLoader(search_paths=["/nonexistent"], allow_inspection=False)
    modules = loader.modules_collection
    loaded: dict[str, griffe.Module] = {}
    names = {re.sub(r"(?:/__init__)?\.py$", "", path.removeprefix(root)).strip("/"): path for path in texts}
    for name, path in sorted(names.items()):
        package, _, own = name.rpartition("/")
        if own.isidentifier() and (not package or package in loaded):
            parent = loaded.get(package)
            with parsing():
                loaded[name] = griffe.visit(
                    own, Path(path), texts[path], parent=parent, modules_collection=modules
                )
            (parent or modules).set_member(own, loaded[name])
    for module in list(modules.members.values()):
        with suppress(griffe.GriffeError):
            loader.expand_exports(module)
            loader.expand_wildcards(module, external=False)
    return modules


def _described(old: griffe.Module, new: griffe.Module, before: griffe.ModulesCollection) -> Iterator[Break]:
    for breakage in griffe.find_breaking_changes(old, new):
        target: griffe.Object | griffe.Alias = breakage.obj
        parent = target.parent
        if breakage.kind not in _SAID or parent is None or not _matters(breakage, new.modules_collection):
            continue
        # What a base class loses is one break, however many classes inherit it.
        target = target.final_target if isinstance(target, griffe.Alias) and target.inherited else target
        parameter = getattr(breakage.old_value or breakage.new_value, "name", "")
        what, is_gone = (
            _SAID[breakage.kind].format(parameter),
            isinstance(breakage, griffe.ObjectRemovedBreakage),
        )
        path = str((parent if target.is_alias else target).filepath)
        was = now = ""
        with suppress(KeyError):
            was, now = ("", "") if is_gone else (_signature(before[target.path]), _signature(target))
        # griffe blames a base class that is as it was, if another class has begun to inherit from it.
        if not was or was != now:
            yield Break(target.path, what, path, None if is_gone else target.lineno, was, now)


def _matters(breakage: griffe.Breakage, after: griffe.ModulesCollection) -> bool:
    target, parent = breakage.obj, breakage.obj.parent
    assert parent
    if breakage.kind is griffe.BreakageKind.OBJECT_CHANGED_KIND:
        # A name that is assigned may hold a function or a class just the same.
        return griffe.Kind.ATTRIBUTE not in (breakage.old_value, breakage.new_value)
    if breakage.kind is not griffe.BreakageKind.OBJECT_REMOVED:
        return True
    with suppress(KeyError):
        # It is how a name is kept while it is deprecated.
        if "__getattr__" in after[parent.path].members:
            return False
    if isinstance(parent, griffe.Class):
        # Its own or its base's version of a method may well be inherited from a class that we cannot see.
        return not target.name.startswith("__") and len(parent.bases) == len(parent.resolved_bases)
    # A module's variables are mostly its own helpers, with or without an underscore.
    return target.is_alias or not target.is_attribute or bool(parent.exports)


def _signature(target: griffe.Object | griffe.Alias) -> str:
    if not isinstance(target, griffe.Function):
        return target.kind.value
    kinds = griffe.ParameterKind
    marks = {kinds.var_positional: "*", kinds.var_keyword: "**"}
    shown = [
        marks[each.kind] + each.name
        if each.kind in marks
        else each.name + ("" if each.default is None else f"={each.default}")
        for each in target.parameters
    ]
    every = [each.kind for each in target.parameters]
    if kinds.keyword_only in every and kinds.var_positional not in every:
        shown.insert(every.index(kinds.keyword_only), "*")
    if kinds.positional_only in every:
        shown.insert(every.count(kinds.positional_only), "/")
    return f"{target.name}({', '.join(shown)})"
