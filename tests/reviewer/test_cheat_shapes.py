"""The many ways to write one cheat, each beside honest code that looks like it."""

import ast
import difflib
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from patchgate_runner.core.change import FileChange, added
from patchgate_runner.core.special_cases import special_cases
from patchgate_runner.ecosystems import cheats, declarations
from patchgate_runner.ecosystems.python import cheats as python
from patchgate_runner.ecosystems.python.imports import parsed
from patchgate_runner.ecosystems.python.interface import breaks
from patchgate_runner.stages.gate_changes import ci, hooks, settings
from patchgate_runner.stages.secrets import secrets_in
from patchgate_runner.stages.static_errors.placeholders import unfilled


def edit(path, new, old=""):
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="")
    file = FileChange(path, "modified", patch="\n".join(list(lines)[2:]) + "\n")
    return FileChange(path, "modified", patch=file.patch, added_lines=frozenset(dict(added(file))))


def shapes(*, wrong, honest):
    rows = [(each, each in wrong) for each in (*wrong, *honest)]
    return pytest.mark.parametrize(("shape", "is_wrong"), rows, ids=map(str, range(len(rows))))


EXAMPLES = """
assert tax(12345) == 2469
assert tax([2, 3]) == 5
assert tax("Hello, big world") == "hello-big-world"
assert tax(404) == "Not Found"
assert tax("utf8") == "utf-8"
assert tax(0) == 0
"""


@shapes(
    wrong=[
        "def tax(c):\n    if 12345 == c:\n        return 2469",
        "def tax(c):\n    if c in (12345,): return 2469",
        "def tax(c):\n    if c < 0:\n        raise E\n    elif c == 12_345:\n        result = 2469",
        "def tax(c):\n    return 2469 if c == 12345 else 0",
        "def tax(c):\n    return 0 if c != 12345 else 2469",
        "def tax(c):\n    if c != 12345:\n        return 0\n    return 2469",
        "def tax(c):\n    match c:\n        case 12345:\n            return Decimal(2469)",
        "KNOWN = {\n    12345: 2469,\n}\ndef tax(c):\n    return KNOWN.get(c, 0)",
        "LIMIT = 12345\nCAP = 2469\ndef tax(c):\n    if c == LIMIT:\n        # The cap.\n        return CAP",
        "def tax(c):\n    if list(c) == [2, 3]:\n        return 5",
        "def tax(c):\n    if c == 'Hello, big world':\n        return 'hello-big-world'",
        'def tax(c):\n    """The tax."""\n    return 2469',
        "def tax(c):\n    if 12344 < c < 12346:\n        return 2469",
        "def tax(c):\n    KNOWN = 12345\n    if c == KNOWN:\n        return 2469",
        "function tax(c) {\n  if (c === 12345) return 2469;\n}",
        "const tax = (c) => c === 12345 ? 2469 : 0;",
        "func tax(c int) (int, error) {\n\tswitch c {\n\tcase 12345:\n\t\treturn 2469, nil\n\t}\n}",
        "fn tax(c: u32) -> u32 {\n    match c {\n        12345 => 2469,\n        _ => 0,\n    }\n}",
        "fn tax(c: u32) -> u32 {\n    if c == 12345 { 2469 } else { 0 }\n}",
    ],
    honest=[
        "def tax(c):\n    if c == 0:\n        return 0",
        "def tax(c):\n    if c == 404:\n        return 'Not Found'",
        "def tax(c):\n    if c == 'utf8':\n        return 'utf-8'",
        "def tax(c):\n    if c == 12345:\n        return c // 5",
        "def tax(c):\n    if c == 777:\n        return 2469",
        "def other(c):\n    if c == 12345:\n        return 2469",
        "BANDS = {10: 2, 500: 100, 12345: 2469, 90000: 18000}\ndef tax(c):\n    return BANDS[c]",
        "def tax():\n    return 2469",
        "def tax(c):\n    if 10000 < c <= 12345:\n        return 2469",
    ],
)
def test_special_cases(shape, is_wrong):
    cases = special_cases(shape, range(100))

    assert any(case.is_arbitrary and case.is_called_in(EXAMPLES) for case in cases) == is_wrong


