"""A running turn."""

import asyncio
from base64 import b64encode
from typing import Self, cast

from . import protocol as p
from ._connection import Call
from ._errors import TurnsealError
from ._json import encode
from ._lane import Lane


class Turn:
    """`async with turn` ends it: completed, failed by an exception, or cancelled with its task.

    `requests` are the ids of those that a resumed turn was waiting for.
    """

    def __init__(self, lane: Lane, begun: p.RunningTurn, requests: list[str]) -> None:
        self.id = begun["id"]
        self.prompt = begun["prompt"]
        self.route_change = begun["route_change"]
        self.requests = requests
        self._open_lane = lane
        self._is_over = False
        self._is_left_waiting = False
        self._resumable = set(requests)
        self._unclaimed_steering: Call | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._is_over:
            return
        if error is None:
            await self.end()
        elif isinstance(error, Exception):
            await self.end(error=str(error) or type(error).__name__)
        elif self._resumable:
            # The host may be stopping, and the next one can go on waiting.
            self._is_left_waiting = True
        else:
            await self.end("cancelled")

    @property
    def _lane(self) -> Lane:
        if self._is_over:
            raise TurnsealError("invalid", f"turn {self.id} has ended")
        return self._open_lane

    async def text(self, delta: str) -> None:
        """Adds to the reply, without waiting for the disk."""
        await self._lane.record(f'{{"type":"text_delta","text":{encode(delta)}}}')

    async def reasoning(self, delta: str) -> None:
        """Adds to the model's reasoning, without waiting for the disk."""
        await self._lane.record(f'{{"type":"reasoning_delta","text":{encode(delta)}}}')

    async def record(self, *events: p.EventInput) -> None:
        """Records events together, without waiting for the disk."""
        if events:
            await self._lane.record(encode(events)[1:-1])

    async def durable(self) -> None:
        """Waits until everything that was recorded is on disk. Await it before a tool runs."""
        await self._lane.call("record", events=[], durable=True)

    async def attach(
        self, content: bytes, *, name: str | None = None, media_type: str | None = None
    ) -> str:
        """Stores an attachment or a large output, and returns its digest."""
        stored: p.Stored = await self._lane.call(
            "attach", base64=b64encode(content).decode(), name=name, media_type=media_type
        )
        return stored["digest"]

    async def request(self, item: p.ItemInput, *, resumable: bool = False) -> str:
        """Stores an approval or a question, and returns the id to decide or answer it by.

        With `resumable`, the turn outlives its host until `reply` has returned.
        """
        stored: p.Requested = await self._lane.call(
            "request", item={"status": "pending", **item}, resumable=resumable
        )
        if resumable:
            self._resumable.add(stored["request"])
        return stored["request"]

    async def reply(self, request: str, *, timeout: float | None = None) -> p.Item | None:
        """Waits until the request is settled. Returns None if `timeout` seconds pass."""
        result: p.Reply = await self._lane.wait(
            "reply", timeout, lambda result: result["item"], request=request
        )
        if result["item"]:
            self._resumable -= {request, f"{self.id}:{request}"}
        return result["item"]

    async def signals(
        self, *, ignore_steering: bool = False, timeout: float | None = None
    ) -> p.Signals:
        """Waits until the turn is steered or cancelled, or `timeout` seconds pass.

        A turn that has ended meanwhile counts as cancelled.
        """

        def has_news(told: p.Signals) -> bool:
            return self._is_over or told["cancelled"] or (told["steered"] and not ignore_steering)

        told: p.Signals = await self._lane.wait(
            "signals", timeout, has_news, ignore_steering=ignore_steering
        )
        return {"cancelled": True, "steered": False} if self._is_over else told

    async def steering(self) -> list[str]:
        """The messages that were sent into the turn, each once."""
        call = self._unclaimed_steering or self._lane.send("steering")
        self._unclaimed_steering = None
        try:
            result: p.Steering = await self._open_lane.answer(call)
        except asyncio.CancelledError:
            self._unclaimed_steering = call
            raise
        return result["messages"]

    async def plan(
        self,
        stream: p.RunnerStream,
        *,
        codex: p.CodexSettings | None = None,
        opencode_session: str | None = None,
    ) -> "Run":
        """Plans how Claude Code, Codex or OpenCode runs this turn. The host starts the program."""
        plan: p.Plan = await self._lane.call(
            "runner.plan", stream=stream, codex=codex, opencode_session=opencode_session
        )
        return Run(self, plan)

    async def end(self, status: p.Outcome | None = None, *, error: str | None = None) -> None:
        """Ends the turn, durably. An `error` fails it, and gives the failure its class."""
        call = self._lane.send("end", status=status, error=error)
        self._is_over = True
        is_cleanup = error is not None or status not in (None, "completed")
        await self._open_lane.answer(call, is_cleanup=is_cleanup)


class Run:
    """An agent's program at work on a turn. Give it `input`, on the thread `resume` if any."""

    def __init__(self, turn: Turn, plan: p.Plan) -> None:
        self.input = plan["input"]
        self.resume = plan["resume"]
        self._turn = turn

    async def feed(self, output: bytes) -> p.Fed:
        """Records more of the program's output, which can end anywhere in a line."""
        result = await self._turn._lane.call("runner.feed", base64=b64encode(output).decode())
        return cast(p.Fed, result)

    async def conclude(self) -> p.Concluded:
        """Ends the turn as the output says."""
        result = await self._turn._lane.call("runner.conclude")
        self._turn._is_over = True
        return cast(p.Concluded, result)
