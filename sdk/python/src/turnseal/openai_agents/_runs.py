"""Where a session and the tracing processor meet: the runs that are being traced."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from agents.tracing import get_current_span, get_current_trace

from .. import protocol as p
from ._items import Item, describe, is_local_call, is_result, kind_of, text_of
from ._recording import Conversation, Recording


@dataclass
class Run:
    """One call of the `Runner`, or what a trace holds outside of any."""

    # The id of the span or trace with which it ends.
    root: str
    recording: Recording
    # The run whose tool or guardrail started it.
    outer: "Run | None" = None
    has_session: bool = False
    # What its guardrails did before its session got the prompt.
    held: list[p.EventInput] = field(default_factory=list)
    has_ended: bool = False
    error: str | None = None
    # The model call that is under way, and how many tokens have been recorded for it.
    response: str = ""
    response_tokens: int = 0
    open_calls: set[str] = field(default_factory=set)
    _told: set[tuple[str, str]] = field(default_factory=set)

    def owner(self) -> "Run":
        """The run in whose turn this one is recorded."""
        return self.outer.owner() if self.outer and not self.has_session else self

    def join(self, conversation: Conversation) -> None:
        """From now on it is recorded with its `TurnsealSession`."""
        self.has_session = True
        if conversation != self.recording.conversation:
            self.recording.leave()
            self.recording = Recording(conversation)

    async def resume(self, results: list[Item]) -> None:
        """If a run begins with results, it takes up the turn that waited for them."""
        recording = self.owner().recording
        if results and recording.turn is None:
            self.open_calls |= await recording.resume(str(results[-1].get("call_id")))

    async def write(
        self,
        events: list[p.EventInput],
        messages: Sequence[p.EventInput] = (),
        prompt: str | None = None,
    ) -> None:
        start = 1 if events and events[0]["type"] == "turn_started" else 0
        events, self.held = [*events[:start], *self.held, *events[start:]], []
        await self.recording.write(events, messages, prompt)

    def tell(self, item: Item) -> list[p.EventInput]:
        """The events for an item that the processor sees before the session does."""
        self._told.add(_identity(item))
        if is_local_call(item):
            self.open_calls.add(str(item.get("call_id")))
        elif is_result(item):
            self.open_calls.discard(str(item.get("call_id")))
        return describe(item)

    def has_told(self, item: Item) -> bool:
        """Whether an item that has reached the session is on record already."""
        if is_result(item):
            self.open_calls.discard(str(item.get("call_id")))
        return _identity(item) in self._told


# By the id of each open trace and span.
RUNS: dict[str, Run] = {}


def current_run() -> Run | None:
    if span := get_current_span():
        return RUNS.get(span.span_id)
    trace = get_current_trace()
    return RUNS.get(trace.trace_id) if trace else None


def _identity(item: Item) -> tuple[str, str]:
    # Not every provider gives messages an id, and the SDK drops some.
    if kind_of(item) in ("assistant", "reasoning"):
        return kind_of(item), text_of(item.get("summary") or item.get("content"))
    return kind_of(item), str(item.get("call_id") or item.get("id"))
