"""A store of sessions, on this machine or a server."""

import os
import ssl
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, Self, TypeVar, cast

from . import protocol as p
from ._connection import Connection
from ._errors import TurnsealError
from ._kv import KeyValues
from ._links import Child, Link, Server
from ._loop import block_on
from ._program import default_program
from ._session import Session

T = TypeVar("T")


class Store:
    """A connection to a store. Any thread and any event loop can use it.

    It starts `binary` (by default `$TURNSEAL_BIN`, else this package's, else the path's) on the
    store at `location` (by default turnseal's own). With `url` and an admin's `token` it uses a
    server instead, whose certificate `tls` can vouch for.
    """

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        binary: str | os.PathLike[str] | None = None,
        url: str | None = None,
        token: str | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        link: Link
        if url is not None and location is None and binary is None:
            link = Server(url, token, tls)
        elif url is None and token is None and tls is None:
            program = os.fspath(binary or default_program())
            # A store's URL can hold a password, and any user can read a process's arguments.
            named = {} if location is None else {"TURNSEAL_STORE": os.fspath(location)}
            link = Child([program, "rpc"], {**os.environ, **named})
        else:
            raise ValueError("give either a location and a binary, or a url with its token")
        self._connection = Connection(link)
        self.kv = KeyValues(self._connection)

    async def __aenter__(self) -> Self:
        try:
            if (spoken := (await self.hello())["protocol"]) != p.VERSION:
                message = f"turnseal speaks protocol {spoken}, and this package {p.VERSION}"
                raise TurnsealError("failed", message)
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __enter__(self) -> Self:
        return self.run(self.__aenter__())

    def __exit__(self, *_: object) -> None:
        self.run(self.close())

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Blocks for a result, in code that is not async: `store.run(session.queue("Hi"))`.

        `work` runs on the thread that does the input and output, so it must not block.
        """
        return block_on(work)

    def session(self, id: str) -> Session:
        """The session with this id, which need not exist yet."""
        return Session(self._connection, id)

    async def hello(self) -> p.Hello:
        """The versions of the protocol and of turnseal."""
        return cast(p.Hello, await self._connection.call("hello"))

    async def sessions(
        self,
        *,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, str] | None = None,
        agent: str | None = None,
        limit: int | None = None,
    ) -> list[p.SessionSummary]:
        """The sessions that have all of these tags and values, newest first."""
        found: p.Listing = await self._connection.call(
            "list", tags=tags, metadata=dict(metadata or {}), agent=agent, limit=limit
        )
        return found["sessions"]

    async def close(self) -> None:
        """Stores what was recorded, gives up all waits and setups, and frees all locks."""
        await self._connection.close()
