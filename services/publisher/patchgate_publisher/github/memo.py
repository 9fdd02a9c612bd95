"""Answers that are worth keeping, since GitHub's quota is scarce."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


class Memo:
    """Forgets what was used longest ago."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._kept: OrderedDict[Hashable, tuple[float, Any]] = OrderedDict()
        self._fetching: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def get(self, key: Hashable, max_age_s: float = float("inf")) -> Any:
        if key not in self._kept or time.time() - self._kept[key][0] >= max_age_s:
            return None
        self._kept.move_to_end(key)
        return self._kept[key][1]

    def put(self, key: Hashable, value: object) -> None:
        self._kept[key] = (time.time(), value)
        self._kept.move_to_end(key)
        if len(self._kept) > self._capacity:
            self._kept.popitem(last=False)

    def forget(self, key: Hashable) -> None:
        self._kept.pop(key, None)

    async def recall(self, key: Hashable, max_age_s: float, fetch: Callable[[], Awaitable[T]]) -> T:
        """Callers who want the same thing at once share one fetch."""
        async with self._fetching.setdefault(key, asyncio.Lock()):
            value: T | None = self.get(key, max_age_s)
            if value is None:
                value = await fetch()
                self.put(key, value)
            return value
