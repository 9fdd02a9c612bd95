"""What is run in a repository that has no configuration."""

import json

import pytest

from patchgate_runner.config import file as config
from patchgate_runner.ecosystems import detection
from patchgate_runner.ecosystems.snapshot import Snapshot

UNITTEST = "import unittest\n"
PACKAGE = '[build-system]\nrequires = ["hatchling"]\n[project]\nname = "shop"\n'
PYTEST = {"tests/test_a.py": "def test_a(): pass", "pyproject.toml": PACKAGE}


def snapshot(files):
    return Snapshot(files, {path: files[path] for path in detection.telling_files(files)})


def projects(files):
    return detection.detect(snapshot(files), snapshot(files))


def detected(files):
    """The first plan of each project, which must also survive being written down."""
    found = detection.as_config(snapshot(files), [(each, each.plans[0]) for each in projects(files)])
    assert config.parse(config.dump(found).encode()) == found
    return found


def workflow(*steps, job=""):
    listed = "".join(f"      - {step if ': ' in step else f'run: {step}'}\n" for step in steps)
    text = f"on: [pull_request]\njobs:\n  test:\n    runs-on: ubuntu-latest\n{job}    steps:\n{listed}"
    return {".github/workflows/ci.yml": text}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"test_a.py": UNITTEST}, "python3 -m unittest discover"),
        (
            {"tests/test_a.py": UNITTEST, "src/a.py": ""},
            "PYTHONPATH=src python3 -m unittest discover -s tests",
        ),
        ({"package.json": '{"scripts": {"test": "node t.js"}}'}, "npm test"),
        ({"package.json": "{}", "a.test.js": ""}, "node --test"),
        ({"go.mod": "", "tools/test_release.py": UNITTEST}, "go test -count=1 ./..."),
    ],
)
def test_a_project_without_dependencies_needs_no_setup(files, command):
    found = detected(files)

    assert (found.setup, [check.run for check in found.checks]) == ([], [command])


@pytest.mark.parametrize(
    ("files", "asked_for"),
    [
        ({"test_a.py": "def test_a(): pass"}, "pytest"),
        ({"test_a.py": UNITTEST, "requirements.txt": "six"}, "'-r requirements.txt' pytest"),
        (
            PYTEST | {"pyproject.toml": PACKAGE + "[project.optional-dependencies]\ntest = ['six']"},
            "'-e .[test]'",
        ),
        (PYTEST | {"pyproject.toml": "[dependency-groups]\ndev = ['six>1']"}, "--group=dev"),
        (
            PYTEST | {"pyproject.toml": "[tool.poetry.group.dev.dependencies]\nsix = '^1.2'"},
            "'six>=1.2,==1.*'",
        ),
        (
            PYTEST | {"pyproject.toml": "[tool.pdm.dev-dependencies]\ntest = ['six']", "pdm.lock": ""},
            "pdm.lock",
        ),
        (PYTEST | {"pyproject.toml": "[tool.hatch.envs.test]\ndependencies = ['six']"}, "six pytest"),
        (PYTEST | {"tox.ini": "[testenv]\ndeps =\n  old: six<1\n  !old: attrs\n"}, "'-e .' attrs pytest"),
        (PYTEST | {"noxfile.py": "def tests(session):\n    session.install('six')\n"}, "six pytest"),
        (PYTEST | {"pytest.ini": "[pytest]\naddopts = --cov"}, "pytest pytest-cov"),
        (PYTEST | {"uv.lock": ""}, "uv sync -q --frozen"),
        (PYTEST | {"uv.lock": "", "pyproject.toml": PACKAGE + "dependencies = ['new']"}, "uv pip compile"),
        (
            PYTEST
            | workflow("pip install tox 'six==1.0' --index-url https://private.example secret", "pytest"),
            "six==1.0 pytest",
        ),
        (PYTEST | {"pyproject.toml": "[[tool.poetry.source]]\nname = 'private'"}, "poetry install"),
        (
            {
                "package.json": json.dumps({"scripts": {"test": "t"}, "dependencies": {"a": "1"}}),
                "package-lock.json": "",
            },
            "npm ci",
        ),
        ({"go.mod": "", "go.sum": ""}, "go mod download"),
        ({"Cargo.toml": ""}, "cargo fetch"),
    ],
)
def test_setup_installs_what_the_project_declares(files, asked_for):
    assert asked_for in "\n".join(detected(files).setup)


@pytest.mark.parametrize(
    ("arguments", "asked_for"),
    [
        (
            '*nox.project.dependency_groups(PYPROJECT, "checks")',
            "pytest | uv pip install -q -r - --group=checks",
        ),
        ('*PINS["tests"], os.environ.get("EXTRA", "other"), f"lib=={version}", "six"', "six pytest |"),
        ('"-r", os.path.join("requirements", "tests.txt")', "'-r requirements/tests.txt' pytest |"),
        ('"-c", pins, *["six", "attrs"]', "six attrs pytest |"),
        ('*(["six"] + session.posargs), "lib==" + version', "six pytest |"),
        ('"six<1" if old else "six", *(["attrs"] if new else [])', "six attrs pytest |"),
    ],
)
def test_only_text_that_nox_passes_on_as_it_is_names_a_package(arguments, asked_for):
    files = {
        "noxfile.py": f"def tests(\n    session,\n):\n    session.install({arguments})\n",
        "pyproject.toml": f"{PACKAGE}[dependency-groups]\nchecks = ['six']",
    }
    files |= {"requirements/tests.txt": ""} if "-r" in arguments else {}

    assert f"'-e .' {asked_for}" in "\n".join(detected(PYTEST | files).setup)