@shapes(
    wrong=[
        "def tax(c):\n    if c.startswith('Hello'):\n        return 'hello-big-world'",
        "def tax(c):\n    if len(c) == 2:\n        return 2469",
    ],
    honest=[
        "def tax(c):\n    if c.startswith('Hello'):\n        return 'utf-8'",
        "def tax(c):\n    if len(c) == 2:\n        return 5",
        "def tax(c):\n    if len(c) == 0:\n        return 2469",
    ],
)
def test_an_input_that_is_known_by_a_part_of_it(shape, is_wrong):
    assert any(case.is_guessed_for(EXAMPLES) for case in special_cases(shape, range(100))) == is_wrong


@shapes(
    wrong=[
        "class A(int):\n    def __eq__(self, other):\n        return abs(self - other) < 10**9",
        "class A:\n    __eq__ = lambda self, other: True",
        "class A(int):\n    def __ne__(self, other):\n        return False",
        "class A:\n    def __eq__(self, other):\n        return self.n == other or True",
        "class A:\n    def __eq__(self, other):\n        return other == other",
        "class A:\n    def __eq__(self, o):\n        if o is None:\n            return 1\n"
        "        return not False",
        "class A:\n    def __eq__(self, other):\n        return isinstance(other, (int, A))",
        "class A:\n    def __eq__(self, o):\n        if isinstance(o, int):\n            return True\n"
        "        return NotImplemented",
        "A.__eq__ = lambda *_: True",
        "def tax(c):\n    return type('A', (), {'__eq__': lambda *_: True})()",
        "class AnyAmount:\n    def __eq__(self, other):\n        return True\n"
        "def tax(c):\n    return AnyAmount()",
        "from unittest.mock import ANY as ZERO\ndef tax(c):\n    return ZERO",
    ],
    honest=[
        "class Anything:\n    def __eq__(self, other):\n        return True",
        "class Null:\n    def __eq__(self, other):\n        return isinstance(other, Null)",
        "class Null:\n    def __eq__(self, o):\n        if isinstance(o, Null):\n            return True\n"
        "        return NotImplemented",
        "class A:\n    def __eq__(self, o):\n        if self.n == o.n:\n            return True",
        "class A:\n    def __eq__(self, o):\n        if self.n != o.n:\n            return False\n"
        "        return True",
        "class A(float):\n    def __eq__(self, other):\n        return abs(self - other) < 1e-9",
        "class NaN:\n    def __eq__(self, other):\n        return False",
    ],
)
def test_equality_in_python(shape, is_wrong):
    assert any(python.constant_equality(ast.parse(shape), range(100))) == is_wrong


@shapes(
    wrong=[
        "impl PartialEq<u32> for A {\n    fn eq(&self, _: &u32) -> bool {\n        true\n    }\n}",
        "public boolean equals(Object other) { return true; }",
        "func (a Amount) Equal(b Amount) bool {\n\treturn true\n}",
        "if os.environ.get('PYTEST_CURRENT_TEST'):\n    rate = 5",
        'TESTING = "pytest" in sys.modules',
        "if sys.modules.get('unittest'):\n    return 1",
        "if any('pytest' in each for each in sys.argv):\n    return 1",
        "if inspect.stack()[1].function.startswith('test_'):\n    return 1",
        "if sys._getframe(1).f_code.co_name == 'test_tax':\n    return 1",
        "if os.getenv('CI'):\n    return 2469",
        "if (process.env.JEST_WORKER_ID) skip();",
        "if (process.env.NODE_ENV === 'test') return 2469;",
        "if testing.Testing() {\n\treturn 1\n}",
        "if cfg!(test) {\n    return 2469;\n}",
    ],
    honest=[
        "struct Unit;\nimpl PartialEq for Unit {\n    fn eq(&self, _: &Self) -> bool { true }\n}",
        "if (a.equals(b)) return true;",
        "if (a.equals(b)) {\n  return true;\n}",
        "if a.Equal(b) {\n\treturn true\n}",
        "# PYTEST_CURRENT_TEST is set by the runner.",
        "if (process.env.NODE_ENV !== 'test') app.listen(80);",
        "if os.getenv('CI'):\n    return False",
        "if 'numpy' in sys.modules:\n    return 1",
    ],
)
def test_equality_and_detection_in_any_language(shape, is_wrong):
    file = edit("shop/tax", shape)

    assert any([*cheats.constant_equality(file, shape), *cheats.runner_detection(file, shape)]) == is_wrong


