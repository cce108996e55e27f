"""The SDK's spans, as events of the run's session."""

from collections.abc import Sequence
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
)

from .. import protocol as p
from .._adapting.naming import introduction, session_id
from .._store import Store
from ._items import AGENT, Item, from_chat, is_result, kind_of, text_of, tokens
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
        RUNS[trace.trace_id] = Run(getattr(trace, "group_id", None) or trace.trace_id)

    def on_trace_end(self, trace: Trace) -> None:
        if run := RUNS.pop(trace.trace_id, None):
            self._end(run)

    def on_span_start(self, span: Span[Any]) -> None:
        # A resumed run goes on with its trace, which does not start again.
        top = RUNS.get(span.trace_id)
        run = RUNS.get(span.parent_id or "") or top or Run(span.trace_id)
        if span.span_data.type == "task":
            is_nested = span.parent_id in RUNS and run is not top
            run = Run(run.name, outer=run if is_nested else None)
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
            case FunctionSpanData() if call in run.open_calls and data.output is not None:
                result = {"type": "function_call_output", "call_id": call, "output": data.output}
                self._record(run, run.tell({**result, "status": span.error and "failed"}))
            case _ if data.type in ("agent", "task"):
                if span.error and not run.error:
                    cause = (span.error.get("data") or {}).get("error")
                    run.error = span.error["message"] + (f": {cause}" if cause else "")
                if data.type == "task":
                    self._end(run)

    def shutdown(self, timeout: float | None = None) -> None:
        """Nothing is held back, and the store is its owner's to close."""

    def force_flush(self) -> None:
        """Nothing is held back."""

    def _respond(
        self,
        run: Run,
        model: str | None,
        counts: dict[str, Any] | None,
        given: Sequence[Item],
        output: Sequence[Item],
    ) -> None:
        results = [i for i in given if is_result(i) and i.get("call_id") in run.open_calls]
        events = [event for item in (*results, *output) for event in run.tell(item)]
        if counts:
            events.append(tokens(run.response or uuid4().hex, model, counts))
            run.response_tokens = counts.get("total_tokens") or 0
        prompts = [text_of(item.get("content")) for item in given if kind_of(item) == "user"]
        self._record(run, events, prompts[-1] if prompts else None)

    def _end(self, run: Run) -> None:
        if run.owner() is not run or run.has_ended:
            return
        if run.error:
            failure: p.FailureInput = {"message": run.error}
            self._record(run, [{"type": "turn_ended", "status": "failed", "failure": failure}])
        elif run.has_begun and not run.open_calls:
            # With open calls, it waits for an approval.
            self._record(run, [{"type": "turn_ended"}])

    def _record(self, run: Run, events: list[p.EventInput], prompt: str | None = None) -> None:
        if not events:
            return
        owner = run.owner()
        if owner is not run:
            for event in events:
                if event["type"] == "item":
                    event["sidechain"] = True
        session = owner.session or self._store.session(session_id(AGENT, owner.name))
        if not owner.session and not owner.has_begun:
            start: p.EventInput = {"type": "turn_started", "prompt": prompt}
            events = [*introduction(AGENT, owner.name), start, *events]
        owner.has_begun = True
        self._store.run(session.append(*events))
