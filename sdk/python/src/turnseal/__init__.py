"""A client of turnseal, the flight recorder and session store for coding agents."""

from ._errors import TurnsealError
from ._kv import KeyValues
from ._outbox import Outbox
from ._session import Blob, Session
from ._store import Store
from ._turn import Run, Turn
from ._writer import Writer

__all__ = [
    "Blob",
    "KeyValues",
    "Outbox",
    "Run",
    "Session",
    "Store",
    "Turn",
    "TurnsealError",
    "Writer",
]
