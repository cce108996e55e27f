"""A list in a channel, stored as what it changes of the list before."""

from copy import deepcopy
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from ._readable import Typed

# A range of the list before, or a new element.
Part = range | Typed


class Splice:
    """A list, as parts. It never changes, so any thread can read it."""

    def __init__(self, base: "Splice | None", parts: list[Part]) -> None:
        self._base = base if any(isinstance(part, range) for part in parts) else None
        self._parts = parts
        self._whole: list[Typed] | None = None

    def elements(self) -> list[Typed]:
        chain: list[Splice] = []
        elements: list[Typed] = []
        splice: Splice | None = self
        while splice:
            if (whole := splice._whole) is not None:
                elements = whole.copy()
                break
            chain.append(splice)
            splice = splice._base
        for splice in reversed(chain):
            elements = _apply(elements, splice._parts)
        return elements

    def parts_of(self, new: list[Typed]) -> list[Part]:
        """The parts that make `new` from this list."""
        # Only the newest list is kept whole, or memory would grow with the square of the steps.
        self._whole = old = self.elements()
        if self._base:
            self._base._whole = None
        if new[: len(old)] == old:
            return [range(len(old)), *new[len(old) :]] if old else [*new]
        places = {element: at for at, element in reversed(list(enumerate(old)))}
        parts: list[Part] = []
        for element in new:
            last = parts[-1] if parts else None
            if isinstance(last, range) and old[last.stop : last.stop + 1] == [element]:
                parts[-1] = range(last.start, last.stop + 1)
            elif (at := places.get(element)) is not None:
                parts.append(range(at, at + 1))
            else:
                parts.append(element)
        return parts


def _apply(elements: list[Typed], parts: list[Part]) -> list[Typed]:
    """The next list. It may take over `elements`."""
    added = [part for part in parts if not isinstance(part, range)]
    if parts and parts[0] == range(len(elements)) and len(added) == len(parts) - 1:
        elements += added
        return elements
    result: list[Typed] = []
    for part in parts:
        result += elements[part.start : part.stop] if isinstance(part, range) else [part]
    return result


class _Serialized(NamedTuple):
    message: BaseMessage
    fields: dict[str, Any]
    extra: dict[str, Any] | None
    typed: Typed


class ListSerializer:
    """Serializes lists by element, and spares the messages that are as they were last time."""

    def __init__(self) -> None:
        self._last: dict[int, _Serialized] = {}

    def dump(self, serde: SerializerProtocol, elements: list[Any]) -> list[Typed]:
        seen: dict[int, _Serialized] = {}
        dumped = []
        for element in elements:
            known = self._last.get(id(element))
            # A node can change a message in place, so being the same object is not enough.
            if not (known and _is_unchanged(known)):
                known = _note(serde, element)
            if known:
                seen[id(element)] = known
            dumped.append(known.typed if known else serde.dumps_typed(element))
        self._last = seen
        return dumped


def _note(serde: SerializerProtocol, message: object) -> _Serialized | None:
    # A tool's artifact can be any object, which need not be fit to copy or to compare.
    if not isinstance(message, BaseMessage) or getattr(message, "artifact", None) is not None:
        return None
    fields, extra = deepcopy((vars(message), message.model_extra))
    return _Serialized(message, fields, extra, serde.dumps_typed(message))


def _is_unchanged(known: _Serialized) -> bool:
    message = known.message
    try:
        return message.__dict__ == known.fields and message.__pydantic_extra__ == known.extra
    except ValueError:
        # Arrays have no truth value.
        return False
