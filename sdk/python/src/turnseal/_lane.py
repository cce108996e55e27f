"""A writer's calls in order, with its events gathered into batches.

One batch is under way at a time, and the next grows meanwhile. If one fails, the events behind it
are dropped too, so the log has no hole. Every call then raises the failure, until the turn has been
failed or the writer unlocked.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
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
        # The failure that holds up the lane, and the latest one even when it no longer does.
        self._failure: BaseException | None = None
        self._loss: BaseException | None = None

    async def record(self, events: str) -> None:
        """Queues events, as JSON with commas between. It waits only while the backlog is full."""
        with self._lock:
            if self._failure:
                raise self._reported(self._failure)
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
            except Exception as failure:
                raise self._reported(failure) from None

    def make(self, method: str, /, **params: object) -> Call:
        return Call(method, parameters(writer=self.writer, **params))

    def enqueue(self, call: Call) -> Call:
        with self._lock:
            self._queue.append(call)
            self._advance()
        return call

    def send(self, method: str, /, **params: object) -> Call:
        return self.enqueue(self.make(method, **params))

    async def answer(self, call: Call, *, is_cleanup: bool = False) -> Any:
        """A call's answer. A cleanup does not raise a loss of events that has been raised."""
        try:
            return await call.answer()
        except Exception as error:
            if is_cleanup and error is self._loss and error not in self.connection.unreported:
                return None
            self._reported(error)
            raise

    async def call(self, method: str, /, **params: object) -> Any:
        return await self.answer(self.send(method, **params))

    async def run(self, method: str, /, **params: object) -> Any:
        """A call that runs programs. Cancelling kills them."""
        call = self.send(method, **params)
        try:
            return await self.answer(call)
        except asyncio.CancelledError:
            self.connection.stop(call)
            raise

    async def wait(
        self,
        method: str,
        seconds: float | None,
        until: Callable[[Any], object],
        /,
        **params: object,
    ) -> Any:
        """A call that waits. It does not queue, as it depends on no event."""
        if failure := self._failure:
            raise self._reported(failure)
        return await self.connection.wait(method, seconds, until, writer=self.writer, **params)

    def _advance(self) -> None:
        while self._queue and self._batch is None:
            step = self._queue.popleft()
            if isinstance(step, list):
                self._send_batch(step)
            elif self._failure:
                self._refuse(step, self._failure)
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
                self._failure = self._loss = failure
                self.connection.unreported.append(failure)
            self._advance()

    def _reported(self, failure: BaseException) -> BaseException:
        with suppress(ValueError):
            self.connection.unreported.remove(failure)
        return failure

    def _refuse(self, call: Call, failure: BaseException) -> None:
        """Fails `call`. A turn still ends, as failed, and a lock is still freed."""
        if call.method in ("end", "unlock"):
            error = f"events were not stored: {failure}" if call.method == "end" else None
            instead = self.make(call.method, error=error)
            self._failure = None
            self.connection.send(instead).add_done_callback(lambda _: call.set_exception(failure))
        else:
            call.set_exception(failure)
