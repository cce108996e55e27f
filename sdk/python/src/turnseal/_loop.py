"""The event loop that does all input and output, on a thread of its own.

Callers meet it through thread-safe futures, so one store serves any thread and any event loop.
"""

import asyncio
import os
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

_starting = threading.Lock()
# By process, because a fork has none of its parent's threads.
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def io_loop() -> asyncio.AbstractEventLoop:
    with _starting:
        if (loop := _loops.get(os.getpid())) is None:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="turnseal", daemon=True).start()
        return loop


def is_running_on(loop: asyncio.AbstractEventLoop) -> bool:
    try:
        return asyncio.get_running_loop() is loop
    except RuntimeError:
        return False


def block_on(work: Coroutine[Any, Any, T]) -> T:
    """Runs `work` on the loop, and blocks until it is done."""
    if is_running_on(io_loop()):
        work.close()
        raise RuntimeError("a coroutine given to Store.run cannot make blocking calls to turnseal")
    future = asyncio.run_coroutine_threadsafe(work, io_loop())
    try:
        return future.result()
    finally:
        future.cancel()


async def hand_over(work: Coroutine[Any, Any, T]) -> T:
    """Runs `work` on the loop. It goes on to its end even if the caller is cancelled."""
    future = asyncio.run_coroutine_threadsafe(work, io_loop())
    return await asyncio.shield(asyncio.wrap_future(future))
