"""A row by its primary key. `Session.get` builds its statement anew each time, which doubles the cost."""

from functools import cache
from typing import Any, TypeVar

from sqlalchemy import bindparam
from sqlalchemy.orm import class_mapper
from sqlmodel import Session, SQLModel, select
from sqlmodel.sql.expression import SelectOfScalar

Row = TypeVar("Row", bound=SQLModel)


def find(session: Session, table: type[Row], *key: object) -> Row | None:
    values = {f"key{place}": part for place, part in enumerate(key)}
    row: Row | None = session.exec(_by_key(table), params=values).first()
    return row


def fetch(session: Session, table: type[Row], *key: object) -> Row:
    """For a row that must be there."""
    if row := find(session, table, *key):
        return row
    raise LookupError(f"There is no {table.__name__} {key}.")


@cache
def _by_key(table: type[SQLModel]) -> SelectOfScalar[Any]:
    columns = class_mapper(table).primary_key
    return select(table).where(*(column == bindparam(f"key{place}") for place, column in enumerate(columns)))
