"""What can be done to a session without its lock."""

from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, Literal, NamedTuple, cast

from . import protocol as p
from ._connection import Call, Connection, parameters
from ._errors import TurnsealError
from ._outbox import Outbox
from ._writer import Writer


class Blob(NamedTuple):
    content: bytes
    name: str | None
    media_type: str | None
    is_masked: bool


class Session:
    """A session of a store. Each write returns once it is durable."""

    def __init__(self, connection: Connection, id: str) -> None:
        self.id = id
        self._connection = connection

    async def _call(self, method: str, /, **params: object) -> Any:
        return await self._connection.call(method, session=self.id, **params)

    async def _acquire(
        self, method: str, handle: str, release: str, timeout: float | None, /, **params: object
    ) -> Any:
        def is_granted(result: Any) -> bool:
            return result[handle] is not None

        def give_back(result: Any) -> None:
            self._connection.send(Call(release, parameters(**{handle: result[handle]})))

        result = await self._connection.wait(
            method, timeout, is_granted, give_back, session=self.id, **params
        )
        if not is_granted(result):
            raise TurnsealError("running", f"another holds the {handle} of {self.id}")
        return result

    @asynccontextmanager
    async def lock(self, *, timeout: float | None = None) -> AsyncIterator[Writer]:
        """Waits to be the session's one writer. After `timeout` seconds it raises `running`."""
        granted: p.Locked = await self._acquire("lock", "writer", "unlock", timeout)
        writer = Writer(self._connection, granted)
        try:
            yield writer
        finally:
            await writer._unlock()

    @asynccontextmanager
    async def outbox(self, consumer: str, *, timeout: float | None = None) -> AsyncIterator[Outbox]:
        """Waits to be this consumer's one reader. After `timeout` seconds it raises `running`."""
        granted: p.OpenedOutbox = await self._acquire(
            "outbox.open", "outbox", "outbox.close", timeout, consumer=consumer
        )
        try:
            yield Outbox(self._connection, granted["outbox"])
        finally:
            await self._connection.call("outbox.close", outbox=granted["outbox"])

    async def create(self, info: p.SessionInfoInput | None = None) -> None:
        """Creates the session, or raises `exists`."""
        await self._call("create", info=info)

    async def append(
        self, *events: p.EventInput, expected_seq: int | None = None, key: str | None = None
    ) -> p.Appended:
        """Stores all of the events or none. A `key` that the session has seen stores nothing."""
        result = await self._call("append", events=events, expected_seq=expected_seq, key=key)
        return cast(p.Appended, result)

    async def events(
        self,
        start: int = 0,
        *,
        types: Sequence[str] | None = None,
        limit: int | None = None,
        timeout: float | None = 0,
    ) -> p.Entries:
        """About `limit` events from the record `start` on. Go on from the result's `next_seq`."""
        params = {"session": self.id, "from": start, "types": types, "limit": limit}
        if timeout == 0:
            return cast(p.Entries, await self._connection.call("events", **params))
        result = await self._connection.wait(
            "events", timeout, lambda found: found["entries"], None, **params
        )
        return cast(p.Entries, result)

    async def follow(
        self, start: int = 0, *, types: Sequence[str] | None = None, wait: bool = True
    ) -> AsyncIterator[p.Entry]:
        """Every event from the record `start` on: for ever, or without `wait` those so far."""
        while True:
            found = await self.events(start, types=types, timeout=None if wait else 0)
            if not found["entries"]:
                return
            for entry in found["entries"]:
                yield entry
            start = found["next_seq"]

    async def pages(
        self, *, cursor: str | None = None, limit: int | None = None
    ) -> AsyncIterator[p.Page]:
        """Pages of `limit` turns, from the newest backwards. A page's `next` is a `cursor`."""
        while True:
            page: p.Page = await self._call("page", cursor=cursor, limit=limit)
            yield page
            if (cursor := page["next"]) is None:
                return

    async def state(self) -> p.State:
        """The queue, the latest turn, its pending requests, and more."""
        return cast(p.State, await self._call("state"))

    async def summary(self) -> p.SessionSummary:
        return cast(p.SessionSummary, await self._call("summary"))

    async def context(self, name: str | None = None, *, turn: str | None = None) -> p.Context:
        """The model's context now, or as `turn` left it."""
        return cast(p.Context, await self._call("context", name=name, turn=turn))

    async def queue(self, prompt: str) -> str:
        """Queues a turn, and returns its id."""
        queued: p.Queued = await self._call("queue", prompt=prompt)
        return queued["turn"]

    async def steer(self, text: str) -> None:
        """Sends a message into the running turn."""
        await self._call("steer", text=text)

    async def cancel(self, turn: str | None = None) -> bool:
        """Cancels a queued turn, or asks the running one to stop. Returns whether there was one."""
        result: p.Cancelled = await self._call("cancel", turn=turn)
        return result["cancelled"]

    async def decide(self, request: str, decision: p.Decision, *, by: str) -> None:
        """Settles an approval, or raises `not_pending`."""
        await self._call("decide", request=request, decision=decision, by=by)

    async def answer(self, request: str, answer: str) -> None:
        """Settles a question, or raises `not_pending`."""
        await self._call("answer", request=request, answer=answer)

    async def set_title(self, text: str, origin: p.TitleOrigin | None = None) -> None:
        await self._call("set_title", text=text, origin=origin)

    async def hold_route(self, route: p.RouteInput | None) -> None:
        """Sets the route of the next turn, or with None drops it."""
        await self._call("hold_route", route=route)

    async def close(self) -> int:
        """Cancels open turns and refuses more events. Returns the number of closings so far."""
        closed: p.Generation = await self._call("close")
        return closed["generation"]

    async def reopen(self) -> int:
        reopened: p.Generation = await self._call("reopen")
        return reopened["generation"]

    async def fork(self, new: str, *, at: int | None = None) -> "Session":
        """Starts the session `new` with this one's history, up to the record `at`."""
        await self._call("fork", new=new, at=at)
        return Session(self._connection, new)

    async def forget(self) -> int:
        """Erases the session and its subagents for good. Returns the number of records."""
        forgotten: p.Forgotten = await self._call("forget")
        return forgotten["records"]

    async def put_blob(
        self, content: bytes, *, name: str | None = None, media_type: str | None = None
    ) -> str:
        """Stores an attachment, and returns its digest."""
        stored: p.Stored = await self._call(
            "blob.put", base64=b64encode(content).decode(), name=name, media_type=media_type
        )
        return stored["digest"]

    async def get_blob(self, digest: str) -> Blob:
        blob: p.BlobContent = await self._call("blob.get", digest=digest)
        return Blob(b64decode(blob["base64"]), blob["name"], blob["media_type"], blob["is_masked"])

    async def append_transcript(
        self,
        agent: Literal["claude-code"],
        lines: Sequence[str],
        *,
        native_id: str | None = None,
        parent: str | None = None,
        key: str | None = None,
    ) -> p.Appended:
        """Stores lines of the agent's own session file, to be read as an imported file's are."""
        result = await self._call(
            "transcript.append",
            agent=agent,
            lines=lines,
            native_id=native_id,
            parent=parent,
            key=key,
        )
        return cast(p.Appended, result)

    async def read_transcript(self) -> list[str]:
        transcript: p.Lines = await self._call("transcript.read")
        return transcript["lines"]
