"""All that a checkout of a commit holds: its repository's tags, its submodules and its LFS files."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from patchgate_runner.core.wording import listed
from patchgate_runner.git import lfs
from patchgate_runner.git.repository import GitFailed, GitRepository
from patchgate_runner.git.submodules import Submodule, submodules_of, vouched_for

MAX_DEPTH = 4
MAX_SUBMODULES = 200
MAX_LFS_FILES = 2000
MAX_LFS_BYTES = 2**30
_AT_ONCE = 8
_LEAVE_TO_CI = "Leave the tests that need more to CI."


class NotAvailable(Exception):
    """Waiting will not bring it. The text gives the cause and the next step."""


class Origin(Protocol):
    """Where one repository's submodules and LFS files come from."""

    async def trusted_commit(self, tip: str) -> str:
        """The commit whose submodules' addresses are trusted, given the base branch's tip."""
        ...

    async def submodule(self, submodule: Submodule) -> tuple[GitRepository, "Origin"]:
        """A repository that has the pinned commit, and that repository's own origin. Raises NotAvailable."""
        ...

    async def large_file(self, pointer: lfs.Pointer) -> Path:
        """A file whose content has been checked against the pointer. Raises NotAvailable."""
        ...


@dataclass(frozen=True)
class Part:
    """The repository itself, at the path "", or one submodule."""

    path: str
    repository: GitRepository
    commit: str
    # As the text of a packed-refs file.
    tags: bytes
    # The host's file for each path within this part.
    large_files: dict[str, Path] = field(default_factory=dict)

    def path_of(self, inner: str) -> str:
        return f"{self.path}/{inner}" if self.path else inner


@dataclass
class Contents:
    # Each comes after the one that holds it.
    parts: list[Part] = field(default_factory=list)
    # By path: what kind of thing is missing there, and why.
    missing: dict[str, tuple[str, str]] = field(default_factory=dict)
    addresses: dict[str, str] = field(default_factory=dict)
    lfs_sizes: list[int] = field(default_factory=list)

    async def modes(self) -> dict[str, str]:
        """Git's mode for every file in the checkout."""
        modes: dict[str, str] = {}
        for part in self.parts:
            tree = await part.repository.tree(part.commit)
            modes |= {
                part.path_of(path): entry.mode for path, entry in tree.items() if entry.mode != "160000"
            }
        return modes | {part.path_of(".git"): "100644" for part in self.parts[1:]}


