"""A service's database. Work is a plain function run on a thread, so nothing can await in a transaction."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from sqlalchemy import inspect
from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.schema import CreateSchema
from sqlmodel import Session

from patchgate_runtime import migrations
from patchgate_runtime.engines import READERS, open_engines
from patchgate_runtime.errors import Outage
from patchgate_runtime.settings import ServiceSettings
from patchgate_runtime.transaction import Transaction

T = TypeVar("T")


class Store:
    def __init__(self, service: str, settings: ServiceSettings, versions: Path) -> None:
        self._service, self._versions = service, versions
        self._engines = open_engines(service, settings)
        self._writers = ThreadPoolExecutor(self._engines.writers, f"{service}-writer")
        self._readers = ThreadPoolExecutor(READERS, f"{service}-reader")
        self.on_commit: Callable[[Transaction], None] = lambda _: None

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        """Commits if `work` returns, and rolls back if it raises."""

        def run() -> tuple[T, Transaction]:
            with Session(self._engines.writer, expire_on_commit=False) as session, session.begin():
                # Beginning may wait for the lock, and the transaction's clock is read after that.
                session.connection()
                transaction = Transaction(session, self._service)
                result = work(transaction)
                transaction.write_outbox()
            return result, transaction

        result, transaction = await _on(self._writers, run)
        self.on_commit(transaction)
        for callback in transaction.callbacks:
            callback()
        return result

    async def read(self, query: Callable[[Session], T]) -> T:
        def run() -> T:
            with Session(self._engines.reader) as session:
                return query(session)

        return await _on(self._readers, run)

    async def migrate(self) -> None:
        def upgrade(transaction: Transaction) -> None:
            transaction.lock("migrations")
            connection = transaction.session.connection()
            # Asking first lets a role that owns its schema, and nothing else, start.
            if connection.dialect.name == "postgresql" and not inspect(connection).has_schema(self._service):
                connection.execute(CreateSchema(self._service))
            migrations.upgrade(connection, self._versions)

        await self.transact(upgrade)

    def close(self) -> None:
        for threads in (self._writers, self._readers):
            threads.shutdown(cancel_futures=True)
        self._engines.writer.dispose()
        self._engines.reader.dispose()


async def _on(threads: ThreadPoolExecutor, run: Callable[[], T]) -> T:
    try:
        return await asyncio.get_running_loop().run_in_executor(threads, contextvars.copy_context().run, run)
    except (OperationalError, InterfaceError) as error:
        cause = str(error.orig).strip().splitlines()[0]
        raise Outage(f"The database is not available: {cause}.") from error
