"""A commit's submodules, and whose word their addresses rest on."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

from patchgate_runner.git.repository import GitFailed, GitRepository


@dataclass(frozen=True)
class Submodule:
    # From the top of the checkout.
    path: str
    commit: str
    # Both are empty if .gitmodules does not list it. A relative address starts from the project's own.
    name: str = ""
    address: str = ""
    # The base branch has this address, so the change did not choose it.
    is_trusted: bool = False


async def submodules_of(repository: GitRepository, commit: str, parent: Submodule | None) -> list[Submodule]:
    tree = await repository.tree(commit)
    pins = {path: entry.blob for path, entry in tree.items() if entry.mode == "160000"}
    settings = await _settings(repository, tree[".gitmodules"].blob) if pins and ".gitmodules" in tree else {}
    names = {
        path.rstrip("/"): key.removesuffix(".path") for key, path in settings.items() if key.endswith(".path")
    }
    found = []
    for path, pin in pins.items():
        section = names.get(path, "")
        address = settings.get(f"{section}.url", "")
        if parent and address.startswith(("./", "../")):
            address = f"{parent.address}/{address}"
        name = section.removeprefix("submodule.")
        found.append(Submodule(f"{parent.path}/{path}" if parent else path, pin, name, address))
    return found


def vouched_for(
    submodule: Submodule, at_tip: Mapping[str, str], at_merge_base: Mapping[str, str]
) -> Submodule:
    """Marks an address that the base branch has. The mappings give its addresses by path."""
    if submodule.address in at_tip.values():
        return replace(submodule, is_trusted=True)
    if submodule.path in at_tip and submodule.address == at_merge_base.get(submodule.path):
        # It is the base branch that has moved it since.
        return replace(submodule, address=at_tip[submodule.path], is_trusted=True)
    return submodule


async def _settings(repository: GitRepository, blob: str) -> dict[str, str]:
    try:
        listing = await repository.git("config", "--no-includes", f"--blob={blob}", "-z", "--list")
    except GitFailed as error:
        if "bad config line" not in str(error):
            raise
        return {}
    records = (record.partition("\n") for record in os.fsdecode(listing).split("\0"))
    return {key: value for key, _, value in records if key.startswith("submodule.")}
