"""What an adapter keeps in memory about the sessions that it used last."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")

_IDLE_MAX = 64


@dataclass
class _Slot(Generic[T]):
    value: T
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    users: int = 0


class Recent(Generic[T]):
    """A value for each key, which tasks of one event loop hold in the order of their asking."""

    def __init__(self, make: Callable[[str], T]) -> None:
        self._make = make
        self._slots: OrderedDict[str, _Slot[T]] = OrderedDict()

    @asynccontextmanager
    async def hold(self, key: str) -> AsyncIterator[T]:
        slot = self._slots.pop(key, None) or _Slot(self._make(key))
        self._slots[key] = slot
        slot.users += 1
        try:
            async with slot.lock:
                yield slot.value
        finally:
            slot.users -= 1
            if len(self._slots) > _IDLE_MAX:
                idle = [key for key, slot in self._slots.items() if not slot.users]
                for oldest in idle[:-_IDLE_MAX]:
                    del self._slots[oldest]
