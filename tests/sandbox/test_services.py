"""Real PostgreSQL and Redis servers, in each kind of sandbox."""

import shutil
import subprocess
import sys
from contextlib import suppress
from glob import glob

import psutil
import pytest

from patchgate_runner.core.diagnosis import diagnose
from patchgate_runner.sandbox.choice import choose_sandbox
from patchgate_runner.sandbox.protocol import Grants, SetupFailed
from patchgate_runner.sandbox.settings import SandboxSettings
from tests.reviewer import repository as reviews
from tests.sandbox.repository import fails, output_of
from tests.support.docker import in_the_engine
from tests.support.waiting import until

BOTH = ("postgres", "redis")
needs_servers = pytest.mark.skipif(
    not (glob("/usr/lib/postgresql/*/bin/initdb") and shutil.which("redis-server")),
    reason="postgresql and redis-server are not both installed",
)


@pytest.fixture(scope="module")
def roomy(settings):
    return settings.model_copy(update={"sandbox_disk": 256 * 2**20})


@needs_servers
async def test_services_follow_env_outlast_a_command_and_belong_to_one_workspace(
    roomy, repository, tmp_path, monkeypatch
):
    monkeypatch.setenv("PLANTED", "secret")
    env = {
        "POSTGRES_USER": 'Shop "owner"',
        "POSTGRES_DB": "shop",
        "SHOP_DATABASE": "postgresql://app:anything@db:5433/orders",
        "REDIS_PORT": "6380",
        "NOTE": "$PLANTED ${PLANTED}",
    }
    sandbox, sql, redis = (
        await choose_sandbox(roomy),
        'psql "$SHOP_DATABASE" -qAtc',
        "redis-cli -h redis -p 6380",
    )
    async with (
        repository.workbench(sandbox, services=BOTH, env=tuple(env.items())) as workbench,
        workbench.open("HEAD", grants=Grants({8000: tmp_path / "unused"})) as first,
    ):
        await output_of(first, f"{sql} 'create table sold as select 7'; {redis} set sold 8")
        assert await output_of(first, f"{sql} 'table sold'; {redis} get sold") == "7\n8"
        as_owner = 'psql -p 5433 -U "$POSTGRES_USER" shop -Atc "select user"'
        assert await output_of(first, as_owner) == env["POSTGRES_USER"]
        assert await output_of(first, "psql -h postgres -p 5433 -U postgres -Atc 'select 1'") == "1"
        assert await output_of(first, 'echo "$NOTE" $DATABASE_URL $REDIS_URL') == env["NOTE"]
        assert await output_of(first, "tail -n +2 /proc/net/route; ls -A ~") == ""
        async with workbench.open("HEAD") as second:
            fresh = f"{sql} \"select to_regclass('sold') is null\"; {redis} dbsize"
            assert await output_of(second, fresh) == "t\n0"
        async with repository.workspace(sandbox, env=tuple(env.items())) as another_reviews:
            assert await fails(another_reviews, f"{sql} 'select 1'")
            assert await fails(another_reviews, f"{redis} ping")


RUNNER = """
import asyncio, sys
from patchgate_runner.core.projects import Recipe
from patchgate_runner.execution.services import Services
from patchgate_runner.sandbox.choice import choose_sandbox
from patchgate_runner.sandbox.settings import SandboxSettings

async def main(settings, port):
    sandbox = await choose_sandbox(SandboxSettings.model_validate_json(settings))
    env = (("PGPORT", port), ("REDIS_PORT", str(int(port) + 1)))
    services = Services(sandbox, Recipe(services=("postgres", "redis"), env=env))
    while True:
        async with services.running():
            print("running", flush=True)
            await asyncio.to_thread(input)
        print("ended", flush=True)
        await asyncio.to_thread(input)

asyncio.run(main(*sys.argv[1:]))
"""


