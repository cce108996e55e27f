"""A `SessionStore` for the Claude Agent SDK."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Final

from claude_agent_sdk import (
    SessionKey,
    SessionListSubkeysKey,
    SessionStore,
    SessionStoreEntry,
    SessionStoreListEntry,
)

from ._adapting.naming import erase, session_id
from ._adapting.recent import Recent
from ._json import as_text
from ._loop import hand_over
from ._session import Session
from ._store import Store

__all__ = ["TurnsealSessionStore"]

_AGENT: Final = "claude-code"
_PROJECT, _SESSION, _SUBPATH = f"{_AGENT}.project", f"{_AGENT}.id", f"{_AGENT}.subpath"


@dataclass
class _Known:
    """What spares reading a transcript at every append."""

    digests: set[bytes] = field(default_factory=set)
    next_seq: int | None = None


class TurnsealSessionStore(SessionStore):
    """`ClaudeAgentOptions(session_store=TurnsealSessionStore(store))`

    Each transcript is a session, and a subagent's has the main one as its parent.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known = Recent(lambda _: _Known())

    def session(self, key: SessionKey) -> Session:
        """The session that holds this transcript."""
        scope = [key["project_key"], *([key["subpath"]] if "subpath" in key else [])]
        return self._store.session(session_id(_AGENT, key["session_id"], *scope))

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        if entries:
            await hand_over(self._append(key, [(as_text(e), "uuid" in e) for e in entries]))

    async def load(self, key: SessionKey) -> list[SessionStoreEntry] | None:
        return [json.loads(line) for line in await self.session(key).read_transcript()] or None

    async def list_sessions(self, project_key: str) -> list[SessionStoreListEntry]:
        return [
            {
                "session_id": summary["metadata"][_SESSION],
                "mtime": round(datetime.fromisoformat(summary["updated_at"]).timestamp() * 1000),
            }
            for summary in await self._store.sessions(metadata={_PROJECT: project_key})
            if _SUBPATH not in summary["metadata"]
        ]

    async def list_subkeys(self, key: SessionListSubkeysKey) -> list[str]:
        family = {_PROJECT: key["project_key"], _SESSION: key["session_id"]}
        found = [summary["metadata"] for summary in await self._store.sessions(metadata=family)]
        return sorted(values[_SUBPATH] for values in found if _SUBPATH in values)

    async def delete(self, key: SessionKey) -> None:
        """Erases the transcript for good, and with a main one its subagents'."""
        await erase(self.session(key))
        if "subpath" not in key:
            # These remain only if the main transcript was never written.
            for subpath in await self.list_subkeys(key):
                await erase(self.session({**key, "subpath": subpath}))

    async def _append(self, key: SessionKey, lines: list[tuple[str, bool]]) -> None:
        """Appends the lines, but none with a uuid that is stored already: the SDK retries."""
        session = self.session(key)
        values = {_PROJECT: key["project_key"], _SESSION: key["session_id"]}
        native_id, parent = key["session_id"], None
        if subpath := key.get("subpath"):
            values[_SUBPATH] = subpath
            parent = self.session({"project_key": key["project_key"], "session_id": native_id}).id
            native_id = subpath.rpartition("/")[2]

        async with self._known.hold(session.id) as known:
            unique = [_digest(line) for line, has_uuid in lines if has_uuid]
            # A line is dropped only on the store's own word: another process may have erased it.
            if known.next_seq is None or not known.digests.isdisjoint(unique):
                known.digests = set(map(_digest, await session.read_transcript()))
            new = [
                line
                for line, has_uuid in lines
                if not has_uuid or _digest(line) not in known.digests
            ]
            expected, known.next_seq = known.next_seq, None
            if new:
                stored = await session.append_transcript(
                    _AGENT, new, native_id=native_id, parent=parent
                )
                known.digests.update(map(_digest, new))
                if stored["first_seq"] == expected:
                    known.next_seq = stored["next_seq"]
                    return
            # The session is new to this process, or another has changed it and may have erased it.
            stored = await session.append({"type": "metadata", "values": {**values}})
            known.next_seq = stored["next_seq"]


def _digest(line: str) -> bytes:
    return hashlib.sha256(line.encode()).digest()
