"""A consumer's place in a session."""

from collections.abc import AsyncIterator

from . import protocol as p
from ._connection import Connection


class Outbox:
    """Delivers each event at least once, through restarts."""

    def __init__(self, connection: Connection, handle: object) -> None:
        self._connection = connection
        self._handle = handle

    async def __aiter__(self) -> AsyncIterator[p.Entry]:
        """Yields events for ever. Asking for the next one acknowledges the last."""
        while True:
            for entry in await self.next():
                yield entry
                await self.acknowledge(entry)

    async def next(self, *, timeout: float | None = None) -> list[p.Entry]:
        """Waits for events that are not acknowledged; none if `timeout` seconds pass."""
        found: p.Entries = await self._connection.wait(
            "outbox.next", timeout, lambda found: found["entries"], outbox=self._handle
        )
        return found["entries"]

    async def acknowledge(self, entry: p.Entry) -> None:
        """Records that this event and all before it have been dealt with."""
        await self._connection.call(
            "outbox.acknowledge", outbox=self._handle, seq=entry["seq"], index=entry["index"]
        )
