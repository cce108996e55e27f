"""A framework's ids as session ids, the same as in the TypeScript SDK."""

import hashlib
import re

from .. import protocol as p
from .._errors import TurnsealError
from .._json import as_text
from .._session import Session

_PLAIN = re.compile(r"[\w.:@=+-]{1,150}", re.ASCII)
_NOT_PLAIN = re.compile(r"[^\w.-]", re.ASCII)


def session_id(agent: str, name: str, *scope: str) -> str:
    """`AGENT:NAME`, or else the name's start and a digest. No plain name has their `~`."""
    if not scope and _PLAIN.fullmatch(name):
        return f"{agent}:{name}"
    # JavaScript counts a character beyond 16 bits as two.
    start = _NOT_PLAIN.sub(lambda found: "__" if found[0] > "\uffff" else "_", name)[:64]
    digest = hashlib.sha256(as_text([name, *scope]).encode()).hexdigest()
    return f"{agent}:{start}~{digest[:32]}"


def introduction(agent: str, name: str) -> list[p.EventInput]:
    """The first events of the session that `agent` knows as `name`."""
    return [
        {"type": "session_info", "agent": agent, "native_id": name},
        {"type": "metadata", "values": {f"{agent}.id": name}},
    ]


async def erase(session: Session) -> None:
    """Forgets the session, if there is one."""
    try:
        await session.forget()
    except TurnsealError as error:
        if error.kind != "not_found":
            raise