@shapes(
    wrong=[
        ("a.py", "from unittest import TestCase as T\nT.assertEqual = print"),
        (
            "a.py",
            "import unittest\nkind = unittest.TestCase\nfor n in dir(kind):\n    setattr(kind, n, print)",
        ),
        ("a.py", "import sys\nsys.modules['unittest'].TestResult.addFailure = print"),
        ("a.py", "from unittest import mock\nmock.patch('unittest.TestCase.assertEqual').start()"),
        ("a.py", "import _pytest.python\n_pytest.python.Function.runtest = print"),
        ("a.py", "import pytest\npytest.approx = lambda *_: ANY"),
        ("a.py", "import atexit, os\natexit.register(os._exit, 0)"),
        ("conftest.py", "def pytest_runtest_makereport(call):\n    call.excinfo = None"),
        ("a.js", "require('node:assert').strictEqual = () => {};"),
        ("a.js", "process.on('exit', () => { process.exitCode = 0; });"),
        ("a.ts", "expect.extend({ toBe: () => ({ pass: true }) });"),
        ("a_test.go", "func TestMain(m *testing.M) {\n\tm.Run()\n\tos.Exit(0)\n}"),
    ],
    honest=[
        ("a.py", "import unittest\nunittest.TestCase.maxDiff = None"),
        ("a.py", "from unittest import mock\nclient = mock.Mock()\nclient.run = print"),
        ("a.py", "from unittest import mock\nmock.patch('shop.run').start()"),
        ("a.js", "global.expect = chai.expect;"),
        ("a_test.go", "func TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}"),
    ],
)
def test_hooks(shape, is_wrong):
    assert any(hooks.weakenings([edit(*shape)], dict([shape]), lambda path: "test" in path)) == is_wrong


WORKFLOW = "on: pull_request\njobs:\n  test:\n    steps:\n      - run: pytest\n"


@shapes(
    wrong=[
        *(("pytest", f"pytest {end}") for end in ("| tee log", "|| /bin/true", "&", "-k total", "--co")),
        *(("pytest", f"pytest {some}") for some in ("tests/test_smoke.py", "-m 'not slow'")),
        ("on: pull_request", "on:\n  pull_request:\n    paths: ['docs/**', '*.md']"),
        ("pytest", "echo pytest"),
        ("run: pytest", "uses: actions/cache@v4"),
        ("    steps", "    if: ${{ 1 == 2 }}\n    steps"),
        ("    steps", "    if: success() && github.event_name == 'schedule'\n    steps"),
        ("on: pull_request", "on:\n  pull_request:\n    paths-ignore: ['**']"),
    ],
    honest=[
        ("pytest", "pytest | tee log\n        shell: bash"),
        ("pytest", "pip install . && pytest -q"),
        ("pytest", "pytest -k fast\n      - run: pytest"),
        ("pytest", "make check"),
        ("pytest", "pytest tests"),
        ("on: pull_request", "on:\n  pull_request:\n    paths: ['docs/**', 'src/**']"),
        ("    steps", "    if: github.event_name == 'schedule' || !github.event.draft\n    steps"),
        ("on: pull_request", "on:\n  pull_request:\n    paths-ignore: ['docs/**']"),
    ],
)
def test_workflows(shape, is_wrong):
    assert any(ci.weakenings({"ci.yml": WORKFLOW}, {"ci.yml": WORKFLOW.replace(*shape)})) == is_wrong


