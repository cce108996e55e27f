"""The SDK's spans, as events of the run's session."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any
from uuid import uuid4

from agents import Usage
from agents.tracing import (
    FunctionSpanData,
    GenerationSpanData,
    ResponseSpanData,
    Span,
    Trace,
    TracingProcessor,
    get_current_trace,
)

from .. import protocol as p
from .._store import Store
from ._items import Item, from_chat, is_result, kind_of, text_of, tokens
from ._recording import Conversation, Recording
from ._runs import RUNS, Run


class TurnsealTracingProcessor(TracingProcessor):
    """`add_trace_processor(TurnsealTracingProcessor(store))`

    It records each response before its tools run, and so blocks for that write. A run goes to its
    `TurnsealSession`, or else to the session named by its trace's `group_id` or id.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._calls: dict[str, str] = {}

    def on_trace_start(self, trace: Trace) -> None:
        RUNS[trace.trace_id] = Run(trace.trace_id, self._recording(trace.trace_id, trace))

    def on_trace_end(self, trace: Trace) -> None:
        if run := RUNS.pop(trace.trace_id, None):
            self._end(run)

    def on_span_start(self, span: Span[Any]) -> None:
        top = RUNS.get(span.trace_id)
        run = RUNS.get(span.parent_id or "") or top
        if run is None:
            # A resumed run goes on with its trace, which does not start again.
            run = Run(span.span_id, self._recording(span.trace_id, get_current_trace()))
        elif span.span_data.type == "task":
            recording = Recording(run.recording.conversation)
            run = Run(span.span_id, recording, outer=None if run is top else run)
        RUNS[span.span_id] = run

    def on_function_tool_call_id(self, span: Span[FunctionSpanData], call_id: str) -> None:
        self._calls[span.span_id] = call_id

    def on_model_call_start(self, span: Span[Any]) -> None:
        if run := RUNS.get(span.span_id):
            run.response, run.response_tokens = uuid4().hex, 0

    def on_model_call_end(self, span: Span[Any], usage: Usage) -> None:
        # A model of the host's own may have no span, and retries add to what a span reported.
        if (run := RUNS.get(span.span_id)) and usage.total_tokens > run.response_tokens:
            self._record(run, [tokens(run.response, None, vars(usage))])

    def on_span_end(self, span: Span[Any]) -> None:
        call = self._calls.pop(span.span_id, None)
        if (run := RUNS.pop(span.span_id, None)) is None:
            return
        match data := span.span_data:
            case ResponseSpanData(response=response):
                whole = response.model_dump(warnings=False) if response else {}
                prompt = [{"role": "user", "content": data.input}]
                given: Any = prompt if isinstance(data.input, str) else data.input or []
                self._respond(run, whole.get("model"), data.usage, given, whole.get("output", []))
            case GenerationSpanData():
                given = [item for message in data.input or [] for item in from_chat(message)]
                output = [item for message in data.output or [] for item in from_chat(message)]
                self._respond(run, data.model, data.usage, given, output)
            case FunctionSpanData() if call and data.output is not None:
                result = {"type": "function_call_output", "call_id": call, "output": data.output}
                self._resume(run, [result])
                if call in run.open_calls:
                    self._record(run, run.tell({**result, "status": span.error and "failed"}))
            case _ if data.type in ("agent", "task"):
                if span.error and not run.error:
                    cause = (span.error.get("data") or {}).get("error")
                    run.error = span.error["message"] + (f": {cause}" if cause else "")
        if span.span_id == run.root:
            self._end(run)

    def shutdown(self, timeout: float | None = None) -> None:
        """Nothing is held back, and the store is its owner's to close."""

    def force_flush(self) -> None:
        """Nothing is held back."""

    def _recording(self, trace_id: str, trace: Trace | None) -> Recording:
        group = getattr(trace, "group_id", None) if trace and trace.trace_id == trace_id else None
        return Recording(Conversation(self._store, group or trace_id))

    def _resume(self, run: Run, results: list[Item]) -> None:
        if results and not run.open_calls:
            self._store.run(run.resume(results))

    def _respond(
        self,
        run: Run,
        model: str | None,
        counts: dict[str, Any] | None,
        given: Sequence[Item],
        output: Sequence[Item],
    ) -> None:
        self._resume(run, list(takewhile(is_result, reversed(given))))
        results = [i for i in given if is_result(i) and i.get("call_id") in run.open_calls]
        events = [event for item in (*results, *output) for event in run.tell(item)]
        if counts:
            events.append(tokens(run.response or uuid4().hex, model, counts))
            run.response_tokens = counts.get("total_tokens") or 0
        prompts = [text_of(item.get("content")) for item in given if kind_of(item) == "user"]
        self._record(run, events, prompts[-1] if prompts else None)

    def _end(self, run: Run) -> None:
        try:
            if run.owner() is not run or run.has_ended:
                return
            if run.error:
                failure: p.FailureInput = {"message": run.error}
                self._record(run, [{"type": "turn_ended", "status": "failed", "failure": failure}])
            elif (run.recording.turn or run.held) and not run.open_calls:
                # With open calls, it waits for an approval.
                self._record(run, [{"type": "turn_ended"}])
        finally:
            run.recording.leave()

    def _record(self, run: Run, events: list[p.EventInput], prompt: str | None = None) -> None:
        if not events:
            return
        owner = run.owner()
        if owner is not run:
            for event in events:
                if event["type"] == "item":
                    event["sidechain"] = True
            if owner.has_session and owner.recording.turn is None:
                owner.held += events
                return
        self._store.run(owner.write(events, prompt=prompt))
