"""A thread's checkpoints and writes, as folded from its session's `custom` events."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .. import protocol as p
from .._errors import TurnsealError
from .._json import as_text, encode
from .._session import Session
from ._lists import ListSerializer, Part, Splice
from ._readable import Typed, from_json, to_json
from ._story import Story

CHECKPOINT, WRITES = "langgraph.py.checkpoint", "langgraph.py.writes"

# Longer JSON could have more values than an event may hold, and so is stored as text.
_TREE_BYTES_MAX = 1 << 20


@dataclass(frozen=True)
class Saved:
    ns: str
    id: str
    parent: str | None
    # The checkpoint without its values.
    header: Typed
    metadata: Typed
    channels: dict[str, Typed | Splice]
    versions: dict[str, Any]


class Write(NamedTuple):
    path: str
    task: str
    place: int
    channel: str
    value: Typed


class Thread:
    """A cache: the log decides, and a write that rests on an old view of it is refused."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.serializers: defaultdict[str, ListSerializer] = defaultdict(ListSerializer)
        self._reset()

    def _reset(self) -> None:
        self.checkpoints: dict[tuple[str, str], Saved] = {}
        self.latest: dict[str, str] = {}
        self.story = Story()
        self.is_empty = True
        self._writes: dict[tuple[str, str], dict[tuple[str, int], Write]] = {}
        self._next_seq = 0

    def writes(self, ns: str, id: str) -> list[Write]:
        return sorted(self._writes.get((ns, id), {}).values())

    async def catch_up(self) -> None:
        is_fresh = self._next_seq == 0
        while True:
            try:
                found = await self.session.events(self._next_seq, types=["custom", "amended"])
            except TurnsealError as error:
                if error.kind != "not_found":
                    raise
                return self._reset()
            events = [entry["event"] for entry in found["entries"]]
            if not is_fresh and any(event["type"] == "amended" for event in events):
                # Earlier records were erased or masked.
                self._reset()
                is_fresh = True
                continue
            self._fold(events)
            self._next_seq = found["next_seq"]
            if not events:
                return None

    async def append(self, events: list[p.EventInput]) -> bool:
        """Stores events, unless the log has moved on. Then it catches up, and returns False."""
        try:
            stored = await self.session.append(*events, expected_seq=self._next_seq)
        except TurnsealError as error:
            if error.kind != "conflict":
                raise
            await self.catch_up()
            return False
        self._fold(events)
        self._next_seq = stored["next_seq"]
        return True

    def _fold(self, events: Sequence[p.Event | p.EventInput]) -> None:
        for event in events:
            if event["type"] == "custom" and event["name"] in (CHECKPOINT, WRITES):
                data = event["data"]
                record = json.loads(data) if isinstance(data, str) else data
                self.is_empty = False
                self.story.apply(record.get("story", {}))
                (self._add_checkpoint if event["name"] == CHECKPOINT else self._add_writes)(record)

    def _add_checkpoint(self, record: dict[str, Any]) -> None:
        ns, id = record["ns"], record["id"]
        parent = self.checkpoints.get((ns, record["parent"]))
        before = parent.channels if parent else {}
        channels: dict[str, Typed | Splice] = {}
        for name, stored in record["channels"].items():
            base = before.get(name)
            if "value" in stored:
                channels[name] = from_json(stored["value"])
            elif "list" in stored:
                parts = [_read_part(part) for part in stored["list"]]
                channels[name] = Splice(base if isinstance(base, Splice) else None, parts)
            elif base is not None:
                channels[name] = base
            else:
                raise TurnsealError("damaged", f"checkpoint {id} rests on one that is missing")
        header, metadata = from_json(record["checkpoint"]), from_json(record["metadata"])
        versions = record["checkpoint"].get("channel_versions", {})
        self.checkpoints[ns, id] = Saved(
            ns, id, record["parent"], header, metadata, channels, versions
        )
        self.latest[ns] = max(id, self.latest.get(ns, ""))

    def _add_writes(self, record: dict[str, Any]) -> None:
        writes = self._writes.setdefault((record["ns"], record["id"]), {})
        for place, channel, value in record["writes"]:
            # An error or an interrupt has a negative place, and replaces the one before.
            if place < 0 or (record["task"], place) not in writes:
                write = Write(record["path"], record["task"], place, channel, from_json(value))
                writes[record["task"], place] = write


def record_event(name: str, record: dict[str, Any]) -> p.EventInput:
    is_small = len(encode(record)) <= _TREE_BYTES_MAX
    return {"type": "custom", "name": name, "data": record if is_small else as_text(record)}


def spell_part(part: Part) -> object:
    return [part.start, part.stop] if isinstance(part, range) else {"value": to_json(part)}


def _read_part(part: Any) -> Part:
    return range(*part) if isinstance(part, list) else from_json(part["value"])
