"""LangGraph's checkpointer interface."""

import builtins
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_id,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from .. import protocol as p
from .._adapting.naming import erase, introduction, session_id
from .._adapting.recent import Recent
from .._loop import block_on, hand_over
from .._session import Session
from .._store import Store
from ._lists import Splice
from ._steps import checkpoint_events, write_events
from ._thread import Saved, Thread, Write

_AGENT = "langgraph"

# A thread's id, one of its checkpoints, and that one's writes.
_Found = tuple[str, Saved, list[Write]]


class TurnsealSaver(BaseCheckpointSaver[int]):
    """`builder.compile(checkpointer=TurnsealSaver(store))`, for sync and async graphs alike.

    Each thread is a session. `serde` cannot encrypt: the session shows the messages as text.
    """

    def __init__(self, store: Store, *, serde: JsonPlusSerializer | None = None) -> None:
        if serde is not None and not isinstance(serde, JsonPlusSerializer):
            raise TypeError("serde must be a JsonPlusSerializer: turnseal stores readable text")
        super().__init__(serde=serde)
        self._store = store
        # Only the loop that does the input and output touches these.
        self._threads = Recent(lambda thread_id: Thread(self.session(thread_id)))

    def session(self, thread_id: str) -> Session:
        """The session that holds this thread."""
        return self._store.session(session_id(_AGENT, str(thread_id)))

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        found = block_on(self._find(config))
        return self._load(*found) if found else None

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        found = await hand_over(self._find(config))
        return self._load(*found) if found else None

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        for found in block_on(self._search(config, filter, before, limit)):
            yield self._load(*found)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        for found in await hand_over(self._search(config, filter, before, limit)):
            yield self._load(*found)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return block_on(self._put(config, checkpoint, metadata, new_versions))

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await hand_over(self._put(config, checkpoint, metadata, new_versions))

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        block_on(self._put_writes(config, writes, (task_id, task_path)))

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        await hand_over(self._put_writes(config, writes, (task_id, task_path)))

    def delete_thread(self, thread_id: str) -> None:
        """Erases the thread's session for good."""
        block_on(self._delete(str(thread_id)))

    async def adelete_thread(self, thread_id: str) -> None:
        await hand_over(self._delete(str(thread_id)))

    async def _find(self, config: RunnableConfig) -> _Found | None:
        thread_id, ns = _address(config)
        async with self._threads.hold(thread_id) as thread:
            await thread.catch_up()
            id = get_checkpoint_id(config) or thread.latest.get(ns, "")
            saved = thread.checkpoints.get((ns, id))
            return (thread_id, saved, thread.writes(ns, id)) if saved else None

    async def _search(
        self,
        config: RunnableConfig | None,
        filter: dict[str, Any] | None,
        before: RunnableConfig | None,
        limit: int | None,
    ) -> builtins.list[_Found]:
        wanted = config.get("configurable", {}) if config else {}
        end = get_checkpoint_id(before) if before else None

        def matches(saved: Saved) -> bool:
            metadata = self.serde.loads_typed(saved.metadata) if filter else {}
            return (
                wanted.get("checkpoint_ns") in (None, saved.ns)
                and wanted.get("checkpoint_id") in (None, "", saved.id)
                and (not end or saved.id < end)
                and all(metadata.get(key) == value for key, value in (filter or {}).items())
            )

        if "thread_id" in wanted:
            thread_ids = [str(wanted["thread_id"])]
        else:
            summaries = await self._store.sessions(agent=_AGENT)
            thread_ids = [summary["metadata"][f"{_AGENT}.id"] for summary in summaries]
        found: builtins.list[_Found] = []
        for thread_id in dict.fromkeys(thread_ids):
            async with self._threads.hold(thread_id) as thread:
                await thread.catch_up()
                found += [
                    (thread_id, saved, thread.writes(saved.ns, saved.id))
                    for saved in thread.checkpoints.values()
                    if matches(saved)
                ]
        return sorted(found, key=lambda each: each[1].id, reverse=True)[:limit]

    async def _put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        thread_id, ns = _address(config)
        place, facts = (ns, get_checkpoint_id(config)), get_checkpoint_metadata(config, metadata)
        await self._append(
            thread_id,
            lambda thread: checkpoint_events(
                thread, self.serde, place, checkpoint, facts, new_versions
            ),
        )
        return _config(config["configurable"]["thread_id"], ns, checkpoint["id"])

    async def _put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task: tuple[str, str]
    ) -> None:
        thread_id, ns = _address(config)
        place = (ns, config["configurable"]["checkpoint_id"])
        await self._append(
            thread_id, lambda thread: write_events(thread, self.serde, place, task, writes)
        )

    async def _append(
        self, thread_id: str, plan: Callable[[Thread], Sequence[p.EventInput]]
    ) -> None:
        async with self._threads.hold(thread_id) as thread:
            while True:
                first = introduction(_AGENT, thread_id) if thread.is_empty else []
                if await thread.append([*first, *plan(thread)]):
                    return

    async def _delete(self, thread_id: str) -> None:
        async with self._threads.hold(thread_id) as thread:
            await erase(thread.session)
            thread.serializers.clear()
            await thread.catch_up()

    def _load(self, thread_id: str, saved: Saved, writes: Sequence[Write]) -> CheckpointTuple:
        load = self.serde.loads_typed
        values = {
            name: [*map(load, value.elements())] if isinstance(value, Splice) else load(value)
            for name, value in saved.channels.items()
        }
        checkpoint: Checkpoint = load(saved.header)
        checkpoint["channel_values"] = values
        return CheckpointTuple(
            _config(thread_id, saved.ns, saved.id),
            checkpoint,
            load(saved.metadata),
            _config(thread_id, saved.ns, saved.parent) if saved.parent else None,
            [(write.task, write.channel, load(write.value)) for write in writes],
        )


def _address(config: RunnableConfig) -> tuple[str, str]:
    given = config["configurable"]
    return str(given["thread_id"]), given.get("checkpoint_ns", "")


def _config(thread_id: str, ns: str, id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": ns, "checkpoint_id": id}}