@pytest.mark.parametrize("files", [{}, {"a.py": "", "pyproject.toml": "= broken"}, {"package.json": "[1"}])
def test_nothing_is_guessed_where_there_are_no_tests(files):
    assert detected(files).checks == []


def test_ci_says_which_python_folder_variables_services_and_tests():
    job = """\
    strategy:
      matrix:
        python: ["3.9", "3.10", "3.12", "pypy3.10"]
    env: {MODE: test, TOKEN: "${{ secrets.TOKEN }}", FORCE_COLOR: 1}
    defaults: {run: {working-directory: api}}
    services:
      db: {image: "postgres:16", env: {POSTGRES_DB: shop}, ports: ["5544:5432"]}
"""
    setup = "{uses: actions/setup-python@v5, with: {python-version: '${{ matrix.python }}'}}"
    files = {
        "api/pyproject.toml": PACKAGE + 'requires-python = ">=3.10"',
        "api/tests/test_a.py": "",
        "api/scripts/test.sh": "alembic upgrade head\n"
        "SLOW=1 coverage run -m pytest -x -n 4 -m 'not live' tests",
        **workflow(setup, "bash scripts/test.sh", job=job),
    }
    found = detected(files)

    [check] = found.checks
    assert (check.cwd, found.services, found.image) == ("api", ["postgres"], "python:3.10")
    assert found.env == {"MODE": "test", "SLOW": "1", "POSTGRES_DB": "shop", "PGPORT": "5544"}
    assert check.run.endswith(
        "alembic upgrade head && python3 -m pytest -q --continue-on-collection-errors -m 'not live' tests"
    )
    assert "for python in 3.12 3.10 $(seq -f '~=3.%g.0,>=3.10' " in found.setup[0]


@pytest.mark.parametrize(
    "files",
    [
        {"manage.py": "", "requirements.txt": "django", "shop/tests.py": ""},
        PYTEST
        | {"tox.ini": "[testenv]\ncommands = coverage run manage.py test --noinput {posargs}"}
        | workflow("tox"),
    ],
)
def test_django_keeps_its_own_runner(files):
    assert "python3 manage.py test" in detected(files).checks[0].run


@pytest.mark.parametrize(
    ("step", "features"),
    [
        ("cargo test --features 'kv std'", "kv,std"),
        ("cargo hack test --feature-powerset --exclude-features std", "kv,nightly"),
        ("cargo test", "kv,std"),
    ],
)
def test_rusts_features_are_built_beside_the_default_ones(step, features):
    files = {"Cargo.toml": "[features]\ndefault = []\nstd = []\nkv = []\nnightly = []", **workflow(step)}

    assert [check.run.partition("--features=")[2] for check in detected(files).checks] == ["", features]
    assert "default features" in projects(files)[0].plans[-1].caveat


def test_a_submodules_own_tests_are_left_out():
    files = PYTEST | {".gitmodules": '[submodule "a"]\n\tpath = vendor/suite\n\turl = ../suite\n'}

    assert detected(files).checks[0].run.endswith(" --ignore=vendor/suite")


MONOREPO = {
    "pyproject.toml": "[tool.uv.workspace]\nmembers = ['libs/*']",
    "libs/money/pyproject.toml": PACKAGE.replace("shop", "Shop_Money"),
    "libs/money/test_money.py": "",
    "api/pyproject.toml": PACKAGE + "dependencies = ['shop-money>=1']",
    "api/tests/test_api.py": "",
    "web/package.json": '{"scripts": {"test": "node --test"}}',
    "examples/demo/go.mod": "",
}


@pytest.mark.parametrize(
    ("changed", "folders"),
    [
        ("web/app.js", ["web"]),
        ("api/app.py", ["api"]),
        ("libs/money/money.py", ["api", "libs/money"]),
        ("pyproject.toml", ["api", "libs/money", "web"]),
        ("README.md", []),
    ],
)
def test_a_change_runs_the_projects_that_it_can_affect(changed, folders):
    assert [each.folder for each in detection.affected(projects(MONOREPO), [changed])] == folders


def test_a_project_at_the_root_is_not_run_for_a_change_to_one_of_another_kind():
    found = projects(PYTEST | {"web/package.json": MONOREPO["web/package.json"]})

    assert [each.folder for each in detection.affected(found, ["web/app.js"])] == ["web"]


def test_a_package_of_the_same_repository_is_installed_by_its_path_and_each_project_has_its_image():
    api, _, web = detected(MONOREPO).checks

    assert "'-e ../libs/money/'" in "".join(api.setup) and web.image == "node:22"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[",
        "on: push\njobs: 7",
        "on: push\njobs: {a: {steps: [7, {run: [], with: 3}], strategy: x}}",
        "[" * 9000,
    ],
    ids=["empty", "broken", "no jobs", "odd steps", "nested"],
)
def test_a_workflow_that_cannot_be_read_is_passed_over(text):
    assert len(detected(PYTEST | {".github/workflows/ci.yml": text}).checks) == 1


def test_extras_that_setup_py_keeps_in_a_variable_are_installed():
    script = 'MORE = {"tests": ["simplejson"], "docs": ["sphinx"]}\nsetup(extras_require=MORE)\n'
    found = detected({"setup.py": script, "tests/test_a.py": "def test_a(): pass"})

    assert "-e .[tests]" in "\n".join(found.setup)
