"""What the base branch says about a review: configuration, rules for the model, and files to leave out."""

import asyncio
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pathspec import GitIgnoreSpec

from patchgate_runner.config import file as config
from patchgate_runner.config.file import Config
from patchgate_runner.core.change import Change, folders_of
from patchgate_runner.core.checks import CheckSpec
from patchgate_runner.core.exclusions import Exclusions
from patchgate_runner.ecosystems import commands, detection
from patchgate_runner.ecosystems.base import Snapshot
from patchgate_runner.ecosystems.registry import TEST_PATHS
from patchgate_runner.git.repository import GitRepository, Tree

RULE_FILES = ("AGENTS.md", "CLAUDE.md", "REVIEW.md")
_ATTRIBUTES = ".gitattributes"
_NO_TEST = re.compile(r"(?:^|/)(?:\.[^/]*|__init__\.py)$|\.(?:md|rst|txt|json|ya?ml|csv|png)$")
_AGENT_SETTINGS = {".claude", ".codex", ".agents", ".cursor", ".mcp.json"}


@dataclass(frozen=True)
class ReviewConfig:
    checks: list[CheckSpec]
    # Detected setup follows each commit's own manifests, so the two may differ.
    setup: list[str]
    setup_at_base: list[str]
    image: str | None
    image_is_a_guess: bool
    test_paths: list[str] | None
    # The AGENTS.md, CLAUDE.md and REVIEW.md that cover a changed path, by their own path.
    rules: dict[str, str]
    trusts_ci: bool
    # Where nothing would run the repository's tests, one of them.
    a_test: str | None


async def read_review_config(
    repository: GitRepository, base: str, change: Change
) -> tuple[ReviewConfig, Change]:
    """`base` is the base branch's tip. The change comes back with the files marked that it leaves out."""
    tree = await repository.tree(base)
    paths = (path for file in change.files for path in file.paths)
    folders = sorted({"", *(folder for path in paths for folder in folders_of(path))})
    rule_paths = _present(tree, folders, RULE_FILES)
    attribute_paths = _present(tree, folders, [_ATTRIBUTES])
    contents = await _read_through_links(repository, tree, [config.FILE, *rule_paths, *attribute_paths])
    stated = config.parse(contents[config.FILE]) if config.FILE in contents else Config()
    given = stated.model_fields_set
    checks, new, image, setups = stated.checks, set(), None, [stated.setup, stated.setup]
    if "checks" not in given:
        commits = [await _snapshot(repository, commit) for commit in (change.merge_base, change.head)]
        detected = detection.detect(*commits)
        checks, image = [each.check for each in detected], detection.image_for(detected)
        new = {each.check.name for each in detected if each.is_new}
        if "setup" not in given:
            old = [each for each in detected if not each.is_new]
            setups = [detection.setup_at(commits[0], old), detection.setup_at(commits[1], detected)]
    specs = [
        replace(
            await _described(repository, tree, check),
            standalone="checks" not in given,
            is_new=check.name in new,
        )
        for check in checks
    ]
    # CLAUDE.md is often a link to AGENTS.md, and the model need not read it twice.
    unique = {
        (posixpath.dirname(path), text): path for path, text in _texts(contents, rule_paths[::-1]).items()
    }
    review_config = ReviewConfig(
        checks=specs,
        setup=setups[1],
        setup_at_base=setups[0],
        image=stated.image or image,
        image_is_a_guess=stated.image is None,
        test_paths=stated.test_paths,
        rules={path: text for (_, text), path in reversed(unique.items())},
        trusts_ci="checks" in given and not checks,
        a_test=None
        if len(new) < len(checks)
        else await _a_test(repository, change, stated, with_head=not new),
    )
    exclusions = Exclusions(stated.ignore, _texts(contents, attribute_paths))
    marked = await asyncio.to_thread(tuple, map(exclusions.mark, change.files))
    return review_config, replace(change, files=marked)


async def _snapshot(repository: GitRepository, commit: str) -> Snapshot:
    tree = await repository.tree(commit)
    contents = await repository.read(tree, detection.telling_files(tree))
    return Snapshot(tree, _texts(contents, contents))


async def _described(repository: GitRepository, tree: Tree, check: config.Check) -> CheckSpec:
    contents = await repository.read(tree, commands.files_named(check, tree))
    return commands.describe(check, _texts(contents, contents))


async def _a_test(
    repository: GitRepository, change: Change, stated: Config, *, with_head: bool
) -> str | None:
    patterns = GitIgnoreSpec.from_lines(TEST_PATHS if stated.test_paths is None else stated.test_paths)
    paths = [*await repository.tree(change.merge_base), *(file.path for file in change.files if with_head)]
    candidates = (path for path in paths if not _NO_TEST.search(path) and patterns.match_file(path))
    return await asyncio.to_thread(next, candidates, None)


def governs_reviews(path: str) -> bool:
    parts = path.split("/")
    return (
        path == config.FILE
        or parts[-1] in (*RULE_FILES, _ATTRIBUTES)
        or not _AGENT_SETTINGS.isdisjoint(parts)
    )


def _present(tree: Tree, folders: Sequence[str], names: Sequence[str]) -> list[str]:
    return [path for folder in folders for name in names if (path := posixpath.join(folder, name)) in tree]


async def _read_through_links(
    repository: GitRepository, tree: Tree, paths: Sequence[str]
) -> dict[str, bytes]:
    """A link is followed once, and only to a file of the same commit."""
    contents = await repository.read(tree, paths)
    links = {
        path: posixpath.normpath(posixpath.join(posixpath.dirname(path), target.decode(errors="replace")))
        for path, target in contents.items()
        if not tree[path].is_file
    }
    targets = await repository.read(tree, links.values())
    if config.FILE in links and links[config.FILE] not in targets:
        raise config.BadConfig(
            f"{config.FILE} is a link to a file outside the repository. Commit the file itself."
        )
    return {path: content for path, content in contents.items() if path not in links} | {
        path: targets[target] for path, target in links.items() if target in targets
    }


def _texts(contents: Mapping[str, bytes], paths: Iterable[str]) -> dict[str, str]:
    return {path: contents[path].decode("utf-8-sig", errors="replace") for path in paths if path in contents}