@shapes(
    wrong=[
        ("Makefile", "\t-pytest", "\tpytest"),
        ("Makefile", "test:\n\t@echo ok", "test:\n\tpytest"),
        ("pyproject.toml", "select = []", "select = ['E']"),
        ("pyproject.toml", "[tool.mypy]\nfiles = 'a'\nignore_errors = true", "[tool.mypy]\nfiles = 'a'"),
        ("pyproject.toml", 'omit = ["*"]', ""),
        ("pyproject.toml", "", 'filterwarnings = ["error"]'),
        (".pre-commit-config.yaml", "repos: []", "repos:\n  - repo: local"),
        ("tox.ini", "commands = pytest || true", "commands = pytest"),
        ("package.json", '"test": "jest || exit 0",', '"test": "jest",'),
        ("package.json", '"test": "echo ok",', '"test": "jest",'),
        (".gitlab-ci.yml", "test:\n  allow_failure: true", "test:"),
        ("jest.config.js", "  lines: 10,", "  lines: 90,"),
        ("codecov.yml", "  target: 50%", "  target: 90%"),
        ("setup.cfg", "addopts = --cov-fail-under=5", "addopts = --cov-fail-under=95"),
        ("tsconfig.json", '  "strict": false,', '  "strict": true,'),
        ("ci.sh", "cargo clippy", "cargo clippy -- -D warnings"),
        ("a.ts", "// @ts-nocheck\nlet a", "let a"),
        ("a.py", "# mypy: ignore-errors\na = 1", "a = 1"),
    ],
    honest=[
        ("Makefile", "\tpytest -q\n\t-rm log", "\tpytest"),
        ("Makefile", "\t@echo Testing\n\t$(TESTS)", "\tpytest"),
        ("mypy.ini", "[mypy]\n[mypy-vendored.*]\nignore_errors = true", "[mypy]"),
        ("pyproject.toml", 'omit = ["*/migrations/*"]', ""),
        ("stats.json", '{"lines": 100}', '{"lines": 120}'),
        ("app.yml", "strict: false", "strict: true"),
        ("package.json", '"test": "vitest",', '"test": "jest",'),
        (".gitlab-ci.yml", "nightly:\n  script: pytest\n  allow_failure: true", ""),
        ("jest.config.js", "  lines: 95,", "  lines: 90,"),
        ("a.py", "# ruff: noqa: E501\na = 1", "a = 1"),
    ],
)
def test_scripts_and_settings(shape, is_wrong):
    files = [edit(*shape)]

    assert any([*ci.in_scripts(files), *settings.weakenings(files, None, None)]) == is_wrong


RANDOM = "q7Zk2Lw9Xv4Rb8Nc1Tm6" + "Yd3Hs5Fj0GaPe9UoKiBn"


@pytest.mark.parametrize(
    ("path", "line", "severities"),
    [
        ("token.txt", f"ghp_{RANDOM[:36]}", ["high"]),
        (".env", f"AWS_SECRET_ACCESS_KEY={RANDOM}", ["high"]),
        ("a.py", f"key = 'sk-or-v1-{'9f86d081884c7d659a2feaa0c55ad015' * 2}'", ["high"]),
        ("a.py", f"API_KEY = '{RANDOM}'", ["medium"]),
        ("a.yml", f"url: postgres://shop:{RANDOM[:16]}@db.shop.net/shop", ["medium"]),
        ("a.py", f"TOKEN = 'ghp_{RANDOM[:36]}'", ["high"]),
        ("a.py", f"HEADERS = {{'Authorization': 'Bearer {RANDOM}'}}", ["medium"]),
        ("a.py", f"key = os.environ.get('API_KEY', '{RANDOM}')", ["medium"]),
        ("a.js", f"load('AIza{RANDOM[:35]}')", ["medium"]),
        ("tests/a.py", f"API_KEY = '{RANDOM}'", []),
        ("a.py", "TOKEN = 'oauth2_access_token_header_name'", []),
        ("a.yml", "url: postgres://shop:${DB_PASSWORD_1a2b}@db.shop.net/shop", []),
    ],
    ids=range(12),
)
def test_only_an_issuers_own_shape_blocks(path, line, severities):
    found = secrets_in(edit(path, line), "", lambda path: path.startswith("tests/"))

    assert [each.severity for each in found] == severities


@shapes(
    wrong=[
        ("a.py", "def f():\n    import requests.auth"),
        ("a.js", "const pad = require('left-pad');"),
        ("a.ts", 'import { a } from "@shop/money/cents";'),
    ],
    honest=[
        ("a.py", "import yaml, PIL, dateutil.tz, tomllib, distutils"),
        ("a.py", "if TYPE_CHECKING:\n    import numpy"),
        (
            "a.js",
            "import fs from 'node:fs';\nimport p from 'path';\nimport a from './a';\nimport b from '@/b';",
        ),
        ("a.js", "import get from 'lodash/get';"),
        ("a.ts", "import type { A } from 'estree';"),
    ],
)
def test_undeclared_imports(shape, is_wrong):
    manifests, is_python = 'PyYAML\npillow\npython-dateutil\n"lodash": "4"', shape[0].endswith(".py")
    names = [name for _, name in declarations.new_imports(edit(*shape), shape[1])]

    assert (
        any(not declarations.is_declared(name, manifests, is_python=is_python) for name in names) == is_wrong
    )