def servers_on(port):
    found = []
    for process in psutil.process_iter(["name", "cmdline"]):
        with suppress(TypeError):
            line = " ".join(process.info["cmdline"]).strip()
            if process.info["name"] in ("postgres", "redis-server") and line.endswith(
                (f" {port}", f":{port + 1}")
            ):
                found.append(process.info["name"])
    return sorted(found)


@needs_servers
async def test_services_end_with_their_workspace_and_with_a_killed_runner(roomy, server):
    # A number that no other test has, by which to know the processes.
    port = server.port
    command = [sys.executable, "-c", RUNNER, roomy.model_dump_json(), str(port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as runner:
        try:
            assert runner.stdout.readline() == "running\n"
            assert servers_on(port) == ["postgres", "redis-server"]
            print(file=runner.stdin, flush=True)
            assert runner.stdout.readline() == "ended\n"
            assert servers_on(port) == []
            print(file=runner.stdin, flush=True)
            assert runner.stdout.readline() == "running\n"
            assert servers_on(port) == ["postgres", "redis-server"]
        finally:
            runner.kill()
    await until(lambda: not servers_on(port))


SHOP = {
    ".patchgate.toml": """
services = ["postgres", "redis"]
env = { DATABASE_URL = "postgres://shop:any@localhost/shop", REDIS_PASSWORD = "plain" }

[[checks]]
name = "tests"
run = "python3 -m unittest"
""",
    "stock.py": 'IN_STOCK = "select count(*) from stock where amount > 0"\n',
    "test_stock.py": """
import subprocess
import unittest

import stock


class Stock(unittest.TestCase):
    def test_sold_out_goods_are_not_counted(self):
        sql = f"create table stock as select generate_series(0, 2) amount; {stock.IN_STOCK}"
        self.assertEqual(subprocess.getoutput(f'psql $DATABASE_URL -qAtc "{sql}"'), "2")

    def test_visits_are_counted(self):
        self.assertEqual(subprocess.getoutput("REDISCLI_AUTH=plain redis-cli incr visits"), "1")
""",
}
BUG = {"stock.py": SHOP["stock.py"].replace(">", ">=")}


@needs_servers
async def test_a_bug_that_only_the_database_shows_is_blocked(tmp_path):
    report = await reviews.review_of(tmp_path, SHOP, BUG)
    assert reviews.outcome(report) == "changes_requested"
    assert [finding.path for finding in report.findings] == ["stock.py"]
    assert "test_sold_out_goods_are_not_counted" in report.findings[0].test


async def test_a_missing_server_holds_the_review_and_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr("patchgate_runner.sandbox.bubblewrap._HIDDEN", ("/usr/lib/postgresql",))
    monkeypatch.setattr(reviews, "_sandboxes", [await choose_sandbox(SandboxSettings(sandbox="bubblewrap"))])
    report = await reviews.review_of(tmp_path, SHOP, BUG)
    assert reviews.outcome(report) == "held" and not report.findings
    assert "because the PostgreSQL server is missing. Install it on the runner" in report.model_dump_json()


@pytest.mark.parametrize("port", ["80", "many", "70000", "6379; id"])
async def test_a_port_that_cannot_be_is_named(bubblewrap, repository, port):
    with pytest.raises(SetupFailed, match="REDIS_PORT must be a port") as failure:
        async with repository.workspace(bubblewrap, services=("redis",), env=(("REDIS_PORT", port),)):
            pass
    assert "`env`" in diagnose(str(failure.value)).step


@in_the_engine
async def test_a_missing_image_is_named(settings, repository):
    # Not a valid name, so no registry is asked for it.
    sandbox = await choose_sandbox(settings.model_copy(update={"sandbox_redis_image": "No-Such/-Image"}))
    with pytest.raises(SetupFailed) as failure:
        async with repository.workspace(sandbox, services=("redis",)):
            pass
    assert diagnose(str(failure.value)).cause == "the image No-Such/-Image is missing"
