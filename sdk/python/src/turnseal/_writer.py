"""The holder of a session's lock."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

from . import protocol as p
from ._connection import Call, Connection
from ._errors import TurnsealError
from ._json import encode
from ._lane import Lane
from ._turn import Turn

Folder = str | os.PathLike[str]


class Writer:
    """Runs a session's turns, one at a time.

    `interrupted` is the turn that a crash cut short, if any.
    """

    def __init__(self, connection: Connection, granted: p.Locked) -> None:
        self.interrupted = granted["interrupted"]
        self._lane = Lane(connection, granted["writer"])
        self._turn: Turn | None = None
        # A call that begins a turn, and whose caller has yet to get the answer.
        self._unclaimed: Call | None = None
        self._is_starting = False

    @asynccontextmanager
    async def begin(self, prompt: str | None = None) -> AsyncIterator[Turn]:
        """Runs a turn ahead of the queue, and ends it with the block."""
        turn = await self._start("begin", prompt=prompt)
        assert turn
        async with turn:
            yield turn

    async def begin_next(self) -> Turn | None:
        """Begins the next queued turn, if there is one.

        If the task is cancelled, the next call gets that turn, on this writer or a later one.
        """
        return await self._start("begin_next")

    async def resume(self) -> Turn | None:
        """The turn that waited for its `requests` when its host stopped, if there is one."""
        return await self._start("resume")

    async def turns(self, *, timeout: float | None = None) -> AsyncIterator[Turn]:
        """Begins each queued turn, until the queue has been empty for `timeout` seconds."""
        while True:
            if turn := await self.begin_next():
                yield turn
            elif not await self.wait_for_prompt(timeout=timeout):
                return

    async def wait_for_prompt(self, *, timeout: float | None = None) -> bool:
        """Waits until `begin_next` has a turn. Returns False if `timeout` seconds pass."""
        call = self._unclaimed
        if call and call.method == "begin_next" and (await self._lane.answer(call))["turn"]:
            return True
        result: p.Prompted = await self._lane.wait(
            "wait_for_prompt", timeout, lambda result: result["ready"]
        )
        return result["ready"]

    async def record(self, *events: p.EventInput) -> None:
        """Records events together, in the running turn if any, without waiting for the disk."""
        if events:
            await self._lane.record(encode(events)[1:-1])

    async def durable(self) -> None:
        """Waits until everything that was recorded is on disk."""
        await self._lane.call("record", events=[], durable=True)

    async def rewind(self, turn: str) -> None:
        """Undoes that turn and later ones, and with snapshots their files."""
        await self._lane.call("rewind", turn=turn)

    async def prepare(self, folder: Folder, workspace: p.Workspace) -> p.Environment:
        """Checks out the workspace's repositories, and runs any setup that has yet to succeed.

        Cancelling the task kills the commands, and so does closing the store.
        """
        result = await self._lane.run("prepare", folder=os.fspath(folder), workspace=workspace)
        return cast(p.Environment, result)

    async def tear_down(self, folder: Folder) -> None:
        """Runs the teardown commands, which are stopped as those of `prepare` are."""
        await self._lane.run("tear_down", folder=os.fspath(folder))

    async def keep_snapshots(self, folder: Folder) -> None:
        """From now on, each turn records that git working tree as it begins and ends."""
        await self._lane.call("keep_snapshots", folder=os.fspath(folder))

    async def check_out_snapshot(self, repository: Folder, folder: Folder) -> None:
        """Makes a new working tree with the files of the session's last snapshot."""
        await self._lane.call(
            "check_out_snapshot", repository=os.fspath(repository), folder=os.fspath(folder)
        )

    async def _start(self, method: str, /, **params: object) -> Turn | None:
        if self._is_starting:
            raise TurnsealError("invalid", "another task is beginning a turn")
        self._is_starting = True
        try:
            if self._turn and not self._turn._is_over:
                if not self._turn._is_left_waiting:
                    raise TurnsealError("invalid", f"turn {self._turn.id} has not ended")
                await self._turn.end("cancelled")
            call = self._unclaimed
            if call and call.method == method != "begin" and (turn := await self._claim(call)):
                return turn
            call = self._lane.make(method, **params)
            self._give_back_before(call)
            self._unclaimed = call
            return await self._claim(call)
        finally:
            self._is_starting = False

    async def _claim(self, call: Call) -> Turn | None:
        try:
            result: dict[str, Any] = await self._lane.answer(call)
        except Exception:
            self._unclaimed = None
            raise
        self._unclaimed = None
        if result["turn"] is None:
            return None
        self._turn = Turn(self._lane, result["turn"], result.get("requests", []))
        return self._turn

    def _give_back_before(self, following: Call) -> None:
        """Deals with a turn that was begun for a cancelled task, and then sends `following`.

        No task awaits the steps, so that no further cancellation can come between them.
        """
        lane, (call, self._unclaimed) = self._lane, (self._unclaimed, None)

        def give_back(_: object) -> None:
            # These go past the lane, which may have stopped at refused events.
            if call and not call.exception() and call.result()["turn"]:
                if call.method == "begin_next":
                    lane.connection.send(lane.make("record", events=[{"type": "turn_waiting"}]))
                elif call.method == "begin":
                    lane.connection.send(lane.make("end", status="cancelled"))
            lane.enqueue(following)

        if call:
            call.add_done_callback(give_back)
        else:
            lane.enqueue(following)

    async def _unlock(self) -> None:
        call = self._lane.make("unlock")
        self._give_back_before(call)
        await self._lane.answer(call, is_cleanup=True)
