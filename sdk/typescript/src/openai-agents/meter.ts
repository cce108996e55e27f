import type { TurnUsageData } from "@openai/agents";
import { at, spent } from "../adapters/narrative.js";
import type { EventInput } from "../protocol.js";

const none = () => ({ input: 0, output: 0, cacheRead: 0, cacheWrite: 0 });

/** A run's usage. The span of one of its steps repeats that of the responses within it. */
export class Meter {
  #counted = none();

  /** The usage of a response, as Responses, Chat Completions or a generation span has it. */
  response(id: string, model: unknown, usage: unknown): EventInput[] {
    if (!usage) return [];
    const details =
      at(usage, "input_tokens_details") ??
      at(usage, "prompt_tokens_details") ??
      at(usage, "details");
    const tokens = {
      input: Number(at(usage, "input_tokens") ?? at(usage, "prompt_tokens") ?? 0),
      output: Number(at(usage, "output_tokens") ?? at(usage, "completion_tokens") ?? 0),
      cacheRead: Number(at(details, "cached_tokens") ?? 0),
      cacheWrite: Number(at(details, "cache_write_tokens") ?? 0),
    };
    for (const key of ["input", "output", "cacheRead", "cacheWrite"] as const) {
      this.#counted[key] += tokens[key];
    }
    return [spent(id, model, tokens)];
  }

  /** What a step has spent beyond its responses, as with a model that has no spans. */
  step(id: string, usage: TurnUsageData | undefined): EventInput[] {
    const counted = this.#counted;
    this.#counted = none();
    if (!usage) return [];
    const rest = {
      input: Math.max(0, usage.input_tokens - counted.input),
      output: Math.max(0, usage.output_tokens - counted.output),
      cacheRead: Math.max(0, usage.cached_input_tokens - counted.cacheRead),
      cacheWrite: Math.max(0, usage.cache_write_input_tokens - counted.cacheWrite),
    };
    return rest.input + rest.output > 0 ? [spent(id, undefined, rest)] : [];
  }
}
