"""JSON-RPC over a link: calls go out from any thread, and answers find their callers."""

import asyncio
import atexit
import itertools
import json
import logging
import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from ._errors import TurnsealError
from ._json import encode
from ._links import Link
from ._loop import io_loop

_MESSAGE_BYTES_MAX = 128 << 20
# How long one call waits before it is made again. A proxy may drop a quiet connection.
_WAIT_SECONDS_MAX = 30.0
# The methods whose programs a cancellation kills.
_SETUPS = ("prepare", "tear_down")
_AT_EXIT_SECONDS = 10

_ids = itertools.count(1)


def parameters(**given: object) -> str:
    """A call's parameters as JSON, without those that are None."""
    return encode({name: value for name, value in given.items() if value is not None})


class Call(Future[Any]):
    """A request, and in time its answer. Cancelling a task that awaits it does not take it back."""

    def __init__(self, method: str, params: str, *, is_wait: bool = False) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        self.id = next(_ids)
        self.method = method
        self.is_wait = is_wait
        self.is_stopped = False
        self.line = f'{{"jsonrpc":"2.0","id":{self.id},"method":"{method}","params":{params}}}\n'

    async def answer(self) -> Any:
        return await asyncio.wrap_future(self)


class Connection:
    """It connects in the background; calls that are made meanwhile wait."""

    def __init__(self, link: Link) -> None:
        # Failures of batched events that no caller has been told of.
        self.unreported: list[BaseException] = []
        self._link = link
        self._loop = io_loop()
        self._process_id = os.getpid()
        self._lock = threading.Lock()
        self._pending: dict[int, Call] = {}
        self._failure: TurnsealError | None = None
        # These belong to the loop's thread.
        self._output: asyncio.StreamWriter | None = None
        self._unsent: list[bytes] = []
        self._is_closing = False
        self._is_over = asyncio.Event()
        self._ended = asyncio.run_coroutine_threadsafe(self._serve(), self._loop)
        atexit.register(self._close_at_exit)

    def send(self, call: Call) -> Call:
        """Sends calls in the order of arrival. Any failure is the call's answer."""
        if os.getpid() != self._process_id:
            call.set_exception(TurnsealError("disconnected", "open a new Store after a fork"))
        elif len(call.line) > _MESSAGE_BYTES_MAX:
            call.set_exception(TurnsealError("too_large", "a call holds up to 128 MiB"))
        else:
            with self._lock:
                if (failure := self._failure) is None:
                    self._pending[call.id] = call
                    self._loop.call_soon_threadsafe(self._write, call.line)
                    if call.is_stopped:
                        self._send_stop(call)
            if failure is not None:
                call.set_exception(TurnsealError(failure.kind, failure.message))
        return call

    def stop(self, call: Call) -> None:
        """Ends a call's wait, or kills its programs: now, or as soon as it has been sent."""
        with self._lock:
            if not call.is_stopped and call.id in self._pending:
                self._send_stop(call)
            call.is_stopped = True

    async def call(self, method: str, /, **params: object) -> Any:
        return await self.send(Call(method, parameters(**params))).answer()

    async def wait(
        self,
        method: str,
        seconds: float | None,
        until: Callable[[Any], object],
        undo: Callable[[Any], object] | None = None,
        /,
        **params: object,
    ) -> Any:
        """Calls a method that waits, for `seconds` or else `until` its result is true.

        Cancelling ends the wait. A result that was already on its way goes to `undo`.
        """

        def abandon(call: Future[Any]) -> None:
            if undo and not call.exception() and until(call.result()):
                undo(call.result())

        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        while True:
            left = max(0, deadline - time.monotonic())
            wait_ms = math.ceil(min(left, _WAIT_SECONDS_MAX) * 1000)
            call = self.send(Call(method, parameters(wait_ms=wait_ms, **params), is_wait=True))
            try:
                result = await call.answer()
            except asyncio.CancelledError:
                self.stop(call)
                call.add_done_callback(abandon)
                raise
            if left <= _WAIT_SECONDS_MAX or until(result):
                return result

    async def close(self) -> None:
        """Gives up waits and setups, and ends the link once the others have their answers."""
        self._loop.call_soon_threadsafe(self._begin_closing)
        await asyncio.shield(asyncio.wrap_future(self._ended))
        atexit.unregister(self._close_at_exit)
        if self.unreported:
            raise self.unreported.pop()

    def _close_at_exit(self) -> None:
        if os.getpid() != self._process_id:
            return
        self._loop.call_soon_threadsafe(self._begin_closing)
        try:
            self._ended.result(_AT_EXIT_SECONDS)
        except TimeoutError:
            self.unreported.append(TimeoutError("calls were still under way at exit"))
        for failure in self.unreported:
            logging.getLogger("turnseal").error("events may not have been stored: %s", failure)

    def _begin_closing(self) -> None:
        self._is_closing = True
        with self._lock:
            setups = [call for call in self._pending.values() if call.method in _SETUPS]
        for call in setups:
            self.stop(call)
        with self._lock:
            if all(call.is_wait for call in self._pending.values()):
                self._failure = self._failure or TurnsealError(
                    "disconnected", "the store is closed"
                )
                self._is_over.set()

    def _send_stop(self, call: Call) -> None:
        notice = {"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"id": call.id}}
        self._loop.call_soon_threadsafe(self._write, encode(notice) + "\n")

    def _write(self, line: str) -> None:
        if self._output is None:
            self._unsent.append(line.encode())
        elif not self._output.is_closing():
            self._output.write(line.encode())

    async def _serve(self) -> None:
        try:
            reader, self._output = await self._link.open()
        except TurnsealError as error:
            return self._fail(error)
        except Exception as error:
            return self._fail(TurnsealError("disconnected", f"cannot reach turnseal: {error!r}"))
        self._output.write(b"".join(self._unsent))
        self._unsent.clear()
        reading = asyncio.create_task(self._read(reader))
        await self._is_over.wait()
        fate = await self._link.close()
        reading.cancel()
        self._fail(TurnsealError("disconnected", fate))
        return None

    async def _read(self, reader: asyncio.StreamReader) -> None:
        try:
            while True:
                self._deliver(json.loads(await reader.readuntil(b"\n")))
        except (OSError, EOFError):
            pass
        except Exception as error:
            self._fail(TurnsealError("disconnected", f"turnseal broke the protocol: {error!r}"))
        finally:
            self._is_over.set()

    def _deliver(self, message: dict[str, Any]) -> None:
        with self._lock:
            call = self._pending.pop(message["id"], None)
        if call is None:
            # An error without an id: there is no telling which call will never be answered.
            raise ValueError(message.get("error", message))
        if error := message.get("error"):
            data = error.get("data") or {}
            call.set_exception(TurnsealError(data.get("kind", "failed"), error["message"], data))
        else:
            call.set_result(message["result"])
        if self._is_closing:
            self._begin_closing()

    def _fail(self, failure: TurnsealError) -> None:
        with self._lock:
            failure = self._failure = self._failure or failure
            calls, self._pending = self._pending, {}
        for call in calls.values():
            call.set_exception(TurnsealError(failure.kind, failure.message))
