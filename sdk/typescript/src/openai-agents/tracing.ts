import {
  getCurrentTrace,
  type Span,
  type SpanData,
  type Trace,
  type TracingProcessor,
} from "@openai/agents";
import { type AdapterOptions, at, failed, parsed, said, textOf } from "../adapters/narrative.js";
import type { EventInput } from "../protocol.js";
import type { Store } from "../store.js";
import { Meter } from "./meter.js";
import { Run, spans } from "./run.js";
import { toolCall, toolResult } from "./tools.js";

type AnySpan = Span<SpanData>;

/** What is known of a run, beyond what its session needs. */
interface Progress {
  rootSpan: string;
  spanIds: string[];
  /** The spans of the calls that have been told. */
  calls: Set<string>;
  meter: Meter;
  hasResponse: boolean;
}

/**
 * Records each run as a turn while it happens, so a killed run leaves its calls behind. A run goes
 * to the conversation that its `groupId` names, or else to its session's, or else to its trace's.
 */
export class TurnsealTracingProcessor implements TracingProcessor {
  readonly #store: Store;
  readonly #options: AdapterOptions;
  readonly #groups = new Map<string, string>();
  readonly #runs = new WeakMap<Run, Progress>();
  readonly #writes = new Set<Promise<void>>();
  #failure: { error: unknown } | undefined;

  constructor(store: Store, options: AdapterOptions = {}) {
    this.#store = store;
    this.#options = options;
  }

  onTraceStart({ traceId, groupId }: Trace): Promise<void> {
    if (groupId) this.#groups.set(traceId, groupId);
    return Promise.resolve();
  }

  onTraceEnd({ traceId }: Trace): Promise<void> {
    this.#groups.delete(traceId);
    return Promise.resolve();
  }

  async onSpanStart(span: AnySpan): Promise<void> {
    const isTask = span.spanData.type === "task";
    const outer = spans.get(span.parentId ?? "");
    const run = outer?.run ?? (isTask ? this.#begin(span) : undefined);
    const progress = run && this.#runs.get(run);
    if (!run || !progress) return;
    spans.set(span.spanId, { run, isNested: !!outer && (outer.isNested || isTask) });
    progress.spanIds.push(span.spanId);
    // The SDK sets a call's input just after it has started the span.
    await Promise.resolve();
    await this.#tell(run, this.#call(span, run, progress));
  }

  async onSpanEnd(span: AnySpan): Promise<void> {
    const { run, isNested } = spans.get(span.spanId) ?? {};
    const progress = run && this.#runs.get(run);
    if (!run || !progress) return;
    const data = span.spanData;
    const events = this.#call(span, run, progress);
    if (data.type === "function" && progress.calls.has(span.spanId)) {
      events.push(toolResult(span.spanId, data.output, !!span.error));
    } else if (data.type === "response" || data.type === "generation") {
      const [input, response, model] =
        data.type === "response"
          ? [data._input, data._response, data._response?.model as unknown]
          : [data.input, data.output?.[0], data.model];
      if (!isNested)
        events.push(...exchange(span.spanId, run, !progress.hasResponse && input, response));
      progress.hasResponse = true;
      const usage = at(response, "usage") ?? at(data, "usage");
      const id = data.type === "response" ? data.response_id : undefined;
      events.push(...progress.meter.response(id ?? span.spanId, model, usage));
    } else if (data.type === "turn" && !isNested) {
      events.push(...progress.meter.step(span.spanId, data.usage));
    } else if (span.spanId === progress.rootSpan) {
      const reason: unknown = span.error?.data?.error ?? span.error?.message;
      events.push(span.error ? failed(String(reason)) : { type: "turn_ended" });
      run.bind(this.#store, span.traceId);
      for (const id of progress.spanIds) spans.delete(id);
    }
    const telling = this.#tell(run, events);
    if (span.spanId === progress.rootSpan) run.leave();
    await telling;
  }

  /** Resolves once all that has happened is on disk, and rejects if anything could not be stored. */
  async forceFlush(): Promise<void> {
    await Promise.allSettled(this.#writes);
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure.error;
  }

  /** It leaves the store open. */
  shutdown(): Promise<void> {
    return this.forceFlush();
  }

  #begin({ spanId, traceId }: AnySpan): Run {
    const run = new Run();
    // A resumed run goes on with its trace, which does not start again.
    const trace = getCurrentTrace();
    const group = trace?.traceId === traceId ? trace.groupId : this.#groups.get(traceId);
    if (group) run.bind(this.#store, group);
    this.#runs.set(run, {
      rootSpan: spanId,
      spanIds: [],
      calls: new Set(),
      meter: new Meter(),
      hasResponse: false,
    });
    return run;
  }

  /** The span's call, once. Without sensitive data a span has no input, and the session tells it. */
  #call({ spanId, spanData: data }: AnySpan, run: Run, { calls }: Progress): EventInput[] {
    if (data.type !== "function" || !data.input || calls.has(spanId)) return [];
    calls.add(spanId);
    const input = parsed(data.input);
    if (!spans.get(spanId)?.isNested) run.note(data.name, input);
    return [toolCall(spanId, data.name, input, this.#options)];
  }

  /** The SDK logs a rejection, and `forceFlush` repeats it. */
  async #tell(run: Run, events: EventInput[]): Promise<void> {
    if (events.length === 0) return;
    const writing = run.tell(events);
    this.#writes.add(writing);
    try {
      await writing;
    } catch (error) {
      this.#failure ??= { error };
      throw error;
    } finally {
      this.#writes.delete(writing);
    }
  }
}

/** The prompt that ends a model's input, and its replies, from Responses or Chat Completions. */
function exchange(id: string, run: Run, input: unknown, response: unknown): EventInput[] {
  const last: unknown = Array.isArray(input) ? input.at(-1) : { role: "user", content: input };
  const prompt = at(last, "role") === "user" ? textOf(at(last, "content")) : "";
  const output = [at(response, "output") ?? at(response, "choices", 0, "message")].flat();
  const replies = output.filter((item) => at(item, "role") === "assistant");
  const events = prompt && !run.wasTold("user", prompt) ? said("user_message", id, prompt) : [];
  if (events.length > 0) run.note("user", prompt);
  for (const [index, reply] of replies.entries()) {
    const text = textOf(at(reply, "content"));
    run.note("assistant", text);
    events.push(...said("assistant_message", `${id}:${index}`, text));
  }
  return events;
}
