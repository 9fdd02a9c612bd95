"""What a Python project's tests need installed, as its CI, its tools and its manifests say."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from patchgate_runner.config import toml
from patchgate_runner.ecosystems.python import nox, tox
from patchgate_runner.ecosystems.snapshot import Snapshot, at
from patchgate_runner.formats.shell import words

_FOR_TESTS = ("test", "tests", "testing", "unit", "pytest")
_FOR_DEVELOPERS = ("dev", "develop", "development")
_REQUIREMENTS = re.compile(
    r"(?:(?:dev|tests?)[-_])?requirements(?:[-_./](?:base|dev|tests?|testing))?\.txt|tests?/requirements\.txt"
)
# What CI installs in order to start the tests, or for another purpose.
_TOOLS = re.compile(
    r"pip|pipx|uv|wheel|build|twine|virtualenv|poetry.*|pdm.*|hatch.*|tox.*|nox.*|pre-commit.*|codecov|coveralls"
    r"|check-manifest|ruff|flake8.*|black|isort|pylint"
)
_PLUGINS = {
    r"--cov\b": "pytest-cov",
    r"(?:-n|--numprocesses)[\"', =]+(?:auto|logical|\d)|--dist\b": "pytest-xdist",
    r"^asyncio_mode\b": "pytest-asyncio",
    r"--timeout\b": "pytest-timeout",
    r"^DJANGO_SETTINGS_MODULE\b": "pytest-django",
}
SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")


@dataclass
class Needs:
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    # The folders of a workspace's members, where all of them are wanted.
    members: list[str] = field(default_factory=list)


def pyproject(commit: Snapshot) -> dict[str, Any]:
    return commit.table("pyproject.toml", toml.loads)


def name_in(requirement: str) -> str | None:
    with suppress(InvalidRequirement):
        return canonicalize_name(Requirement(requirement).name)
    return None


def extras_of(commit: Snapshot) -> list[str]:
    project = pyproject(commit)
    declared = at(project, "project", "optional-dependencies") or at(project, "tool", "poetry", "extras")
    # The table may be a variable from anywhere in the script. Asking for an extra too many only warns.
    legacy = script if "extras_require" in (script := commit.texts.get("setup.py", "")) else ""
    in_cfg = tox.ini(commit, "setup.cfg").get("options.extras_require", {})
    return [*_keys(declared), *in_cfg, *re.findall(r"""["']([\w-]+)["']\]? *[:=]""", legacy)]


def groups_of(commit: Snapshot) -> dict[str, list[str] | None]:
    """Each with its requirements, or None for a standard group, which uv reads by itself."""
    tool = at(pyproject(commit), "tool")
    poetry = {
        name: at(tool, "poetry", "group", name, "dependencies") for name in _keys(at(tool, "poetry", "group"))
    }
    poetry.setdefault("dev", at(tool, "poetry", "dev-dependencies"))
    pdm = at(tool, "pdm", "dev-dependencies")
    groups: dict[str, list[str] | None] = {
        name: from_poetry(table) for name, table in poetry.items() if table
    }
    groups |= {name: _texts(pdm[name]) for name in _keys(pdm)}
    if legacy := _texts(at(tool, "uv", "dev-dependencies")):
        groups["dev"] = legacy
    return groups | dict.fromkeys(_keys(at(pyproject(commit), "dependency-groups")))


def needs_of(commit: Snapshot, commands: Sequence[str], *, every_default: bool = False) -> Needs:
    """`commands` are those of the CI job that tests it. Only what this commit declares is asked for.

    With `every_default`, it has all the groups that CI's tool installs unasked, and not only those for tests.
    """
    found, extras, groups = Needs(), extras_of(commit), groups_of(commit)
    _from_tox(commit, found)
    _from_hatch(commit, found, " ".join(commands))
    for arguments in nox.installs(commit.texts.get("noxfile.py", "")):
        _from_pip(arguments, commit, found)
    for command in commands:
        _from_command(command, commit, found, every_default)
    found.extras += [name for name in _FOR_TESTS if name in extras]
    found.groups += [name for name in _FOR_TESTS if name in groups]
    found.files = [path for path in found.files if path in commit.paths]
    found.constraints = [path for path in found.constraints if path in commit.paths]
    found.extras = [
        name for name in found.extras if canonicalize_name(name) in map(canonicalize_name, extras)
    ]
    found.groups = [name for name in found.groups if name in groups]
    if not (found.groups or found.files or set(found.extras) & {*_FOR_TESTS, *_FOR_DEVELOPERS}):
        found.groups = [name for name in _FOR_DEVELOPERS if name in groups]
        found.extras += [] if found.groups else [name for name in _FOR_DEVELOPERS if name in extras]
    found.files = found.files or [path for path in commit.paths if _REQUIREMENTS.fullmatch(path)]
    return Needs(*(list(dict.fromkeys(values)) for values in vars(found).values()))


def unpinned(requirement: str) -> str:
    return re.sub(r" *(?:==|~=|<)[^;]*", "", requirement)


def plugins_for(commit: Snapshot) -> list[str]:
    """Those that pytest's own settings would fail without."""
    sections = (
        re.findall(
            r"^\[(?:tool[.:])?pytest.*\n((?:(?!\[\w).*\n?)*)", commit.texts.get(path, ""), re.MULTILINE
        )
        for path in SETTINGS
    )
    settings = "\n".join(text for found in sections for text in found)
    return [plugin for sign, plugin in _PLUGINS.items() if re.search(sign, settings, re.MULTILINE)]


def testpaths(commit: Snapshot) -> list[str]:
    """The folders that pytest's own settings limit it to, each up to its first wildcard."""
    settings = "\n".join(commit.texts.get(path, "") for path in SETTINGS)
    found = re.search(r"^testpaths *=[ \t]*(\[[^\]]*\]|.*(?:\n[ \t].*)*)", settings, re.MULTILINE)
    named = re.findall(r"[\w./*-]+", found[1]) if found else []
    paths = [posixpath.normpath(re.sub(r"[^/]*\*.*", "", word)) for word in named]
    return [] if "." in paths else paths


def _from_command(command: str, commit: Snapshot, found: Needs, every_default: bool) -> None:
    if pip := re.search(r"\bpip3? install (.*)", command):
        _from_pip(words(pip[1]), commit, found)
    elif tool := re.search(
        r"\b(uv (?:sync|run)|poetry (?:install|sync)|pdm (?:install|sync))\b(.*)", command
    ):
        extras, groups = extras_of(commit), groups_of(commit)
        found.extras += _values(tool[2], "--extras?", "-E") + (extras if "--all-extras" in tool[2] else [])
        if "--all-packages" in tool[2]:
            patterns = _texts(at(pyproject(commit), "tool", "uv", "workspace", "members"))
            folders = (
                path.removesuffix("/pyproject.toml") for path in commit.texts if "/pyproject.toml" in path
            )
            found.members += [each for each in folders if any(fnmatchcase(each, glob) for glob in patterns)]
        named = _values(tool[2], "--group", "--only-group", "--with", "--only", "-d?G")
        if "--all-groups" in tool[2] or ":all" in named:
            named += [*groups, *(extras if ":all" in named else ())]
        found.extras += [name for name in named if name not in groups]
        if not re.search(r"--no-dev|--no-default-groups|--no-sync|--only|--prod", tool[2]):
            named += [name for name in groups if name in (*_FOR_TESTS, *_FOR_DEVELOPERS)]
            named += _default_groups(tool[1].split()[0], commit) if every_default else []
        left_out = _values(tool[2], "--no-group", "--without")
        found.groups += [name for name in named if name not in left_out]


def _default_groups(tool: str, commit: Snapshot) -> list[str]:
    settings, groups = at(pyproject(commit), "tool", tool), list(groups_of(commit))
    if tool == "uv":
        return groups if (named := at(settings, "default-groups")) == "all" else _texts(named)
    return [name for name in groups if not at(settings, "group", name, "optional")]


def _from_pip(arguments: Iterable[str], commit: Snapshot, found: Needs) -> None:
    remaining, before = iter(arguments), ""
    for word in remaining:
        if option := re.fullmatch(r"(-r|--requirement|--group|-c|--constraints?)=?(.*)", word):
            value = (option[2] or next(remaining, "")).replace("{toxinidir}/", "").replace("{tox_root}/", "")
            into = {"g": found.groups, "r": found.files, "c": found.constraints}[option[1].lstrip("-")[0]]
            into.append(posixpath.normpath(value))
        elif own := re.fullmatch(r"(?:-e ?)?\./?\[(.*)\]", word):
            found.extras += re.split(r" *, *", own[1])
        elif local := _local_package(word, commit, is_editable=before in ("-e", "--editable")):
            found.packages.append(local)
        elif re.fullmatch(
            r"-[fitpb]|--(?:(?:extra-)?index(?:-url)?|find-links|python|target|\S+-binary)", word
        ):
            # What follows an index of its own must not be asked of the public one.
            if "index" in word or word == "-i":
                return
            next(remaining, None)
        elif (
            (name := name_in(word))
            and not _TOOLS.fullmatch(name)
            and before not in ("-e", "--editable")
            and not re.search(r"@|\.(?:whl|gz|txt)$", word)
        ):
            # Of two mentions, the later is from the commit's own CI.
            found.packages = [
                *(each for each in found.packages if name_in(each) != name or ";" in each),
                word,
            ]
        before = word


def _local_package(word: str, commit: Snapshot, *, is_editable: bool) -> str | None:
    """Another folder of the repository, written so that no index is asked for its name."""
    found = re.fullmatch(r"([\w./-]+)(\[[\w, -]*\])?", word)
    if not (found and (is_editable or "/" in word)) or (folder := commit.beside(found[1])) == commit.folder:
        return None
    is_there = any(
        posixpath.join(folder, name) in commit.root.paths for name in ("pyproject.toml", "setup.py")
    )
    return f"-e {posixpath.normpath(found[1])}/{found[2] or ''}" if is_there else None


def _from_tox(commit: Snapshot, found: Needs) -> None:
    for line in tox.setting(commit, "deps"):
        _from_pip(words(line) if line.startswith("-") else [line], commit, found)
    found.extras += _split(tox.setting(commit, "extras"))
    found.groups += _split(tox.setting(commit, "dependency_groups"))


def _from_hatch(commit: Snapshot, found: Needs, ci: str) -> None:
    environments = at(pyproject(commit), "tool", "hatch", "envs") or commit.table(
        "hatch.toml", toml.loads
    ).get("envs")
    names = [*re.findall(r"hatch run (?:\+\S+ )*([\w-]+):", ci), "hatch-test", "test", "default"]
    for table in [at(environments, name) for name in dict.fromkeys(names)]:
        _from_pip(_texts(at(table, "dependencies")) + _texts(at(table, "extra-dependencies")), commit, found)
        found.extras += _texts(at(table, "features"))
        found.groups += _texts(at(table, "dependency-groups"))


def from_poetry(table: Any) -> list[str]:
    """As standard requirements. One with a path or a source is for Poetry itself."""

    def requirement(name: str, value: Any) -> Iterator[str]:
        version = value if isinstance(value, str) else str(at(value, "version") or "")
        extras = ",".join(_texts(at(value, "extras")))
        if not (isinstance(value, dict) and {"path", "git", "url", "source"} & value.keys()):
            plain = name + (f"[{extras}]" if extras else "")
            bounded = plain + _bounds(version.replace(" ", ""))
            yield bounded if name_in(bounded) and not at(value, "python") else plain

    return [text for name in _keys(table) if name != "python" for text in requirement(name, table[name])]


def _bounds(version: str) -> str:
    """Poetry's `^1.2`, `~1.2` and bare `1.2`. Any other is standard already."""
    if found := re.fullmatch(r"([\^~])(\d{1,9}(?:\.\d{1,9})*)", version):
        parts = found[2].split(".")
        first = next((index for index, part in enumerate(parts) if int(part)), len(parts) - 1)
        return f">={found[2]},=={'.'.join(parts[: first + 1 if found[1] == '^' else 2])}.*"
    return f"=={version}" if version[:1].isdigit() else version


def _values(arguments: str, *options: str) -> list[str]:
    return _split(re.findall(rf"(?<!\S)(?:{'|'.join(options)})[ =]?[\"']?([\w:,.-]+)", arguments))


def _split(lines: Iterable[str]) -> list[str]:
    return [name for line in lines for name in re.split(r"[,\s]+", line) if name]


def _keys(table: Any) -> list[str]:
    return list(table) if isinstance(table, dict) else []


def _texts(values: Any) -> list[str]:
    return [value for value in values if isinstance(value, str)] if isinstance(values, list) else []