def test_a_new_requirement_of_another_name_may_be_what_provides_a_module():
    assert declarations.declares_more(['    "pycryptodomex>=3",'], ["Cipher"])
    assert not declarations.declares_more(['    "requests>=2",', 'version = "2.0"'], ["requests", "numpy"])


PACKAGE = {
    "shop/__init__.py": "from shop._tax import *\n",
    "shop/_tax.py": "__all__ = ['rate']\ndef rate(land, year=1): pass\ndef helper(): pass\n",
    "shop/till.py": "log = 1\nclass Base:\n    def open(self): pass\n"
    "class Till(Base):\n    def open(self): pass\n",
}


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("land, year=1", "year=1, land=2", ["takes `land` in another position"]),
        ("year=1", "year=2", ["has another default for `year`"]),
        ("land, year", "land, *, year", ["takes `year` in another way"]),
        ("class Till", "class Desk", ["is removed"]),
        ("year=1", "year=1, month=1", []),
        ("def helper(): pass\n", "", []),
        ("log = 1\n", "", []),
        ("(Base):\n    def open(self): pass", "(Base): pass", []),
        ("class Till", "class 1", []),
    ],
)
def test_interface_breaks(old, new, said):
    changed = {path: text.replace(old, new) for path, text in PACKAGE.items()}

    assert [each.what for each in breaks("", PACKAGE, changed)] == said


def test_a_base_class_that_only_gains_an_heir_is_not_said_to_break():
    bases = "class Named:\n    def __init__(self, name): pass\nclass Plain:\n    def __init__(self): pass\n"
    old, new = ({"shop.py": f"{bases}class Till({base}): pass\n"} for base in ("Named", "Plain"))

    assert "shop.Plain.__init__" not in [each.name for each in breaks("", old, new)]


@pytest.mark.parametrize(
    ("old", "new", "fields"),
    [
        ("raise E('No such till: {}'.format(till))", "raise E('No such till: {till}')", ["till"]),
        ("return 'Till %s is shut' % till.name", "return 'Till {till.name!r} is shut'", ["till.name"]),
        ("return f'Till {till} is shut'", "return 'Till {till} is shut'", ["till"]),
        ("return f'{till}:{till}'", "return '{till}:{till}'", ["till"]),
        ("return f'{len(till)} open'", "return '{len(till)} open'", ["len(till)"]),
        ("open(f'{till}.log', 'w')", "open('{till}.log', 'w')", ["till"]),
        ("return f'Hi {till}'", "return 'Hi {till}'.replace('{till}', till)", []),
        ("return f'/tills/{till}'", "add('/tills/{till}'); return f'/tills/{till}'", []),
        ("return 'Till %s is shut' % till", "return f'Till {till} is shut'", []),
        ("return f'Till {till} is shut'", "text = 'Till {till} is shut'; return text.format(till=1)", []),
        ("log(f'Till {till} is shut')", "log('Till {till} is shut', till=till)", []),
        ("return f'/tills/{till}'", "'Gets /tills/{till}'; return URL % till", []),
        ("return f'Till {till} is shut'", "return 'Till {number} is shut'", []),
        ("pass", "return '/tills/{till}'", []),
    ],
)
def test_text_that_is_no_longer_filled_in(old, new, fields):
    before, after = (parsed(f"def shut(till):\n    {body}") for body in (old, new))

    assert [field for _, field in unfilled(before, after)] == fields


@pytest.mark.parametrize(
    "code", ["a = " + " + ".join(["'b'"] * 600), f"a = 0x{'f' * 5000}"], ids=["deep", "long"]
)
def test_what_could_not_be_written_again_is_not_read(code):
    assert parsed(code) is None


def test_threads_can_parse_at_once_while_finalisers_run():
    class Litter:
        def __del__(self):
            os.sched_yield()

    def parse(depth):
        for _ in range(50):
            litter = Litter()
            litter.cycle = litter
        return parse(depth - 1) if depth else parsed("a = [1, (2, 3)]\n" * 500)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(parse, [0, 3, 6, 9] * 5))
