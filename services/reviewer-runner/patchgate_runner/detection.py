"""Setup and checks for a repository that does not state its own, from the files at its root."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Collection, Mapping
from posixpath import dirname
from typing import Any

from patchgate_runner.config.file import Check, Config

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "package.json")
_PYTHON_TEST = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests?)\.py$")
_REQUIREMENTS = re.compile(
    r"(?:(?:dev|tests?)[-_])?requirements(?:[-_./](?:base|dev|tests?|testing))?\.txt|tests?/requirements\.txt"
)
_NODE_TEST = re.compile(r"(?:^test/.*|[._-]test)\.[cm]?js$")
_TEST_GROUPS = ("test", "tests", "testing", "dev")
_SAMPLED_TESTS = 20

Paths = Collection[str]
Texts = Mapping[str, str]


def telling_files(paths: Paths) -> list[str]:
    """The files whose text `detect` needs."""
    return [*_MANIFESTS, *_python_tests(paths)[:_SAMPLED_TESTS]]


def detect(paths: Paths, texts: Texts) -> Config:
    found = [config for stack in (_python, _node, _go, _rust) if (config := stack(paths, texts))]
    return Config(
        # The default image has Python, and so have the images of the other languages.
        image=next((config.image for config in found if config.image), None),
        setup=[command for config in found for command in config.setup],
        checks=[check for config in found for check in config.checks],
    )


def _python_tests(paths: Paths) -> list[str]:
    return [path for path in paths if path.endswith(".py") and _PYTHON_TEST.search(path)]


def _python(paths: Paths, texts: Texts) -> Config | None:
    tests = _python_tests(paths)
    packaged = "setup.py" in paths or "pyproject.toml" in paths
    # A stray test script does not make a Python project of a repository in another language.
    if not tests or (not packaged and any(name in paths for name in ("go.mod", "Cargo.toml"))):
        return None
    project = _table(tomllib.loads, texts.get("pyproject.toml", ""))
    needs = _python_needs(paths, project)
    has_dependencies = "install_requires" in texts.get("setup.py", "") + texts.get("setup.cfg", "") or any(
        (_at(project, "project", "dependencies"), _at(project, "tool", "poetry"), needs)
    )
    source = "PYTHONPATH=src " if any(path.startswith("src/") for path in paths) else ""
    discovery = _unittest_discovery(paths, texts, tests)
    if discovery and not has_dependencies:
        check = Check(name="unittest", run=f"{source}python3 -m unittest {discovery}")
        return Config(checks=[check])
    if "setup.py" in paths or "project" in project or "build-system" in project:
        extras = [name for name in _TEST_GROUPS if _at(project, "project", "optional-dependencies", name)]
        needs = ["-e", f".[{extras[0]}]" if extras else ".", *needs]
    run = "python3 -m pytest -q --continue-on-collection-errors --junitxml=.patchgate-junit.xml"
    return Config(
        setup=["python3 -m venv .venv", shlex.join([".venv/bin/pip", "install", "-q", *needs, "pytest"])],
        checks=[
            Check(
                name="pytest", run=f'PATH="$PWD/.venv/bin:$PATH" {source}{run}', report=".patchgate-junit.xml"
            )
        ],
    )


def _python_needs(paths: Paths, project: dict[str, Any]) -> list[str]:
    """Arguments for pip: requirement files, and the first dependency group that is meant for tests."""
    files = [word for path in paths if _REQUIREMENTS.fullmatch(path) for word in ("-r", path)]
    for name in _TEST_GROUPS:
        if isinstance(group := _at(project, "dependency-groups", name), list):
            return [*files, *(need for need in group if isinstance(need, str))]
    poetry = _at(project, "tool", "poetry")
    groups = [_at(poetry, "group", name, "dependencies") for name in _TEST_GROUPS]
    named = next(
        (group for group in (*groups, _at(poetry, "dev-dependencies")) if isinstance(group, dict)), {}
    )
    return [*files, *named]


def _unittest_discovery(paths: Paths, texts: Texts, tests: list[str]) -> str | None:
    """How unittest finds every test, if it can. It needs no installing, so such a review needs no network."""
    sampled = [texts[path] for path in tests if path in texts]
    if (
        any(path.endswith(("conftest.py", "pytest.ini")) for path in paths)
        or any("pytest" in text or "\ndef test" in f"\n{text}" for text in sampled)
        or not any("unittest" in text for text in sampled)
        or not all(path.rpartition("/")[2].startswith("test") for path in tests)
    ):
        return None
    folders = {dirname(path) for path in tests}
    if all(_importable(folder, paths) for folder in folders):
        return "discover"
    return f"discover -s {shlex.quote(folders.pop())}" if len(folders) == 1 else None


def _importable(folder: str, paths: Paths) -> bool:
    return not folder or (f"{folder}/__init__.py" in paths and _importable(dirname(folder), paths))


def _node(paths: Paths, texts: Texts) -> Config | None:
    if "package.json" not in texts:
        return None
    package = _table(json.loads, texts["package.json"])
    tool, install = "npm", "npm ci" if "package-lock.json" in paths else "npm install"
    if "pnpm-lock.yaml" in paths:
        tool, install = "corepack pnpm", "corepack pnpm install --frozen-lockfile"
    elif "yarn.lock" in paths:
        tool, install = "corepack yarn", "corepack yarn install"
    script = _at(package, "scripts", "test")
    if isinstance(script, str) and "no test specified" not in script:
        run = f"{tool} test"
    elif any(_NODE_TEST.search(path) for path in paths):
        run = "node --test"
    else:
        return None
    needed = any(package.get(key) for key in ("dependencies", "devDependencies", "workspaces"))
    return Config(image="node:22", setup=[install] if needed else [], checks=[Check(name="node", run=run)])


def _go(paths: Paths, texts: Texts) -> Config | None:
    if "go.mod" not in paths:
        return None
    setup = ["go mod download"] if "go.sum" in paths and "vendor/modules.txt" not in paths else []
    return Config(image="golang:1", setup=setup, checks=[Check(name="go", run="go test -v -count=1 ./...")])


def _rust(paths: Paths, texts: Texts) -> Config | None:
    if "Cargo.toml" not in paths:
        return None
    check = Check(name="cargo", run="cargo test --offline --workspace --no-fail-fast")
    return Config(image="rust:1", setup=["cargo fetch"], checks=[check])


def _table(load: Callable[[str], Any], text: str) -> dict[str, Any]:
    """A manifest that cannot be read is for its own tool to complain about, in the sandbox."""
    try:
        loaded = load(text)
    except (ValueError, RecursionError):
        return {}
    return loaded if isinstance(loaded, dict) else {}


def _at(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table
