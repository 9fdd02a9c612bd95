"""JSON that a service keeps in its database. Each document has a version, and is read whole or not at all."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

T = TypeVar("T")
# Changes a document in place, from one version to the next.
Upgrade = Callable[[dict[str, Any]], None]

_OPENING = '{"version":'


class Unreadable(Exception):
    pass


class Format(Generic[T]):
    """How one type is stored. The first upgrade leads from version 1 to 2, and so on.

    A new field with a default needs no upgrade. One that is renamed, removed or given a new meaning does.
    """

    def __init__(self, kind: type[T], *upgrades: Upgrade) -> None:
        self._kind, self._upgrades = kind, upgrades
        self.version = 1 + len(upgrades)
        # Every document of the present version starts with this.
        self.prefix = f'{_OPENING}{self.version},"data":'

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self._kind)

    def dump(self, value: T) -> str:
        return f"{self.prefix}{self._adapter.dump_json(value, warnings='error').decode()}}}"

    def load(self, text: str) -> T:
        data = text[len(self.prefix) : -1] if text.startswith(self.prefix) else self._upgraded(text)
        try:
            return self._adapter.validate_json(data, extra="forbid")
        except ValidationError as error:
            fields = ", ".join(".".join(map(str, each["loc"])) for each in error.errors()[:5])
            raise self._unreadable(f"has fields that this patchgate cannot read ({fields})") from None

    def _upgraded(self, text: str) -> str:
        document = json.loads(text)
        # Version 1 was first stored bare.
        version, data = (
            (document["version"], document["data"]) if text.startswith(_OPENING) else (1, document)
        )
        if version > self.version:
            raise self._unreadable(f"has version {version}, and this patchgate reads up to {self.version}")
        for upgrade in self._upgrades[version - 1 :]:
            upgrade(data)
        return json.dumps(data)

    def _unreadable(self, why: str) -> Unreadable:
        return Unreadable(
            f"A stored {self._kind.__name__} {why}. Run the patchgate that wrote it, or restore a backup."
        )
