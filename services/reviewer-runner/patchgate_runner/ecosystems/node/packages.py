"""What a package's files say: who installs it, which workspace it is in, and whether it must be built."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from patchgate_runner.core.change import folders_of
from patchgate_runner.ecosystems.snapshot import Snapshot, at

_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "pnpm-workspace.yaml": "pnpm",
}
_NEEDS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
# What goes under ~/.local is kept from setup, and is on PATH for the scripts that call their manager again.
_GET = "command -v {0} >/dev/null || npm install --global --prefix ~/.local {0}"
_ENABLE = "mkdir -p ~/.local/bin && corepack enable --install-directory ~/.local/bin {0}"


@dataclass(frozen=True)
class Package:
    commit: Snapshot

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return self.commit.table("package.json", json.loads)

    def script(self, name: str) -> str:
        found = at(self.manifest, "scripts", name)
        return found if isinstance(found, str) and "no test specified" not in found else ""

    @cached_property
    def workspace(self) -> "Package":
        """The root of the workspace that it is a member of, or else itself."""
        folder = self.commit.folder
        for outer in reversed(["", *folders_of(folder)] if folder else []):
            root = Package(self.commit.within(outer))
            if root._has_member(posixpath.relpath(folder, outer or ".")):
                return root
        return self

    @property
    def manager(self) -> str:
        root = self.workspace
        stated = re.match(r"(npm|pnpm|yarn|bun)@", str(root.manifest.get("packageManager")))
        locked = (manager for name, manager in _LOCKS.items() if name in root.commit.paths)
        return stated[1] if stated else next(locked, "npm")

    def setup(self) -> list[str]:
        root, manager = self.workspace, self.manager
        paths = root.commit.paths
        locked = any(name in paths for name, own in _LOCKS.items() if own == manager and "work" not in name)
        if manager == "npm":
            needed = any(root.manifest.get(key) for key in (*_NEEDS, "workspaces"))
            return [self.at_the_root("npm ci" if locked else "npm install")] if needed else []
        # Yarn's flag for a frozen lock differs between its versions.
        install = f"{manager} install{' --frozen-lockfile' if locked and manager != 'yarn' else ''}"
        tools = (
            [_GET.format("bun")] if manager == "bun" else [_GET.format("corepack"), _ENABLE.format(manager)]
        )
        return [*tools, self.at_the_root(install)]

    def at_the_root(self, command: str) -> str:
        if self.workspace is self:
            return command
        way = posixpath.relpath(self.workspace.commit.folder or ".", self.commit.folder)
        return f"(cd {way} && {command})"

    def siblings(self) -> list["Package"]:
        """The workspace's members that it needs, each after those that it needs itself."""
        members = {str(each.manifest.get("name")): each for each in self.workspace.members()}
        members.pop(str(self.manifest.get("name")), None)

        def needed_by(package: Package) -> Iterator[Package]:
            tables = (package.manifest.get(key) for key in _NEEDS)
            for name in (name for table in tables if isinstance(table, dict) for name in table):
                if member := members.pop(name, None):
                    yield from (*needed_by(member), member)

        return list(needed_by(self))

    @property
    def is_unbuilt(self) -> bool:
        """True if its entry point is not committed, and its `build` script would make it."""
        entries = json.dumps([self.manifest.get(key) for key in ("main", "module", "exports", "bin")])
        files = re.findall(r'"([^"*]+\.[cm]?js)"(?!:)', entries)
        return bool(self.script("build")) and not all(map(self.commit.has, files))

    @cached_property
    def _patterns(self) -> list[str]:
        listed = at(self.manifest, "workspaces", "packages") or self.manifest.get("workspaces")
        block = re.search(r"^packages:(.*\n(?:[ #-].*\n|\n)*)", f"{self._pnpm_workspace}\n", re.MULTILINE)
        found = re.findall(r"[!\w.*@][\w./*@-]*", re.sub("#.*", "", block[1])) if block else listed
        return [posixpath.normpath(str(each)) for each in found] if isinstance(found, list) else []

    @property
    def _pnpm_workspace(self) -> str:
        return self.commit.texts.get("pnpm-workspace.yaml", "")

    def _has_member(self, folder: str) -> bool:
        matching = [each for each in self._patterns if fnmatchcase(folder, each.removeprefix("!"))]
        return bool(matching) and not any(each.startswith("!") for each in matching)

    def members(self) -> Iterator["Package"]:
        for folder, name in map(posixpath.split, self.commit.texts):
            if name == "package.json" and folder and self._has_member(folder):
                yield Package(self.commit.within(self.commit.beside(folder)))
