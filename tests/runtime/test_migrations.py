"""Each service's migrations give exactly its tables, on both databases."""

import asyncio
import importlib
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from patchgate_runtime import tables as runtime_tables
from patchgate_runtime.errors import SetupError
from patchgate_runtime.settings import ServiceSettings
from patchgate_runtime.store import Store
from tests.support.postgres import postgres


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
async def settings(request, tmp_path_factory):
    if request.param == "sqlite":
        yield ServiceSettings(data_dir=tmp_path_factory.mktemp("data"))
        return
    async with postgres() as server:
        yield ServiceSettings(database_url=server.url)


def store_of(service, settings, name=None):
    tables = importlib.import_module(f"patchgate_{service}.tables")
    return Store(
        name or service, settings, Path(tables.__file__).parent / "migrations/versions"
    ), tables.metadata


@pytest.mark.parametrize("service", ["policy", "cycles", "publisher"])
async def test_replicas_that_start_together_migrate_to_the_declared_tables(settings, service):
    (first, metadata), (second, _) = store_of(service, settings), store_of(service, settings)
    await asyncio.gather(first.migrate(), second.migrate())

    def differences(session):
        options = {"include_name": lambda name, *_: not str(name).endswith("_version")}
        context = MigrationContext.configure(session.connection(), opts=options)
        return compare_metadata(context, [metadata, runtime_tables.metadata])

    assert await first.read(differences) == []
    first.close()
    second.close()


async def test_a_database_from_a_newer_release_is_refused_and_left_alone(settings):
    store, _ = store_of("policy", settings, "newer")
    await store.migrate()
    newer = text("UPDATE service_version SET version_num = '9999'")
    await store.transact(lambda tx: tx.session.connection().execute(newer).close())

    with pytest.raises(SetupError, match="written by a newer patchgate"):
        await store.migrate()
    store.close()
