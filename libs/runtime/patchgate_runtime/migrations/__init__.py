"""Brings a store's tables up to date. Each service has its own line of revisions, and so has the runtime."""

import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from patchgate_runtime.errors import SetupError

RUNTIME_VERSIONS = Path(__file__).parent / "versions"
# Alembic keeps the running migration in module globals.
_ONE_AT_A_TIME = threading.Lock()


def configured(connection: Connection, versions: Path, **options: object) -> Config:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    config.set_main_option("path_separator", "newline")
    config.set_main_option("version_locations", str(versions).replace("%", "%%"))
    table = "runtime_version" if versions == RUNTIME_VERSIONS else "service_version"
    config.attributes.update(connection=connection, version_table=table, **options)
    return config


def upgrade(connection: Connection, versions: Path) -> None:
    with _ONE_AT_A_TIME:
        try:
            for folder in (RUNTIME_VERSIONS, versions):
                command.upgrade(configured(connection, folder), "head")
        except CommandError as error:
            raise SetupError(
                f"The database was written by a newer patchgate ({error}). Upgrade, or restore a backup."
            ) from None
