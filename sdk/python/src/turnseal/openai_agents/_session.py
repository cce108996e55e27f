"""The SDK's conversation history, as a session's context and turns."""

import json
from collections import Counter
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

from agents import RunContextWrapper, SessionSettings, TResponseInputItem
from agents.tracing import get_current_span

from .. import protocol as p
from .._adapting.naming import introduction
from .._errors import TurnsealError
from .._json import as_text
from .._store import Store
from ._items import AGENT, Item, describe, is_local_call, is_result, kind_of, text_of, tokens
from ._recording import Conversation
from ._runs import Run, current_run

Wrapper = RunContextWrapper[Any] | None


class TurnsealSession:
    """`Runner.run(agent, prompt, session=TurnsealSession(store, "chat-1"))`

    `session` is the turnseal session that holds it.
    """

    def __init__(
        self, store: Store, id: str, *, session_settings: SessionSettings | None = None
    ) -> None:
        self.session_id = id
        self.session_settings = session_settings
        self._conversation = Conversation(store, id)
        self.session = self._conversation.session()
        self._has_written = False
        # What was taken out since the last read. Compaction puts some of it back, and that is
        # not news.
        self._removed: Counter[str] = Counter()
        self._responses: WeakKeyDictionary[RunContextWrapper[Any], int] = WeakKeyDictionary()

    async def get_items(
        self, limit: int | None = None, *, wrapper: Wrapper = None
    ) -> list[TResponseInputItem]:
        self._removed.clear()
        span = get_current_span()
        if wrapper and span and span.span_data.type == "task" and (run := current_run()):
            run.join(self._conversation)
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        messages = (await self.session.context())["messages"]
        if limit is not None and limit >= 0:
            messages = messages[max(0, len(messages) - limit) :]
        return [json.loads(message["json"]) for message in messages]

    async def add_items(self, items: list[TResponseInputItem], *, wrapper: Wrapper = None) -> None:
        if not items:
            return
        texts = [as_text(item) for item in items]
        messages: list[p.EventInput] = [{"type": "message", "json": text} for text in texts]
        news = self._news(texts)
        if run := current_run() if wrapper else None:
            run.join(self._conversation)
            if not any(kind_of(item) == "user" for item in news):
                await run.resume(list(filter(is_result, news)))
            await run.write(_narrate(news, run), messages)
            return
        story = _narrate(news, None)
        # Each turn says whose session this is, as it may have been forgotten since the last.
        is_first = not self._has_written or any(e["type"] == "turn_started" for e in story)
        first = introduction(AGENT, self.session_id) if is_first else []
        spent = await self._usage(wrapper, items[0]) if wrapper else []
        # The messages lie within their turn, so that the context as that turn left it has them.
        ending = [story.pop()] if story and story[-1]["type"] == "turn_ended" else []
        await self.session.append(*first, *spent, *story, *messages, *ending)
        self._has_written = True

    async def pop_item(self, *, wrapper: Wrapper = None) -> TResponseInputItem | None:
        popped = await self._truncate(1)
        return json.loads(popped[0]) if popped else None

    async def clear_session(self, *, wrapper: Wrapper = None) -> None:
        """Empties the model's context. The record stays; `session.forget()` erases it."""
        await self._truncate(None)

    async def _truncate(self, count: int | None) -> list[str]:
        while True:
            context = await self.session.context()
            texts = [message["json"] for message in context["messages"]]
            if not texts:
                return []
            keep = 0 if count is None else len(texts) - count
            try:
                await self.session.append(
                    {"type": "context_truncated", "keep": keep}, expected_seq=context["next_seq"]
                )
            except TurnsealError as error:
                if error.kind != "conflict":
                    raise
            else:
                self._removed.update(texts[keep:])
                return texts[keep:]

    def _news(self, texts: list[str]) -> list[Item]:
        items: list[Item] = [json.loads(text) for text in texts]
        if self._removed and (summaries := [i for i in items if kind_of(i) == "compaction"]):
            return summaries
        news = []
        for text, item in zip(texts, items, strict=True):
            if self._removed[text] > 0:
                self._removed[text] -= 1
            else:
                news.append(item)
        return news

    async def _usage(self, wrapper: RunContextWrapper[Any], first: Item) -> list[p.EventInput]:
        """The run's latest tokens, for when no processor reports them.

        A resumed run brings those of its earlier part along, so each response is named by its
        place in the turn, and counts once.
        """
        entries = wrapper.usage.request_usage_entries
        start = self._responses.get(wrapper, len(entries) if kind_of(first) == "user" else 0)
        self._responses[wrapper] = len(entries)
        if start >= len(entries):
            return []
        turn = (await self.session.state())["turn"]
        name = turn["id"] if turn else uuid4().hex
        return [
            tokens(f"{name}:{at}", None, vars(entries[at])) for at in range(start, len(entries))
        ]


def _narrate(items: list[Item], run: Run | None) -> list[p.EventInput]:
    events: list[p.EventInput] = []
    is_prompt = False
    for item in items:
        if kind_of(item) == "user":
            id, text = uuid4().hex, text_of(item.get("content"))
            if is_prompt:
                events.append({"type": "item", "id": id, "kind": "user_message", "text": text})
            else:
                events.append({"type": "turn_started", "turn": id, "prompt": text})
                if run:
                    run.has_ended = False
        elif not (run and run.has_told(item)):
            events += describe(item)
        is_prompt = kind_of(item) == "user"
    if items and kind_of(items[-1]) == "assistant" and not any(map(is_local_call, items)):
        events.append({"type": "turn_ended"})
        if run:
            run.has_ended = True
    return events
