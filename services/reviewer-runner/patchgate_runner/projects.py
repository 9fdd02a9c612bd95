"""Which projects a review runs, from the base branch's configuration or else by detection."""

import asyncio
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from patchgate_runner import manifests
from patchgate_runner.config.file import Check, Config
from patchgate_runner.core.change import Change
from patchgate_runner.core.checks import CheckSpec
from patchgate_runner.core.projects import Project, Recipe, is_inside
from patchgate_runner.core.stage import StageResult
from patchgate_runner.core.wording import listed
from patchgate_runner.ecosystems import commands, detection
from patchgate_runner.ecosystems.base import Plan
from patchgate_runner.ecosystems.registry import TEST_PATHS, matching
from patchgate_runner.ecosystems.snapshot import Snapshot
from patchgate_runner.git.repository import GitRepository, Tree

# Source that has tests of its own, as against scripts and data that the tests of other source use.
_COMPILED_OR_RUN = {
    *(".py", ".ts", ".tsx", ".go", ".rs", ".java", ".kt", ".scala", ".rb", ".php", ".cs", ".fs", ".swift"),
    *(".zig", ".ex", ".exs", ".erl", ".hs", ".ml", ".dart", ".lua", ".clj", ".jl"),
}
_NO_TESTS = (
    "",
    ".md",
    ".rst",
    ".txt",
    ".json",
    ".yml",
    ".yaml",
    ".toml",
    ".csv",
    ".png",
    ".html",
    ".xml",
    ".ini",
)


@dataclass(frozen=True)
class Projects:
    running: list[Project]
    # The names of those that the change cannot affect.
    unaffected: list[str]
    # A test that nothing would run, of a kind that matters to this change.
    untested: str | None = None
    # What the review says of files that are past a limit.
    unread: StageResult = field(default_factory=StageResult)


async def projects_for(
    repository: GitRepository, tree: Tree, stated: Config, change: Change, untrusted: bool = False
) -> Projects:
    """`tree` is that of the base branch's tip, from which `stated` comes."""
    if "checks" in stated.model_fields_set:
        named = await _files_named(repository, tree, stated)
        return Projects(_configured(stated, named), [], unread=_about_unread(named.unread, []))
    base = await snapshot(repository, change.merge_base)
    # A fork's manifests choose no setup, image or service.
    head = base if untrusted else await snapshot(repository, change.head)
    changed = [path for file in change.files for path in file.paths]
    found = await asyncio.to_thread(detection.detect, base, head, changed)
    affected = detection.affected(found, changed) if changed else found
    running = [await detected(each, stated, base, head) for each in affected]
    unaffected = [each.name for each in found if each not in affected]
    untested = await asyncio.to_thread(_untested, found, stated, base, changed)
    unread = _about_unread(base.unread | head.unread, changed)
    return Projects(running or await configured(repository, tree, stated), unaffected, untested, unread)


async def snapshot(repository: GitRepository, commit: str) -> Snapshot:
    tree = await repository.tree(commit)
    return await manifests.read(repository, tree, await asyncio.to_thread(detection.telling_files, tree))


async def configured(repository: GitRepository, tree: Tree, stated: Config) -> list[Project]:
    return _configured(stated, await _files_named(repository, tree, stated))


def _configured(stated: Config, named: Snapshot) -> list[Project]:
    """Neighbouring checks with the same image, setup and services share a checkout."""

    def environment(check: Check) -> Recipe:
        setup = tuple(stated.setup if check.setup is None else check.setup)
        services = tuple(stated.services if check.services is None else check.services)
        env = {**stated.env, **(check.env if check.setup or check.services else {})}
        return Recipe((), setup, setup, check.image or stated.image, False, services, tuple(env.items()))

    projects: list[Project] = []
    for recipe, group in groupby(stated.checks, environment):
        checks = tuple(_described(check, named) for check in group)
        name = checks[0].name if projects else ""
        projects.append(Project(name, checks[0].cwd, (replace(recipe, checks=checks),)))
    # The model's tools and reproductions need the setup even where there is no check.
    return projects or [Project(recipes=(environment(Check(name="none", run="true")),))]


async def detected(found: detection.Found, stated: Config, base: Snapshot, head: Snapshot) -> Project:
    """What the repository does state wins over what is detected."""
    given = stated.model_fields_set

    def recipe(plan: Plan) -> Recipe:
        setup = stated.setup if "setup" in given else found.setup(plan, head)
        at_base = stated.setup if "setup" in given else [] if found.is_new else found.setup(plan, base)
        specs = (commands.describe(check, base.texts) for check in found.checks(plan))
        return Recipe(
            checks=tuple(replace(spec, standalone=True, is_new=found.is_new) for spec in specs),
            setup=tuple(setup),
            setup_at_base=tuple(at_base),
            image=stated.image or plan.image,
            image_is_a_guess=stated.image is None,
            services=tuple(stated.services if "services" in given else plan.services),
            env=tuple({**plan.env, **stated.env}.items()),
            caveat=plan.caveat,
        )

    distinct: dict[Recipe, Recipe] = {}
    for each in await asyncio.to_thread(list, map(recipe, found.plans)):
        distinct.setdefault(replace(each, caveat=""), each)
    return Project(found.name, found.folder, tuple(distinct.values()))


async def _files_named(repository: GitRepository, tree: Tree, stated: Config) -> Snapshot:
    paths = dict.fromkeys(path for check in stated.checks for path in commands.files_named(check, tree))
    return await manifests.read(repository, tree, paths)


def _described(check: Check, named: Snapshot) -> CheckSpec:
    return commands.describe(check, {p: named.texts[p] for p in commands.files_named(check, named.texts)})


def _about_unread(unread: Mapping[str, str], changed: Sequence[str]) -> StageResult:
    """Without its manifest, a changed project's tests may be missed. Other files only refine how they run."""
    needed, others, result = list[str](), list[str](), StageResult()
    for path, limit in unread.items():
        is_changed = any(is_inside(each, posixpath.dirname(path)) for each in changed)
        (needed if is_changed and manifests.kind_of(path).endswith("manifests") else others).append(
            f"{path} {limit}"
        )
    if needed:
        result.omissions.append(
            f"Tests may have been missed, since {listed(needed)}. "
            "Make it smaller, or state `setup` and `checks` in .patchgate.toml."
        )
    if others:
        result.notes.append(
            f"Not read to learn how tests are run: {listed(others)}. "
            "If they run wrongly, give their own commands in .patchgate.toml."
        )
    return result


def _untested(
    found: Sequence[detection.Found], stated: Config, base: Snapshot, changed: Sequence[str]
) -> str | None:
    """With no project at all, any test. Otherwise one in a language that the change touches."""
    is_test = matching(tuple(TEST_PATHS if stated.test_paths is None else stated.test_paths))
    known = [each for each in found if not each.is_new]

    def is_run(path: str, projects: Sequence[detection.Found]) -> bool:
        return any(
            is_inside(path, each.folder) and path.endswith(each.ecosystem.suffixes) for each in projects
        )

    touched = {posixpath.splitext(path)[1] for path in changed if not is_run(path, found)} & _COMPILED_OR_RUN
    for path in (*base.paths, *(() if found else changed)):
        suffix = posixpath.splitext(path)[1]
        matters = suffix in touched if known else suffix not in _NO_TESTS and not path.endswith("__init__.py")
        if matters and not is_run(path, known) and is_test(path):
            return path
    return None
