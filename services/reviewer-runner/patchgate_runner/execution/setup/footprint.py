"""Decides whether what setup left at one commit is right for another.

No list of manifests can say so: `pip install .` copies the source, and `npm ci` may build it. So we note
which of the repository's files setup really read, and reuse its result only while those stay the same.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from posixpath import basename

from patchgate_runner.core.change import folders_of

# These count even unread, since their mere presence can steer a package manager.
_MANIFEST = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|(requirements|constraints).*\.(txt|in)|Pipfile|MANIFEST\.in|uv\.toml"
    r"|.*\.lockb?|.*-lock\.(json|yaml)|package\.json|npm-shrinkwrap\.json|pnpm-workspace\.yaml|\.npmrc"
    r"|\.yarnrc(\.yml)?|go\.(mod|sum|work)|Cargo\.toml|rust-toolchain(\.toml)?|Gemfile|pom\.xml"
    r"|.*\.gradle(\.kts)?|composer\.json|\.python-version|\.tool-versions"
)
# Packaging reads these, but only to describe the package.
_PROSE = re.compile(r"(README|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CHANGE(S|LOG)|HISTORY)(\.(md|rst|txt))?")


@dataclass(frozen=True)
class Footprint:
    # Committed files that setup read or changed, and those of them that it deleted.
    read: frozenset[str] = field(default_factory=frozenset)
    deleted: frozenset[str] = field(default_factory=frozenset)
    # What it added to the checkout. A new folder stands for everything in it.
    made: frozenset[str] = field(default_factory=frozenset)

    def spoiled_by(self, changes: Mapping[str, str]) -> str | None:
        """The first changed path that makes the result stale. Changes map paths to git's status letters."""
        sources = {path for path in self.read if not _is_manifest(path) and not _PROSE.fullmatch(path)}
        source_roots = {_root(path) for path in sources}
        holding_made = {folder for path in self.made for folder in folders_of(path)}
        # A submodule whose pin has moved shows as a change to its folder.
        used_folders = {folder for path in self.read for folder in folders_of(path)} | holding_made
        for path, status in changes.items():
            if _is_manifest(path) or path in sources or path in used_folders:
                return path
            if status == "A" and (
                # Setup would probably have read a new file among those that it did read.
                _root(path) in source_roots
                # An editable install lists the top-level packages without reading them.
                or path == f"{_root(path)}/__init__.py"
                or not self.made.isdisjoint([path, *folders_of(path)])
            ):
                return path
        return None


def _root(path: str) -> str:
    return next(folders_of(path), "")


def _is_manifest(path: str) -> bool:
    return bool(_MANIFEST.fullmatch(basename(path)))
