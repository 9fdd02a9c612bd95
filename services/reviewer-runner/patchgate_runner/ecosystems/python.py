"""Python: pytest and unittest."""

import json
import re
import shlex
import tomllib
from collections.abc import Collection, Sequence
from posixpath import dirname
from typing import Any

from patchgate_runner.config.file import Check
from patchgate_runner.core.checks import CheckSpec
from patchgate_runner.core.matching import family
from patchgate_runner.core.results import Results, merged
from patchgate_runner.ecosystems.base import PROBES, Ecosystem, Selection, Snapshot, at, command, probe
from patchgate_runner.formats import events, text

_TEST = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests?)\.py$")
_REQUIREMENTS = re.compile(
    r"(?:(?:dev|tests?)[-_])?requirements(?:[-_./](?:base|dev|tests?|testing))?\.txt|tests?/requirements\.txt"
)
_TEST_GROUPS = ("test", "tests", "testing", "dev")
_SAMPLED_TESTS = 20
_RECORDER = f"{PROBES}/python"
# A .pth file reaches Python however the check starts it, and whatever it does to PYTHONPATH.
_HOOK = f"import sys; sys.path.append({_RECORDER!r}); import _patchgate_hook; sys.path.pop()\n"
_INSTALL = f"""
hook() {{ printf %s {shlex.quote(_HOOK)} >"$1/patchgate.pth"; }}
mkdir -p {" ".join(f"$HOME/.local/lib/python3.{minor}/site-packages" for minor in range(7, 20))}
for site in $HOME/.local/lib/*/site-packages; do hook "$site"; done
find /src $HOME -maxdepth 6 \\( -name .git -o -name node_modules -o -name lib -o -name .cargo \\) -prune \\
    -o -name pyvenv.cfg -print | while read -r marker; do
    for site in "${{marker%/*}}"/lib/*/site-packages; do hook "$site"; done
done
"""


class Python(Ecosystem):
    test_paths = (
        *("test_*.py", "*_test.py", "test.py", "tests.py", "conftest.py", "pytest.ini", ".pytest.ini"),
        *("pytest.toml", "runtests.py", "run_tests.py"),
    )
    runner = command("pytest", r"py\.test", "unittest", r"manage\.py test", r"django test")
    linter = command("ruff", "flake8", "pylint", "mypy", "pyright", "black", "isort", "bandit", "pyflakes")

    def telling_files(self, paths: Collection[str]) -> list[str]:
        return ["pyproject.toml", "setup.py", "setup.cfg", *_tests(paths)[:_SAMPLED_TESTS]]

    def detect(self, commits: Sequence[Snapshot]) -> Check | None:
        paths = commits[0].paths
        packaged = "setup.py" in paths or "pyproject.toml" in paths
        # A stray test script does not make a Python project of a repository in another language.
        if not _tests(paths) or (not packaged and any(name in paths for name in ("go.mod", "Cargo.toml"))):
            return None
        has_src = any(path.startswith("src/") for commit in commits for path in commit.paths)
        source = "PYTHONPATH=src " if has_src else ""
        ways = {_unittest_discovery(commit) for commit in commits if _tests(commit.paths)}
        if len(ways) == 1 and (discovery := ways.pop()) and not any(map(_has_dependencies, commits)):
            return Check(name="unittest", run=f"{source}python3 -m unittest {discovery}")
        run = "python3 -m pytest -q --continue-on-collection-errors"
        return Check(name="pytest", run=f'PATH="$PWD/.venv/bin:$PATH" {source}{run}')

    def setup(self, commit: Snapshot, check: Check) -> list[str]:
        if check.name == "unittest":
            return []
        project = commit.table("pyproject.toml", tomllib.loads)
        needs = _needs(commit.paths, project)
        if "setup.py" in commit.paths or "project" in project or "build-system" in project:
            extras = [name for name in _TEST_GROUPS if at(project, "project", "optional-dependencies", name)]
            needs = ["-e", f".[{extras[0]}]" if extras else ".", *needs]
        return ["python3 -m venv .venv", shlex.join([".venv/bin/pip", "install", "-q", *needs, "pytest"])]

    def probes(self, check: CheckSpec, selection: Selection) -> dict[str, str]:
        whole = selection is None or any(not (test.file or test.name) for test in selection)
        chosen = None if whole else sorted({family(test)[1:] for test in selection or ()})
        return {
            f"{_RECORDER}/_patchgate_hook.py": probe("_patchgate_hook.py"),
            f"{_RECORDER}/_patchgate_recorder.py": probe("_patchgate_recorder.py"),
            f"{PROBES}/selection.json": json.dumps(chosen),
            f"{PROBES}/install/python": _INSTALL,
        }

    def read(self, recorded: Sequence[events.Event], output: str) -> Results:
        return events.read(recorded, "python")

    def read_text(self, output: str) -> Results:
        return merged([text.pytest(output), text.unittest(output)])


def _tests(paths: Collection[str]) -> list[str]:
    return [path for path in paths if path.endswith(".py") and _TEST.search(path)]


def _has_dependencies(commit: Snapshot) -> bool:
    project = commit.table("pyproject.toml", tomllib.loads)
    legacy = commit.texts.get("setup.py", "") + commit.texts.get("setup.cfg", "")
    declared = (at(project, "project", "dependencies"), at(project, "tool", "poetry"))
    return "install_requires" in legacy or any(declared) or bool(_needs(commit.paths, project))


def _needs(paths: Collection[str], project: dict[str, Any]) -> list[str]:
    """Arguments for pip: requirement files, and the first dependency group that is meant for tests."""
    files = [word for path in paths if _REQUIREMENTS.fullmatch(path) for word in ("-r", path)]
    for name in _TEST_GROUPS:
        if isinstance(group := at(project, "dependency-groups", name), list):
            return [*files, *(need for need in group if isinstance(need, str))]
    poetry = at(project, "tool", "poetry")
    groups = [at(poetry, "group", name, "dependencies") for name in _TEST_GROUPS]
    named = next(
        (group for group in (*groups, at(poetry, "dev-dependencies")) if isinstance(group, dict)), {}
    )
    return [*files, *named]


def _unittest_discovery(commit: Snapshot) -> str | None:
    """How unittest finds every test, if it can. It needs no installing, so such a review needs no network."""
    paths, tests = commit.paths, _tests(commit.paths)
    sampled = [commit.texts[path] for path in tests if path in commit.texts]
    if (
        any(path.endswith(("conftest.py", "pytest.ini")) for path in paths)
        or any("pytest" in source or "\ndef test" in f"\n{source}" for source in sampled)
        or not any("unittest" in source for source in sampled)
        or not all(path.rpartition("/")[2].startswith("test") for path in tests)
    ):
        return None
    folders = {dirname(path) for path in tests}
    if all(_importable(folder, paths) for folder in folders):
        return "discover"
    return f"discover -s {shlex.quote(folders.pop())}" if len(folders) == 1 else None


def _importable(folder: str, paths: Collection[str]) -> bool:
    return not folder or (f"{folder}/__init__.py" in paths and _importable(dirname(folder), paths))
