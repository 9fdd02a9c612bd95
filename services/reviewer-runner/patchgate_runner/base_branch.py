"""What the base branch says about a review: configuration, rules for the model, and files to leave out."""

import asyncio
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from patchgate_runner import detection
from patchgate_runner.config import file as config
from patchgate_runner.config.file import Config
from patchgate_runner.core.change import FileChange, folders_of
from patchgate_runner.core.exclusions import Exclusions
from patchgate_runner.git.repository import GitRepository, Tree

RULE_FILES = ("AGENTS.md", "CLAUDE.md", "REVIEW.md")
_ATTRIBUTES = ".gitattributes"
_AGENT_SETTINGS = {".claude", ".codex", ".agents", ".cursor", ".mcp.json"}


@dataclass(frozen=True)
class ReviewConfig:
    config: Config
    rules: dict[str, str]
    files: tuple[FileChange, ...]
    image_is_a_guess: bool


async def read_review_config(history: GitRepository, tree: Tree, files: Sequence[FileChange]) -> ReviewConfig:
    folders = sorted({"", *(folder for file in files for path in file.paths for folder in folders_of(path))})
    rule_paths = _present(tree, folders, RULE_FILES)
    attribute_paths = _present(tree, folders, [_ATTRIBUTES])
    contents = await _read_through_links(history, tree, [config.FILE, *rule_paths, *attribute_paths])
    stated = config.parse(contents[config.FILE]) if config.FILE in contents else Config()
    image_is_a_guess = stated.image is None
    if "checks" not in stated.model_fields_set:
        given = {key: getattr(stated, key) for key in stated.model_fields_set}
        stated = (await detect(history, tree)).model_copy(update=given)
    left_out = Exclusions(stated.ignore, _texts(contents, attribute_paths))
    marked = (
        await asyncio.to_thread(_marked, files, left_out) if len(files) > 50 else _marked(files, left_out)
    )
    # CLAUDE.md is often a link to AGENTS.md, and the model need not read it twice.
    unique = {
        (posixpath.dirname(path), text): path for path, text in _texts(contents, rule_paths[::-1]).items()
    }
    return ReviewConfig(
        stated, {path: text for (_, text), path in reversed(unique.items())}, marked, image_is_a_guess
    )


async def detect(history: GitRepository, tree: Tree) -> Config:
    contents = await history.read(tree, detection.telling_files(tree))
    return detection.detect(tree, _texts(contents, contents))


def governs_reviews(path: str) -> bool:
    parts = path.split("/")
    return (
        path == config.FILE
        or parts[-1] in (*RULE_FILES, _ATTRIBUTES)
        or not _AGENT_SETTINGS.isdisjoint(parts)
    )


def _marked(files: Sequence[FileChange], left_out: Exclusions) -> tuple[FileChange, ...]:
    return tuple(left_out.mark(file) for file in files)


def _present(tree: Tree, folders: Sequence[str], names: Sequence[str]) -> list[str]:
    return [path for folder in folders for name in names if (path := posixpath.join(folder, name)) in tree]


async def _read_through_links(history: GitRepository, tree: Tree, paths: Sequence[str]) -> dict[str, bytes]:
    """A link is followed once, and only to a file of the same commit."""
    contents = await history.read(tree, paths)
    links = {
        path: posixpath.normpath(posixpath.join(posixpath.dirname(path), target.decode(errors="replace")))
        for path, target in contents.items()
        if not tree[path].is_file
    }
    targets = await history.read(tree, links.values())
    if config.FILE in links and links[config.FILE] not in targets:
        raise config.BadConfig(
            f"{config.FILE} is a link to a file outside the repository. Commit the file itself."
        )
    return {path: content for path, content in contents.items() if path not in links} | {
        path: targets[target] for path, target in links.items() if target in targets
    }


def _texts(contents: Mapping[str, bytes], paths: Iterable[str]) -> dict[str, str]:
    return {path: contents[path].decode("utf-8-sig", errors="replace") for path in paths if path in contents}