class Gatherer:
    """Gathers the contents of one review's commits, each once."""

    def __init__(
        self, repository: GitRepository, merge_base: str, tip: str = "", origin: Origin | None = None
    ) -> None:
        """`tip` is the base branch's. Without an origin, a checkout has no submodules or LFS files."""
        self._repository, self._merge_base, self._tip, self._origin = repository, merge_base, tip, origin
        self._turn = asyncio.Lock()
        self._gathered: dict[str, Contents] = {}
        self._tags: dict[GitRepository, bytes] = {}
        self._release: str | None = None
        self._trusted: str | None = None

    async def contents(self, commit: str) -> Contents:
        async with self._turn:
            return await self._contents(commit)

    async def key(self, commit: str) -> object:
        """For caches: what can differ between two checkouts of one commit."""
        contents = await self.contents(commit)
        if self._release is None:
            release = b""
            with suppress(GitFailed):  # No tag is behind it.
                if contents.parts[0].tags:
                    release = await self._repository.git("describe", "--tags", "--abbrev=0", self._merge_base)
            self._release = release.decode(errors="replace")
        return self._release, sorted(contents.missing)

    async def read(self, commit: str, paths: Iterable[str]) -> dict[str, bytes]:
        """Those of the repository's own files that the commit has, as a checkout holds them."""
        large = (await self.contents(commit)).parts[0].large_files
        files = await self._repository.read(await self._repository.tree(commit), paths)
        return files | {
            path: await asyncio.to_thread(large[path].read_bytes) for path in files if path in large
        }

    async def notes(self, *commits: str) -> list[str]:
        """What those commits' checkouts lack, with one note for each cause."""
        paths = defaultdict[tuple[str, str], dict[str, None]](dict)
        for commit in commits:
            for path, cause in (await self.contents(commit)).missing.items():
                paths[cause][path] = None
        return [
            f"The checkout lacks the {kind}{'s' * (len(names) > 1)} {listed(names)}. {reason}"
            for (kind, reason), names in paths.items()
        ]

    async def _contents(self, commit: str) -> Contents:
        if commit not in self._gathered:
            contents = Contents()
            await self._gather(contents, commit, self._repository, self._origin)
            self._gathered[commit] = contents
        return self._gathered[commit]

    async def _known_addresses(self, so_far: Contents, commit: str) -> tuple[dict[str, str], dict[str, str]]:
        """Those of the trusted commit and of the merge base. `so_far` is what `commit` has shown yet."""
        assert self._origin
        self._trusted = self._trusted or await self._origin.trusted_commit(self._tip)
        if commit == self._trusted:
            return so_far.addresses, so_far.addresses
        at_base = so_far if commit == self._merge_base else await self._contents(self._merge_base)
        return (await self._contents(self._trusted)).addresses, at_base.addresses

    async def _gather(
        self,
        contents: Contents,
        top: str,
        repository: GitRepository,
        origin: Origin | None,
        parent: Submodule | None = None,
        depth: int = 0,
    ) -> None:
        if repository not in self._tags:
            self._tags[repository] = await repository.tags()
        path, commit = (parent.path, parent.commit) if parent else ("", top)
        contents.parts.append(part := Part(path, repository, commit, self._tags[repository]))
        if origin is None:
            return
        await _gather_large_files(contents, part, origin)
        for stated in await submodules_of(repository, commit, parent):
            contents.addresses[stated.path] = stated.address
            try:
                if depth == MAX_DEPTH or len(contents.addresses) > MAX_SUBMODULES:
                    limits = f"{MAX_SUBMODULES} submodules, nested {MAX_DEPTH} deep"
                    raise NotAvailable(f"A review takes {limits}. {_LEAVE_TO_CI}")
                submodule = vouched_for(stated, *await self._known_addresses(contents, top))
                inner, its_origin = await origin.submodule(submodule)
            except NotAvailable as reason:
                contents.missing[stated.path] = ("submodule", str(reason))
            else:
                await self._gather(contents, top, inner, its_origin, submodule, depth + 1)


async def _gather_large_files(contents: Contents, part: Part, origin: Origin) -> None:
    wanted = defaultdict[lfs.Pointer, list[str]](list)
    for path, pointer in (await lfs.pointers(part.repository, part.commit)).items():
        if (
            len(contents.lfs_sizes) < MAX_LFS_FILES
            and sum(contents.lfs_sizes) + pointer.size <= MAX_LFS_BYTES
        ):
            contents.lfs_sizes.append(pointer.size)
            wanted[pointer].append(path)
        else:
            limits = f"{MAX_LFS_FILES:,} LFS files, of {MAX_LFS_BYTES >> 30} GiB in all"
            contents.missing[part.path_of(path)] = ("LFS file", f"A review takes {limits}. {_LEAVE_TO_CI}")
    pointers = list(wanted)
    for start in range(0, len(pointers), _AT_ONCE):
        batch = pointers[start : start + _AT_ONCE]
        results = await asyncio.gather(*map(origin.large_file, batch), return_exceptions=True)
        for pointer, result in zip(batch, results, strict=True):
            if isinstance(result, NotAvailable):
                contents.missing |= {
                    part.path_of(path): ("LFS file", str(result)) for path in wanted[pointer]
                }
            elif isinstance(result, BaseException):
                raise result
            else:
                part.large_files.update(dict.fromkeys(wanted[pointer], result))
