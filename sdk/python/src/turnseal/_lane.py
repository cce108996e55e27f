"""A writer's calls in order, with its events gathered into batches.

One batch is under way at a time, and the next grows meanwhile. If one fails, the events behind it
are dropped too, so the log has no hole, and the next call raises the failure.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from ._connection import Call, Connection, parameters
from ._json import encode

_BACKLOG_BYTES_MAX = 256 << 10


class Lane:
    def __init__(self, connection: Connection, writer: object) -> None:
        self.connection = connection
        self.writer = writer
        self._lock = threading.RLock()
        self._queue: deque[list[str] | Call] = deque()
        self._backlog_bytes = 0
        self._batch: Call | None = None
        self._failure: BaseException | None = None

    async def record(self, events: str) -> None:
        """Queues events, as JSON with commas between. It waits only while the backlog is full."""
        with self._lock:
            if self._failure:
                raise self._take_failure()
            if self._queue and isinstance(last := self._queue[-1], list):
                last.append(events)
            else:
                self._queue.append([events])
            self._backlog_bytes += len(events)
            self._advance()
            batch = self._batch if self._backlog_bytes > _BACKLOG_BYTES_MAX else None
        if batch:
            try:
                await asyncio.wrap_future(batch)
            except Exception:
                # The failure is raised once, by whichever call comes to it first.
                await self.call("record", events=[])

    def send(self, method: str, /, **params: object) -> Call:
        call = Call(method, parameters(writer=self.writer, **params))
        with self._lock:
            self._queue.append(call)
            self._advance()
        return call

    async def call(self, method: str, /, **params: object) -> Any:
        return await self.send(method, **params).answer()

    async def wait(
        self,
        method: str,
        seconds: float | None,
        until: Callable[[Any], object],
        /,
        **params: object,
    ) -> Any:
        """A call that waits. It does not queue, as it depends on no event."""
        return await self.connection.wait(method, seconds, until, writer=self.writer, **params)

    def _advance(self) -> None:
        while self._queue and self._batch is None:
            step = self._queue.popleft()
            if isinstance(step, list):
                self._send_batch(step)
            elif self._failure:
                self._refuse(step, self._take_failure())
            else:
                self.connection.send(step)

    def _send_batch(self, events: list[str]) -> None:
        self._backlog_bytes -= sum(map(len, events))
        if not self._failure:
            params = f'{{"writer":{encode(self.writer)},"events":[{",".join(events)}]}}'
            self._batch = Call("record", params)
            self.connection.send(self._batch).add_done_callback(self._settle)

    def _settle(self, batch: Future[Any]) -> None:
        with self._lock:
            self._batch = None
            if failure := batch.exception():
                self._failure = failure
                self.connection.unreported.append(failure)
            self._advance()

    def _take_failure(self) -> BaseException:
        failure, self._failure = self._failure, None
        assert failure
        if failure in self.connection.unreported:
            self.connection.unreported.remove(failure)
        return failure

    def _refuse(self, call: Call, failure: BaseException) -> None:
        """Fails `call`. A turn still ends, as failed, and a lock is still freed."""
        if call.method in ("end", "unlock"):
            error = f"events were not stored: {failure}" if call.method == "end" else None
            instead = Call(call.method, parameters(writer=self.writer, error=error))
            self.connection.send(instead).add_done_callback(lambda _: call.set_exception(failure))
        else:
            call.set_exception(failure)
