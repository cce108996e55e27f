"""The store's key-value pairs."""

import builtins
from typing import cast

from . import protocol as p
from ._connection import Connection


class KeyValues:
    """Values are JSON as text, and come back byte for byte."""

    def __init__(self, connection: Connection) -> None:
        self._call = connection.call

    async def get(self, key: str) -> p.KeyEntry | None:
        found: p.FoundKey = await self._call("kv.get", key=key)
        return found["entry"]

    async def list(self, prefix: str | None = None) -> builtins.list[p.KeyEntry]:
        found: p.FoundKeys = await self._call("kv.list", prefix=prefix)
        return found["entries"]

    async def put(
        self, key: str, json: str, *, if_absent: bool = False, if_version: int | None = None
    ) -> p.Written:
        """Writes the value. If a condition fails, the result's `version` is None."""
        result = await self._call(
            "kv.put", key=key, json=json, if_absent=if_absent, if_version=if_version
        )
        return cast(p.Written, result)

    async def delete(self, key: str) -> None:
        await self._call("kv.delete", key=key)
