"""Requests and replies, apart from how an API spells them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    """A call of a tool. Text as `input` is for a tool that takes a program or a patch."""

    tool: str
    input: Json | str
    namespace: str | None = None


@dataclass(frozen=True)
class Request:
    """What the script needs to know of a request."""

    model: str
    tools: frozenset[str]
    told: str
    """All text from the user, or from another agent."""


@dataclass(frozen=True)
class Tokens:
    """Counts as turnseal gives them: `input` without the cache, `output` with reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
        )


@dataclass(frozen=True)
class Reply:
    """One response of the model."""

    id: str
    model: str
    content: Call | str
    tokens: Tokens


REASONING_TOKENS = 5
"""The part of each reply's `output` that is reasoning, where an API tells that apart."""


class Api(Protocol):
    """A model provider's wire format."""

    bills_cache_writes: bool

    def read(self, path: str, body: Json) -> Request | None:
        """The request for a reply, or `None` if this asks for something else."""

    def events(self, reply: Reply) -> Iterator[Json]:
        """The reply as server-sent events."""

    def whole(self, reply: Reply) -> Json:
        """The reply as one body."""


def text_of(content: str | list[Json]) -> str:
    """The text of a message's content, without its tool results."""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content)
