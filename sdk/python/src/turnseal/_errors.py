"""The one exception of the package."""

from collections.abc import Mapping
from typing import Any


class TurnsealError(Exception):
    """A call that failed.

    `kind` is one of the host protocol's kinds, or `disconnected`: the connection is gone, and a
    call that was under way may have had its effect. `data` holds any details, such as `next_seq`.
    """

    def __init__(self, kind: str, message: str, data: Mapping[str, Any] | None = None) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message
        self.data = data or {}

    def __str__(self) -> str:
        return self.message
