"""Opens one service's database: a SQLite file, or a PostgreSQL schema."""

import fcntl
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from patchgate_runtime.errors import SetupError
from patchgate_runtime.files import make_private
from patchgate_runtime.settings import ServiceSettings

READERS = 2


@dataclass(frozen=True)
class Engines:
    writer: Engine
    reader: Engine
    writers: int


def open_engines(service: str, settings: ServiceSettings) -> Engines:
    if settings.database_url:
        return _postgresql(settings.database_url, service)
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = settings.data_dir / f"{service}.db"
    # SQLite gives the two files that it makes beside this one the same rights.
    path.touch(mode=0o600)
    for suffix in ("", "-wal", "-shm"):
        make_private(path.with_name(path.name + suffix))
    # A writer takes the lock at once: one that upgrades from reading can fail instead of waiting.
    return Engines(_sqlite(path, "BEGIN IMMEDIATE"), _sqlite(path, "BEGIN"), writers=1)


def _sqlite(path: Path, begin: str) -> Engine:
    url = make_url("sqlite://").set(database=str(path))
    engine = create_engine(url, connect_args={"timeout": 30, "isolation_level": None}, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def make_durable(connection: Any, _: object) -> None:
        # SQLite does not wait for another connection that is switching a new file to WAL.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            connection.execute("PRAGMA journal_mode=WAL").close()
        finally:
            os.close(folder)
        connection.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")

    @event.listens_for(engine, "begin")
    def begin_explicitly(connection: Any) -> None:
        connection.connection.driver_connection.execute(begin)

    return engine


def _postgresql(address: str, schema: str) -> Engines:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
        raise SetupError(
            "PATCHGATE_DATABASE_URL is not a PostgreSQL address. "
            "Write postgresql://user:password@host/database, or unset it to use SQLite."
        )
    writers = 4
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={"options": f"-csearch_path={schema}", "connect_timeout": 5},
        pool_size=writers + READERS,
        pool_pre_ping=True,
        hide_parameters=True,
    )
    return Engines(engine, engine, writers)
