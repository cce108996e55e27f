"""What a step of a graph adds to its thread, as events."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import ERROR, TASKS

from .. import protocol as p
from ._lists import Part, Splice
from ._readable import to_json
from ._story import Telling
from ._thread import CHECKPOINT, WRITES, Thread, record_event, spell_part


def checkpoint_events(
    thread: Thread,
    serde: SerializerProtocol,
    place: tuple[str, str | None],
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    new_versions: ChannelVersions,
) -> list[p.EventInput]:
    """`place` is the namespace and the parent's id."""
    ns, parent_id = place
    parent = thread.checkpoints.get((ns, parent_id or ""))
    values, versions = checkpoint["channel_values"], checkpoint["channel_versions"]
    channels: dict[str, object] = {}
    added: list[BaseMessage] = []
    for name, value in values.items():
        base = parent.channels.get(name) if parent else None
        is_old = name not in new_versions and name in versions
        if parent and base is not None and is_old and parent.versions.get(name) == versions[name]:
            channels[name] = {}
        elif type(value) is list:
            elements = thread.serializers[name].dump(serde, value)
            parts: list[Part] = base.parts_of(elements) if isinstance(base, Splice) else [*elements]
            channels[name] = {"list": [spell_part(part) for part in parts]}
            added += _messages(name, list(_new_elements(value, parts)))
        else:
            channels[name] = {"value": to_json(serde.dumps_typed(value))}
    # A `DeltaChannel` has no list in a checkpoint. Its messages are in the writes before.
    for write in thread.writes(ns, parent_id or ""):
        if write.channel in new_versions and type(values.get(write.channel)) is not list:
            written = serde.loads_typed(write.value)
            listed = written if isinstance(written, list) else [written]
            added += [message for message in _messages(write.channel, listed) if message.id]

    telling = Telling(thread.story, is_root=not ns)
    is_input = metadata.get("source") == "input"
    if is_input and not ns:
        telling.new_input()
    telling.tell(added)
    if not ns and not is_input:
        errors = [write for write in thread.writes(ns, checkpoint["id"]) if write.channel == ERROR]
        if errors:
            # LangGraph saves in the background, so a failure can arrive before its checkpoint.
            telling.end(str(serde.loads_typed(errors[0].value)))
        elif not _has_next_step(checkpoint):
            telling.end()
        elif metadata.get("source") == "loop":
            telling.go_on()

    header = {key: value for key, value in checkpoint.items() if key != "channel_values"}
    record = {
        "ns": ns,
        "id": checkpoint["id"],
        "parent": parent_id,
        "checkpoint": to_json(serde.dumps_typed(header)),
        "metadata": to_json(serde.dumps_typed(metadata)),
        "channels": channels,
        "story": telling.change(),
    }
    return [record_event(CHECKPOINT, record), *telling.events]


def write_events(
    thread: Thread,
    serde: SerializerProtocol,
    place: tuple[str, str],
    task: tuple[str, str],
    writes: Sequence[tuple[str, Any]],
) -> list[p.EventInput]:
    """`place` is the namespace and the checkpoint's id, and `task` its id and path."""
    telling = Telling(thread.story, is_root=not place[0])
    errors = [value for channel, value in writes if channel == ERROR]
    if errors and not place[0] and place in thread.checkpoints and thread.story.turn:
        telling.end(repr(errors[0]))
    record = {
        "ns": place[0],
        "id": place[1],
        "task": task[0],
        "path": task[1],
        "writes": [
            [WRITES_IDX_MAP.get(channel, at), channel, to_json(serde.dumps_typed(value))]
            for at, (channel, value) in enumerate(writes)
        ],
        "story": telling.change(),
    }
    return [record_event(WRITES, record), *telling.events]


def _new_elements(elements: list[Any], parts: list[Part]) -> Iterator[Any]:
    at = 0
    for part in parts:
        if not isinstance(part, range):
            yield elements[at]
        at += len(part) if isinstance(part, range) else 1


def _messages(channel: str, elements: list[Any]) -> list[BaseMessage]:
    messages = []
    for element in elements:
        if isinstance(element, BaseMessage):
            messages.append(element)
        elif channel == "messages" and isinstance(element, dict | tuple):
            # Any other shape is state like the rest.
            with suppress(KeyError, NotImplementedError, TypeError, ValueError):
                messages += convert_to_messages([element])
    return messages


def _has_next_step(checkpoint: Checkpoint) -> bool:
    """Whether a channel that triggers a node holds a value."""
    updated = checkpoint.get("updated_channels") or ()
    return any(
        name.startswith("branch:to:")
        or (name == TASKS and value)
        or (name.startswith("join:") and name in updated and value)
        for name, value in checkpoint["channel_values"].items()
    )
