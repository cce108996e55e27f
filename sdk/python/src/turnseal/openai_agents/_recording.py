"""Where a traced run's events go: one turn, which every event names.

Starting a turn ends the one before, so a run that overlaps another gets a child session.
"""

from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple
from uuid import uuid4
from weakref import WeakValueDictionary

from .. import protocol as p
from .._adapting.naming import introduction, session_id
from .._errors import TurnsealError
from .._session import Session
from .._store import Store
from ._items import AGENT

# A child session's metadata names its conversation's session under this key.
_WITHIN = f"{AGENT}.within"
# How far back a resumed run looks for its calls.
_TURNS_SEARCHED, _CHILDREN_SEARCHED = 8, 100


class Conversation(NamedTuple):
    store: Store
    name: str

    def session(self, *scope: str) -> Session:
        return self.store.session(session_id(AGENT, self.name, *scope))


class Recording:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.turn: str | None = None
        self._main = self._session = conversation.session()
        # The calls that waited in a turn which this run could not go on with.
        self._earlier: dict[str, tuple[Session, str]] = {}

    async def resume(self, call: str) -> set[str]:
        """Goes on with the turn in which `call` waits, if any. Returns all that wait there."""
        async for session, turn, is_latest in self._recent_turns():
            waiting = {
                item["id"].removeprefix(f"{turn['id']}:")
                for item in turn["items"]
                if item.get("tool") and item["status"] in ("in_progress", "unknown")
            }
            if call not in waiting:
                continue
            # An open turn whose process has gone reads as interrupted.
            if is_latest and turn["status"] in ("running", "interrupted") and self._occupy(session):
                self._session, self.turn = session, turn["id"]
            else:
                self._earlier = dict.fromkeys(waiting, (session, turn["id"]))
            return waiting
        return set()

    async def write(
        self,
        events: Sequence[p.EventInput],
        messages: Sequence[p.EventInput] = (),
        prompt: str | None = None,
    ) -> None:
        """Records events, in a new turn with `prompt` if need be. Messages join the context."""
        if self.turn is None and not (events and events[0]["type"] == "turn_started"):
            events = [
                {"type": "turn_started", "prompt": None if self._earlier else prompt},
                *events,
            ]
        writes: dict[Session, list[Any]] = {}
        for event in events:
            if event["type"] == "turn_started":
                first = self._begin()
                writes.setdefault(self._session, []).extend(first)
            session, turn = self._session, self.turn
            if event["type"] == "item_updated":
                session, turn = self._earlier.get(event["id"], (session, turn))
            writes.setdefault(session, []).append({**event, "turn": turn})
        turn = self.turn if self._session is self._main else None
        for message in messages:
            writes.setdefault(self._main, []).append({**message, "turn": turn})
        for session, batch in writes.items():
            await session.append(*batch)

    def leave(self) -> None:
        """Leaves its session to the next run."""
        key = self.conversation.store, self._session.id
        if _occupants.get(key) is self:
            del _occupants[key]

    def _begin(self) -> list[p.EventInput]:
        """Takes a place for a new turn, and gives the events that say whose session that is."""
        self.turn = uuid4().hex
        if self._occupy(self._main):
            self._session = self._main
            return introduction(AGENT, self.conversation.name)
        self._session = self.conversation.session(self.turn)
        return [
            {"type": "session_info", "agent": AGENT, "parent": self._main.id},
            {"type": "metadata", "values": {_WITHIN: self._main.id}},
        ]

    def _occupy(self, session: Session) -> bool:
        return _occupants.setdefault((self.conversation.store, session.id), self) is self

    async def _recent_turns(self) -> AsyncIterator[tuple[Session, p.Turn, bool]]:
        """Each with its session, and whether it is the latest there."""
        store = self.conversation.store
        children = await store.sessions(metadata={_WITHIN: self._main.id}, limit=_CHILDREN_SEARCHED)
        for session in (self._main, *(store.session(child["id"]) for child in children)):
            try:
                turns = (await anext(session.pages(limit=_TURNS_SEARCHED)))["turns"]
            except TurnsealError as error:
                if error.kind != "not_found":
                    raise
                continue
            for turn in reversed(turns):
                yield session, turn, turn is turns[-1]


# The run that has its turn open in each session.
_occupants: WeakValueDictionary[tuple[Store, str], Recording] = WeakValueDictionary()
