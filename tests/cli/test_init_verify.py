"""`patchgate init --verify`, in the real sandbox, and with the scripted model over HTTP."""

import asyncio
import json

import pytest

from patchgate_runner.config import file as config
from patchgate_testkit.model import ScriptedModel, answer
from tests.cli.test_review_command import own_data, patchgate  # noqa: F401
from tests.reviewer.repository import SHOP, TESTS, Repository, configuration
from tests.reviewer.toolchains import needs

NEEDS_A_VARIABLE = SHOP | {
    "tests/test_prices.py": TESTS.replace("import prices", "import os\nimport prices").replace(
        "average([]), 0", "average([]), int(os.environ['SHOP_ZERO'])"
    )
}


def written(repository):
    return (repository.path / ".patchgate.toml").read_text()


@needs("npm")
def test_it_writes_the_recipe_that_was_sound_and_not_the_first_guess(tmp_path):
    package = {"scripts": {"build": "cp source.js built.js", "test": "node --test"}}
    test = "require('node:test')('loads', () => require('./built'));\n"
    shop = Repository(tmp_path, {"package.json": json.dumps(package), "source.js": "", "a.test.js": test})
    done = patchgate("init", shop.path, "--verify")

    assert done.exit_code == 0, done.output
    assert "Verified by a clean run in the sandbox.\n  node: 1 passed" in done.stdout
    assert "run = '''\nnpm run build\nnpm test\n'''" in written(shop)


def test_a_recipe_that_is_not_sound_exits_3_with_the_cause_and_the_next_step(tmp_path):
    done = patchgate("init", Repository(tmp_path, NEEDS_A_VARIABLE).path, "--verify")

    assert done.exit_code == 3 and "unittest: 1 passed, 1 failed" in done.stdout
    assert "because the variable SHOP_ZERO is not set. Give it a value under `env`" in done.stdout


@pytest.mark.parametrize(("run", "status"), [("python3 -m unittest", 0), ("no-such-runner", 3)])
def test_a_file_that_exists_is_verified_and_left_alone(tmp_path, run, status):
    shop = Repository(tmp_path, SHOP)
    shop.write(own := configuration(run, name="mine"))
    done = patchgate("init", shop.path, "--verify")

    assert (done.exit_code, written(shop)) == (status, own[".patchgate.toml"])
    assert "  mine: " in done.stdout


def test_a_setup_that_fails_is_named_as_the_cause(tmp_path):
    done = patchgate("init", Repository(tmp_path, configuration("true", setup="exit 4")).path, "--verify")

    assert done.exit_code == 3
    assert done.stdout.startswith("Not verified. Setup failed for the tests check. Correct `setup`")


async def test_a_models_repair_is_kept_only_if_it_runs_as_many_tests(tmp_path, monkeypatch):
    def proposing(run, top=""):
        return answer({"reason": "", "file": top + configuration(run, name="unittest")[".patchgate.toml"]})

    proposals = iter(
        [
            proposing("true"),
            proposing("python3 -m unittest -k total; python3 -m unittest -k total"),
            proposing("python3 -m unittest", "ignore = ['*.py']\nenv = { SHOP_ZERO = 0 }\n"),
        ]
    )
    shop = Repository(tmp_path, NEEDS_A_VARIABLE)
    async with ScriptedModel().serving() as model:
        for name, value in model.environment.items():
            monkeypatch.setenv(name, value)
        model.script(lambda conversation: next(proposals))
        arguments = (shop.path, "--verify", "--model", "anthropic:claude-sonnet-5-5")
        done = await asyncio.to_thread(patchgate, "init", *arguments)

    assert done.exit_code == 0 and "unittest: 2 passed" in done.stdout, done.output
    assert "passes no test" in done.stderr and "It runs 1 test, and must run at least 2" in done.stderr
    assert "SHOP_ZERO" in model.requests[0].text and "must run at least 2" in model.requests[2].text
    kept = config.parse(written(shop).encode())
    assert (kept.env, kept.ignore) == ({"SHOP_ZERO": "0"}, [])


@pytest.mark.parametrize("run", ['grep "a" b', "a\\b 'c'", "a '''b'''\nc", "a \\\n  'b'", "a\rb\x7f"])
def test_any_command_survives_being_written(run):
    stated = config.Config(setup=[run], checks=[config.Check(name="a", run=run)])

    assert config.parse(config.dump(stated).encode()) == stated
