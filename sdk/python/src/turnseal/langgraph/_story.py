"""A graph's messages, as the turns, items and usage that reports read."""

from collections.abc import Iterable
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from .. import protocol as p
from .._adapting.calls import tool_call, usage


class Story:
    """What has been told of a thread. Each record carries what it adds to this."""

    def __init__(self) -> None:
        self.turn: str | None = None
        self.has_prompt = False
        self.messages: set[str] = set()
        # The turn of each call.
        self.calls: dict[str, str] = {}

    def apply(self, change: dict[str, Any]) -> None:
        self.turn, self.has_prompt = change.get("turn", (self.turn, self.has_prompt))
        self.messages.update(change.get("messages", ()))
        self.calls.update(change.get("calls", {}))


class Telling:
    """The events for one record. The story changes only once that record is stored."""

    def __init__(self, story: Story, *, is_root: bool) -> None:
        self.events: list[p.EventInput] = []
        self._story = story
        self._is_root = is_root
        self._turn, self._has_prompt = story.turn, story.has_prompt
        self._messages: dict[str, None] = {}
        self._calls: dict[str, str] = {}

    def change(self) -> dict[str, Any]:
        change: dict[str, Any] = {"messages": list(self._messages), "calls": self._calls}
        if (self._turn, self._has_prompt) != (self._story.turn, self._story.has_prompt):
            change["turn"] = [self._turn, self._has_prompt]
        return {key: value for key, value in change.items() if value}

    def new_input(self) -> None:
        """Whatever comes next belongs to a new turn."""
        self._turn, self._has_prompt = None, False

    def go_on(self) -> str:
        """The running turn, which it starts if there is none."""
        return self._turn or self._begin(None)

    def end(self, error: str | None = None) -> None:
        if error is not None:
            self.go_on()
            failure: p.FailureInput = {"message": error}
            self.events.append({"type": "turn_ended", "status": "failed", "failure": failure})
        elif self._turn:
            self.events.append({"type": "turn_ended"})
        self._turn, self._has_prompt = None, False

    def tell(self, messages: Iterable[BaseMessage]) -> None:
        follows_prompt = False
        for message in messages:
            # A subgraph is given its parent's messages, which only an id tells from its own.
            if not self._is_root and (not message.id or isinstance(message, HumanMessage)):
                continue
            if message.id in self._story.messages or message.id in self._messages:
                continue
            if message.id:
                self._messages[message.id] = None
            id = message.id or uuid4().hex
            if isinstance(message, HumanMessage):
                self._prompt(id, str(message.text), follows_prompt)
            elif isinstance(message, AIMessage):
                self._reply(id, message)
            elif isinstance(message, ToolMessage):
                self._result(message)
            follows_prompt = isinstance(message, HumanMessage)

    def _begin(self, prompt: str | None) -> str:
        self._turn, self._has_prompt = uuid4().hex, prompt is not None
        self.events.append({"type": "turn_started", "turn": self._turn, "prompt": prompt})
        return self._turn

    def _prompt(self, id: str, text: str, follows_prompt: bool) -> None:
        if self._turn and (follows_prompt or not self._has_prompt):
            self.events.append({"type": "item", "id": id, "kind": "user_message", "text": text})
            self._has_prompt = True
        else:
            self._begin(text)

    def _reply(self, id: str, message: AIMessage) -> None:
        turn = self.go_on()
        blocks = message.content_blocks
        thoughts = [block.get("reasoning", "") for block in blocks if block["type"] == "reasoning"]
        if text := "\n".join(filter(None, thoughts)):
            self.events.append({"type": "item", "id": f"{id}.r", "kind": "reasoning", "text": text})
        if text := str(message.text):
            self.events.append(
                {"type": "item", "id": id, "kind": "assistant_message", "text": text}
            )
        for call in message.tool_calls:
            call_id = call["id"] or uuid4().hex
            self._calls[call_id] = turn
            self.events.append(tool_call(call_id, call["name"], call["args"]))
        if counts := message.usage_metadata:
            facts, cached = message.response_metadata, counts.get("input_token_details", {})
            spent = usage(
                facts.get("id") or id,
                facts.get("model_name") or facts.get("model"),
                prompt=counts["input_tokens"],
                output=counts["output_tokens"],
                cache_read=cached.get("cache_read") or 0,
                cache_write=cached.get("cache_creation") or 0,
            )
            self.events.append(spent)

    def _result(self, message: ToolMessage) -> None:
        call = message.tool_call_id
        if turn := self._calls.get(call) or self._story.calls.get(call):
            self.events.append(
                {
                    "type": "item_updated",
                    "turn": turn,
                    "id": call,
                    "status": "failed" if message.status == "error" else "completed",
                    "output": str(message.text),
                }
            )
