// Generated from `turnseal rpc --schema` by `npm run generate`.

/**
 * The id of a session: 1 to 200 bytes without `/`, control characters or surrounding spaces.
 */
export type SessionId = string;
/**
 * One thing that happened in a session.
 *
 * Where a variant has a `turn`, leaving it out means the turn that started last.
 */
export type EventInput =
  | ({
      type: "session_info";
    } & SessionInfoInput)
  | ({
      type: "source_opened";
    } & SourceInput)
  | ({
      type: "amended";
    } & Amendment)
  | {
      type: "turn_queued";
      /**
       * Its id; made up if absent.
       */
      turn?: string | null;
      /**
       * What the person asked.
       */
      prompt?: string | null;
    }
  | {
      type: "turn_started";
      /**
       * Its id, or that of a queued turn; made up if absent.
       */
      turn?: string | null;
      /**
       * What the person asked.
       */
      prompt?: string | null;
    }
  | {
      type: "turn_cancelling";
      /**
       * The turn.
       */
      turn?: string | null;
    }
  | {
      type: "turn_ended";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * How it ended.
       */
      status?: Outcome;
      /**
       * Why it failed.
       */
      failure?: FailureInput | null;
    }
  | {
      type: "turns_undone";
      /**
       * The first turn undone; every later one so far is undone too.
       */
      from: string;
    }
  | {
      type: "text_delta";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The text to add.
       */
      text: string;
    }
  | {
      type: "reasoning_delta";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The text to add.
       */
      text: string;
    }
  | ({
      type: "item";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * Unique within its turn. An item with an id seen before replaces the earlier one.
       */
      id: string;
      /**
       * How far it got.
       */
      status?: ItemStatus;
      /**
       * The message, the command line, or a one-line description of a call.
       */
      text?: string;
      /**
       * The tool that the model called, which makes the item count as a tool call.
       */
      tool?: string | null;
      /**
       * The call's arguments, or the payload of a request.
       */
      input?: unknown;
      /**
       * What the call returned.
       */
      output?: string | null;
      /**
       * The item that it happened within, such as the program that ran a command.
       */
      parent?: string | null;
      /**
       * Whether it is the work of a subagent that shares this session's file.
       */
      sidechain?: boolean;
    } & (
      | {
          kind: "user_message";
        }
      | {
          kind: "assistant_message";
        }
      | {
          kind: "reasoning";
        }
      | {
          kind: "agent_message";
        }
      | {
          kind: "tool_call";
        }
      | {
          kind: "command";
          /**
           * Who asked for it.
           */
          by?: Actor;
          /**
           * The folder that it ran in.
           */
          cwd?: string | null;
          /**
           * Its exit status, where recorded.
           */
          exit_code?: number | null;
        }
      | {
          kind: "file_change";
          /**
           * One entry a file.
           */
          changes: FileChange[];
        }
      | {
          kind: "plan";
          /**
           * Its steps, if it has any beyond its text.
           */
          steps?: PlanStep[];
        }
      | {
          kind: "approval";
          /**
           * When it lapses.
           */
          expires_at?: Timestamp | null;
          /**
           * The decision, once made.
           */
          decision?: Decision | null;
          /**
           * Who decided.
           */
          decided_by?: string | null;
        }
      | {
          kind: "input_request";
          /**
           * When it lapses.
           */
          expires_at?: Timestamp | null;
        }
      | {
          kind: "compaction";
        }
      | {
          kind: "notice";
        }
      | {
          kind: "warning";
        }
      | {
          kind: "error";
        }
      | {
          kind: "unknown";
        }
    ))
  | {
      type: "item_updated";
      /**
       * The item's turn.
       */
      turn?: string | null;
      /**
       * The item.
       */
      id: string;
      /**
       * Its new status.
       */
      status?: ItemStatus | null;
      /**
       * What the call returned, or the answer to a question.
       */
      output?: string | null;
      /**
       * For a command, its exit status.
       */
      exit_code?: number | null;
      /**
       * For an edit, what it really changed.
       */
      changes?: FileChange[] | null;
      /**
       * For an approval, the decision, which sets the status unless that is given too. For a call
       * without one, whether it was allowed.
       */
      decision?: Decision | null;
      /**
       * Who decided.
       */
      decided_by?: string | null;
    }
  | {
      type: "usage";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The model's response. Reports with one id count once, by the largest of each count;
       * reports without an id add up.
       */
      response?: string | null;
      /**
       * The model that answered.
       */
      model?: string | null;
      /**
       * Input that was neither read from the cache nor written to it.
       */
      input?: number;
      /**
       * Output, reasoning included.
       */
      output?: number;
      /**
       * Input read from the cache.
       */
      cache_read?: number;
      /**
       * Input written to the cache.
       */
      cache_write?: number;
      /**
       * The part of `cache_write` that is kept for an hour, which costs more.
       */
      cache_write_1h?: number | null;
    }
  | {
      type: "usage_total";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * Input that was neither read from the cache nor written to it.
       */
      input?: number;
      /**
       * Output, reasoning included.
       */
      output?: number;
      /**
       * Input read from the cache.
       */
      cache_read?: number;
      /**
       * Input written to the cache.
       */
      cache_write?: number;
    }
  | {
      type: "billing";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The response; without an id, the one that was last added.
       */
      response?: string | null;
      /**
       * The tier of service, such as `fast`, `priority` or `flex`, unless it is the standard one.
       */
      tier?: string | null;
      /**
       * What the agent says that it cost.
       */
      cost?: Dollars | null;
    }
  | {
      type: "cost_total";
      /**
       * The model.
       */
      model: string;
      /**
       * Input that was neither read from the cache nor written to it.
       */
      input?: number;
      /**
       * Output, reasoning included.
       */
      output?: number;
      /**
       * Input read from the cache.
       */
      cache_read?: number;
      /**
       * Input written to the cache.
       */
      cache_write?: number;
      /**
       * The cost.
       */
      cost: Dollars;
    }
  | {
      type: "git_remote";
      /**
       * Its address, [without credentials](crate::remote::without_credentials).
       */
      url: string;
    }
  | ({
      type: "run_started";
    } & RunStartInput)
  | ({
      type: "run_ended";
    } & RunExitInput)
  | {
      type: "title";
      /**
       * The title.
       */
      text: string;
      /**
       * Where it comes from.
       */
      origin?: TitleOrigin;
    }
  | ({
      type: "route";
    } & RouteInput)
  | {
      type: "route_held";
      /**
       * The route, or `None` to drop the held one.
       */
      route?: RouteInput | null;
    }
  | {
      type: "setting";
      /**
       * Such as `permission_mode`, `approval_policy` or `sandbox`.
       */
      name: string;
      /**
       * As the agent spells it.
       */
      value: string;
    }
  | {
      type: "runner_state";
      /**
       * The runner, such as `codex`.
       */
      runner: string;
      /**
       * Opaque to turnseal.
       */
      state: unknown;
    }
  | {
      type: "environment_recorded";
      /**
       * The new state.
       */
      environment: EnvironmentInput;
      /**
       * What to run when it is given up.
       */
      teardown?: Teardown[];
    }
  | {
      type: "environment_patched";
      /**
       * The repository, in any letter case.
       */
      slug: string;
      /**
       * Its new branch; `Some(None)`, or null in JSON, means detached.
       */
      branch?: string | null;
      /**
       * Its pull or merge request.
       */
      change_request_url?: string | null;
    }
  | {
      type: "environment_noted";
      /**
       * The note; `None` or empty removes it.
       */
      note?: string | null;
    }
  | {
      type: "environment_cleared";
    }
  | {
      type: "setup_marker";
      /**
       * What it prepares.
       */
      target: MarkerTarget;
      /**
       * The command, exactly as run.
       */
      command: string;
      /**
       * How far it got.
       */
      outcome: MarkerOutcome;
    }
  | {
      type: "session_closed";
      /**
       * Writers of an earlier generation are stale.
       */
      generation?: number;
    }
  | {
      type: "session_reopened";
    }
  | {
      type: "key_written";
      /**
       * The key.
       */
      key: string;
      /**
       * The value as JSON text, or `None` to delete the key.
       */
      json?: string | null;
      /**
       * Whether the text is another program's, to be handed back as it is.
       */
      verbatim?: boolean;
    }
  | {
      type: "custom";
      /**
       * Its kind.
       */
      name: string;
      /**
       * Opaque to turnseal.
       */
      data?: unknown;
    }
  | {
      type: "turn_waiting";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The request that it waits for. Without one, it waits for a host to run it.
       */
      request?: string | null;
    }
  | {
      type: "turn_resumed";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The request, as in `turn_waiting`.
       */
      request?: string | null;
    }
  | {
      type: "steering";
      /**
       * What the person said.
       */
      text: string;
    }
  | {
      type: "message";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The context's name, if it is not `main`.
       */
      context?: string | null;
      /**
       * If the context has a message with this id, that one is replaced.
       */
      id?: string | null;
      /**
       * The message as JSON text.
       */
      json: string;
    }
  | {
      type: "context_truncated";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The context's name, if it is not `main`.
       */
      context?: string | null;
      /**
       * How many of its first messages stay.
       */
      keep: number;
    }
  | {
      type: "metadata";
      /**
       * The values to set, or with `None` to remove.
       */
      values?: {
        [k: string]: string | null;
      };
      /**
       * The tags to add.
       */
      tags?: string[];
      /**
       * The tags to remove.
       */
      untag?: string[];
    }
  | ({
      type: "blob";
    } & Blob)
  | ({
      type: "snapshot";
    } & SnapshotInput);
/**
 * The part that a file plays in its session.
 */
export type SourceRole =
  "transcript" | "side" | "metadata" | "snapshot" | "stream" | "recording" | "hooks";
/**
 * An instant: RFC 3339 in text and JSON, Unix milliseconds in binary encodings.
 */
export type Timestamp = string;
/**
 * What became of the records that an [`Amendment`] names.
 */
export type Fate = "redacted" | "forgotten" | "lost" | "masked_in_transit" | "masked_on_import";
/**
 * How a turn ended.
 */
export type Outcome = "completed" | "failed" | "cancelled" | "interrupted";
/**
 * The kinds of failure that call for different responses.
 */
export type FailureClass =
  | "rate_limited"
  | "server_error"
  | "auth_expired"
  | "usage_capped"
  | "context_overflow"
  | "no_terminal"
  | "error";
/**
 * How far an [`Item`] got.
 */
export type ItemStatus =
  "pending" | "in_progress" | "completed" | "failed" | "declined" | "cancelled" | "unknown";
/**
 * Who asked for a command.
 */
export type Actor = "agent" | "user";
/**
 * What happens to a file.
 */
export type ChangeKind = "add" | "update" | "delete";
/**
 * The end of an approval.
 */
export type Decision = "approved" | "denied" | "expired";
/**
 * US dollars, from 0 to a million, exact to a billionth. Its JSON is a number.
 */
export type Dollars = number;
/**
 * Where a title comes from, weakest first.
 */
export type TitleOrigin = "fallback" | "generated" | "user";
/**
 * How a repository's setup went.
 */
export type SetupStatus = "ok" | "failed" | "skipped";
/**
 * What a setup command prepares.
 */
export type MarkerTarget =
  | "workspace"
  | {
      repository: string;
    };
/**
 * How far a setup command got.
 */
export type MarkerOutcome = "started" | "done" | "failed";
/**
 * One thing that happened in a session.
 *
 * Where a variant has a `turn`, leaving it out means the turn that started last.
 */
export type Event =
  | ({
      type: "session_info";
    } & SessionInfo)
  | ({
      type: "source_opened";
    } & Source)
  | ({
      type: "amended";
    } & Amendment)
  | {
      type: "turn_queued";
      /**
       * Its id; made up if absent.
       */
      turn?: string | null;
      /**
       * What the person asked.
       */
      prompt?: string | null;
    }
  | {
      type: "turn_started";
      /**
       * Its id, or that of a queued turn; made up if absent.
       */
      turn?: string | null;
      /**
       * What the person asked.
       */
      prompt?: string | null;
    }
  | {
      type: "turn_cancelling";
      /**
       * The turn.
       */
      turn?: string | null;
    }
  | {
      type: "turn_ended";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * How it ended.
       */
      status: Outcome;
      /**
       * Why it failed.
       */
      failure?: Failure | null;
    }
  | {
      type: "turns_undone";
      /**
       * The first turn undone; every later one so far is undone too.
       */
      from: string;
    }
  | {
      type: "text_delta";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The text to add.
       */
      text: string;
    }
  | {
      type: "reasoning_delta";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The text to add.
       */
      text: string;
    }
  | ({
      type: "item";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * Unique within its turn. An item with an id seen before replaces the earlier one.
       */
      id: string;
      /**
       * How far it got.
       */
      status: ItemStatus;
      /**
       * The message, the command line, or a one-line description of a call.
       */
      text: string;
      /**
       * The tool that the model called, which makes the item count as a tool call.
       */
      tool?: string | null;
      /**
       * The call's arguments, or the payload of a request.
       */
      input?: unknown;
      /**
       * What the call returned.
       */
      output?: string | null;
      /**
       * The item that it happened within, such as the program that ran a command.
       */
      parent?: string | null;
      /**
       * Whether it is the work of a subagent that shares this session's file.
       */
      sidechain?: boolean;
    } & (
      | {
          kind: "user_message";
        }
      | {
          kind: "assistant_message";
        }
      | {
          kind: "reasoning";
        }
      | {
          kind: "agent_message";
        }
      | {
          kind: "tool_call";
        }
      | {
          kind: "command";
          /**
           * Who asked for it.
           */
          by: Actor;
          /**
           * The folder that it ran in.
           */
          cwd: string | null;
          /**
           * Its exit status, where recorded.
           */
          exit_code: number | null;
        }
      | {
          kind: "file_change";
          /**
           * One entry a file.
           */
          changes: FileChange[];
        }
      | {
          kind: "plan";
          /**
           * Its steps, if it has any beyond its text.
           */
          steps: PlanStep[];
        }
      | {
          kind: "approval";
          /**
           * When it lapses.
           */
          expires_at: Timestamp | null;
          /**
           * The decision, once made.
           */
          decision: Decision | null;
          /**
           * Who decided.
           */
          decided_by: string | null;
        }
      | {
          kind: "input_request";
          /**
           * When it lapses.
           */
          expires_at: Timestamp | null;
        }
      | {
          kind: "compaction";
        }
      | {
          kind: "notice";
        }
      | {
          kind: "warning";
        }
      | {
          kind: "error";
        }
      | {
          kind: "unknown";
        }
    ))
  | {
      type: "item_updated";
      /**
       * The item's turn.
       */
      turn?: string | null;
      /**
       * The item.
       */
      id: string;
      /**
       * Its new status.
       */
      status?: ItemStatus | null;
      /**
       * What the call returned, or the answer to a question.
       */
      output?: string | null;
      /**
       * For a command, its exit status.
       */
      exit_code?: number | null;
      /**
       * For an edit, what it really changed.
       */
      changes?: FileChange[] | null;
      /**
       * For an approval, the decision, which sets the status unless that is given too. For a call
       * without one, whether it was allowed.
       */
      decision?: Decision | null;
      /**
       * Who decided.
       */
      decided_by?: string | null;
    }
  | {
      type: "usage";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The model's response. Reports with one id count once, by the largest of each count;
       * reports without an id add up.
       */
      response?: string | null;
      /**
       * The model that answered.
       */
      model?: string | null;
      /**
       * Input that was neither read from the cache nor written to it.
       */
      input: number;
      /**
       * Output, reasoning included.
       */
      output: number;
      /**
       * Input read from the cache.
       */
      cache_read: number;
      /**
       * Input written to the cache.
       */
      cache_write: number;
      /**
       * The part of `cache_write` that is kept for an hour, which costs more.
       */
      cache_write_1h?: number | null;
    }
  | {
      type: "usage_total";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * Input that was neither read from the cache nor written to it.
       */
      input: number;
      /**
       * Output, reasoning included.
       */
      output: number;
      /**
       * Input read from the cache.
       */
      cache_read: number;
      /**
       * Input written to the cache.
       */
      cache_write: number;
    }
  | {
      type: "billing";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The response; without an id, the one that was last added.
       */
      response?: string | null;
      /**
       * The tier of service, such as `fast`, `priority` or `flex`, unless it is the standard one.
       */
      tier?: string | null;
      /**
       * What the agent says that it cost.
       */
      cost?: Dollars | null;
    }
  | {
      type: "cost_total";
      /**
       * The model.
       */
      model: string;
      /**
       * Input that was neither read from the cache nor written to it.
       */
      input: number;
      /**
       * Output, reasoning included.
       */
      output: number;
      /**
       * Input read from the cache.
       */
      cache_read: number;
      /**
       * Input written to the cache.
       */
      cache_write: number;
      /**
       * The cost.
       */
      cost: Dollars;
    }
  | {
      type: "git_remote";
      /**
       * Its address, [without credentials](crate::remote::without_credentials).
       */
      url: string;
    }
  | ({
      type: "run_started";
    } & RunStart)
  | ({
      type: "run_ended";
    } & RunExit)
  | {
      type: "title";
      /**
       * The title.
       */
      text: string;
      /**
       * Where it comes from.
       */
      origin: TitleOrigin;
    }
  | ({
      type: "route";
    } & Route)
  | {
      type: "route_held";
      /**
       * The route, or `None` to drop the held one.
       */
      route: Route | null;
    }
  | {
      type: "setting";
      /**
       * Such as `permission_mode`, `approval_policy` or `sandbox`.
       */
      name: string;
      /**
       * As the agent spells it.
       */
      value: string;
    }
  | {
      type: "runner_state";
      /**
       * The runner, such as `codex`.
       */
      runner: string;
      /**
       * Opaque to turnseal.
       */
      state: unknown;
    }
  | {
      type: "environment_recorded";
      /**
       * The new state.
       */
      environment: Environment;
      /**
       * What to run when it is given up.
       */
      teardown: Teardown[];
    }
  | {
      type: "environment_patched";
      /**
       * The repository, in any letter case.
       */
      slug: string;
      /**
       * Its new branch; `Some(None)`, or null in JSON, means detached.
       */
      branch?: string | null;
      /**
       * Its pull or merge request.
       */
      change_request_url?: string | null;
    }
  | {
      type: "environment_noted";
      /**
       * The note; `None` or empty removes it.
       */
      note: string | null;
    }
  | {
      type: "environment_cleared";
    }
  | {
      type: "setup_marker";
      /**
       * What it prepares.
       */
      target: MarkerTarget;
      /**
       * The command, exactly as run.
       */
      command: string;
      /**
       * How far it got.
       */
      outcome: MarkerOutcome;
    }
  | {
      type: "session_closed";
      /**
       * Writers of an earlier generation are stale.
       */
      generation: number;
    }
  | {
      type: "session_reopened";
    }
  | {
      type: "key_written";
      /**
       * The key.
       */
      key: string;
      /**
       * The value as JSON text, or `None` to delete the key.
       */
      json: string | null;
      /**
       * Whether the text is another program's, to be handed back as it is.
       */
      verbatim: boolean;
    }
  | {
      type: "custom";
      /**
       * Its kind.
       */
      name: string;
      /**
       * Opaque to turnseal.
       */
      data: unknown;
    }
  | {
      type: "turn_waiting";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The request that it waits for. Without one, it waits for a host to run it.
       */
      request?: string | null;
    }
  | {
      type: "turn_resumed";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The request, as in `turn_waiting`.
       */
      request?: string | null;
    }
  | {
      type: "steering";
      /**
       * What the person said.
       */
      text: string;
    }
  | {
      type: "message";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The context's name, if it is not `main`.
       */
      context?: string | null;
      /**
       * If the context has a message with this id, that one is replaced.
       */
      id?: string | null;
      /**
       * The message as JSON text.
       */
      json: string;
    }
  | {
      type: "context_truncated";
      /**
       * The turn.
       */
      turn?: string | null;
      /**
       * The context's name, if it is not `main`.
       */
      context?: string | null;
      /**
       * How many of its first messages stay.
       */
      keep: number;
    }
  | {
      type: "metadata";
      /**
       * The values to set, or with `None` to remove.
       */
      values: {
        [k: string]: string | null;
      };
      /**
       * The tags to add.
       */
      tags: string[];
      /**
       * The tags to remove.
       */
      untag: string[];
    }
  | ({
      type: "blob";
    } & Blob)
  | ({
      type: "snapshot";
    } & Snapshot);
/**
 * How far a turn got.
 */
export type TurnStatus =
  | "queued"
  | "running"
  | "cancelling"
  | "completed"
  | "failed"
  | "cancelled"
  | "interrupted"
  | "waiting";
/**
 * An item in its latest state.
 */
export type TurnItem = {
  /**
   * Unique within its turn. An item with an id seen before replaces the earlier one.
   */
  id: string;
  /**
   * How far it got.
   */
  status: ItemStatus;
  /**
   * The message, the command line, or a one-line description of a call.
   */
  text: string;
  /**
   * The tool that the model called, which makes the item count as a tool call.
   */
  tool?: string | null;
  /**
   * The call's arguments, or the payload of a request.
   */
  input?: unknown;
  /**
   * What the call returned.
   */
  output?: string | null;
  /**
   * The item that it happened within, such as the program that ran a command.
   */
  parent?: string | null;
  /**
   * Whether it is the work of a subagent that shares this session's file.
   */
  sidechain?: boolean;
  /**
   * Rises with every change to the item.
   */
  revision: number;
  /**
   * When it first appeared.
   */
  started_at: Timestamp;
  /**
   * When it stopped being open, where recorded.
   */
  completed_at: Timestamp | null;
} & (
  | {
      kind: "user_message";
    }
  | {
      kind: "assistant_message";
    }
  | {
      kind: "reasoning";
    }
  | {
      kind: "agent_message";
    }
  | {
      kind: "tool_call";
    }
  | {
      kind: "command";
      /**
       * Who asked for it.
       */
      by: Actor;
      /**
       * The folder that it ran in.
       */
      cwd: string | null;
      /**
       * Its exit status, where recorded.
       */
      exit_code: number | null;
    }
  | {
      kind: "file_change";
      /**
       * One entry a file.
       */
      changes: FileChange[];
    }
  | {
      kind: "plan";
      /**
       * Its steps, if it has any beyond its text.
       */
      steps: PlanStep[];
    }
  | {
      kind: "approval";
      /**
       * When it lapses.
       */
      expires_at: Timestamp | null;
      /**
       * The decision, once made.
       */
      decision: Decision | null;
      /**
       * Who decided.
       */
      decided_by: string | null;
    }
  | {
      kind: "input_request";
      /**
       * When it lapses.
       */
      expires_at: Timestamp | null;
    }
  | {
      kind: "compaction";
    }
  | {
      kind: "notice";
    }
  | {
      kind: "warning";
    }
  | {
      kind: "error";
    }
  | {
      kind: "unknown";
    }
);
/**
 * A message, a tool call or anything else that happened in a turn.
 */
export type Item = {
  /**
   * Unique within its turn. An item with an id seen before replaces the earlier one.
   */
  id: string;
  /**
   * How far it got.
   */
  status: ItemStatus;
  /**
   * The message, the command line, or a one-line description of a call.
   */
  text: string;
  /**
   * The tool that the model called, which makes the item count as a tool call.
   */
  tool?: string | null;
  /**
   * The call's arguments, or the payload of a request.
   */
  input?: unknown;
  /**
   * What the call returned.
   */
  output?: string | null;
  /**
   * The item that it happened within, such as the program that ran a command.
   */
  parent?: string | null;
  /**
   * Whether it is the work of a subagent that shares this session's file.
   */
  sidechain?: boolean;
} & (
  | {
      kind: "user_message";
    }
  | {
      kind: "assistant_message";
    }
  | {
      kind: "reasoning";
    }
  | {
      kind: "agent_message";
    }
  | {
      kind: "tool_call";
    }
  | {
      kind: "command";
      /**
       * Who asked for it.
       */
      by: Actor;
      /**
       * The folder that it ran in.
       */
      cwd: string | null;
      /**
       * Its exit status, where recorded.
       */
      exit_code: number | null;
    }
  | {
      kind: "file_change";
      /**
       * One entry a file.
       */
      changes: FileChange[];
    }
  | {
      kind: "plan";
      /**
       * Its steps, if it has any beyond its text.
       */
      steps: PlanStep[];
    }
  | {
      kind: "approval";
      /**
       * When it lapses.
       */
      expires_at: Timestamp | null;
      /**
       * The decision, once made.
       */
      decision: Decision | null;
      /**
       * Who decided.
       */
      decided_by: string | null;
    }
  | {
      kind: "input_request";
      /**
       * When it lapses.
       */
      expires_at: Timestamp | null;
    }
  | {
      kind: "compaction";
    }
  | {
      kind: "notice";
    }
  | {
      kind: "warning";
    }
  | {
      kind: "error";
    }
  | {
      kind: "unknown";
    }
);
/**
 * A session's status.
 */
export type SessionStatus = "empty" | "closed" | "forgotten" | TurnStatus;
/**
 * A message, a tool call or anything else that happened in a turn.
 */
export type ItemInput = {
  /**
   * Unique within its turn. An item with an id seen before replaces the earlier one.
   */
  id: string;
  /**
   * How far it got.
   */
  status?: ItemStatus;
  /**
   * The message, the command line, or a one-line description of a call.
   */
  text?: string;
  /**
   * The tool that the model called, which makes the item count as a tool call.
   */
  tool?: string | null;
  /**
   * The call's arguments, or the payload of a request.
   */
  input?: unknown;
  /**
   * What the call returned.
   */
  output?: string | null;
  /**
   * The item that it happened within, such as the program that ran a command.
   */
  parent?: string | null;
  /**
   * Whether it is the work of a subagent that shares this session's file.
   */
  sidechain?: boolean;
} & (
  | {
      kind: "user_message";
    }
  | {
      kind: "assistant_message";
    }
  | {
      kind: "reasoning";
    }
  | {
      kind: "agent_message";
    }
  | {
      kind: "tool_call";
    }
  | {
      kind: "command";
      /**
       * Who asked for it.
       */
      by?: Actor;
      /**
       * The folder that it ran in.
       */
      cwd?: string | null;
      /**
       * Its exit status, where recorded.
       */
      exit_code?: number | null;
    }
  | {
      kind: "file_change";
      /**
       * One entry a file.
       */
      changes: FileChange[];
    }
  | {
      kind: "plan";
      /**
       * Its steps, if it has any beyond its text.
       */
      steps?: PlanStep[];
    }
  | {
      kind: "approval";
      /**
       * When it lapses.
       */
      expires_at?: Timestamp | null;
      /**
       * The decision, once made.
       */
      decision?: Decision | null;
      /**
       * Who decided.
       */
      decided_by?: string | null;
    }
  | {
      kind: "input_request";
      /**
       * When it lapses.
       */
      expires_at?: Timestamp | null;
    }
  | {
      kind: "compaction";
    }
  | {
      kind: "notice";
    }
  | {
      kind: "warning";
    }
  | {
      kind: "error";
    }
  | {
      kind: "unknown";
    }
);
/**
 * A kind of output.
 */
export type RunnerStream =
  "claude_code" | "codex_exec" | "codex_app_server" | "opencode_run" | "opencode_events";

export interface Methods {
  /**
   * The versions of the protocol and of turnseal
   */
  hello: {
    params: Empty;
    result: Hello;
  };
  /**
   * Create a session, unless one has this id
   */
  create: {
    params: CreateParams;
    result: Empty;
  };
  /**
   * Append events durably, all or none
   */
  append: {
    params: AppendParams;
    result: Appended;
  };
  /**
   * Read a session's events, or wait for the next
   */
  events: {
    params: EventsParams;
    result: Entries;
  };
  /**
   * A session's route, queue, latest turn and environment
   */
  state: {
    params: SessionParams;
    result: State;
  };
  /**
   * A page of turns, from the newest backwards
   */
  page: {
    params: PageParams;
    result: Page;
  };
  /**
   * The main facts about a session
   */
  summary: {
    params: SessionParams;
    result: SessionSummary;
  };
  /**
   * Sessions, newest first
   */
  list: {
    params: ListParams;
    result: Listing;
  };
  /**
   * Queue a turn
   */
  queue: {
    params: QueueParams;
    result: Queued;
  };
  /**
   * Send a message into the running turn
   */
  steer: {
    params: SteerParams;
    result: Empty;
  };
  /**
   * Stop the running turn and its subagents, or dequeue a turn
   */
  cancel: {
    params: CancelParams;
    result: Cancelled;
  };
  /**
   * Decide a pending approval
   */
  decide: {
    params: DecideParams;
    result: Empty;
  };
  /**
   * Answer a pending question
   */
  answer: {
    params: AnswerParams;
    result: Empty;
  };
  /**
   * Set a session's title
   */
  set_title: {
    params: TitleParams;
    result: Empty;
  };
  /**
   * Set the route of the next turn
   */
  hold_route: {
    params: RouteParams;
    result: Empty;
  };
  /**
   * Close a session to further events
   */
  close: {
    params: SessionParams;
    result: Generation;
  };
  /**
   * Let a closed session take events again
   */
  reopen: {
    params: SessionParams;
    result: Generation;
  };
  /**
   * Create a session as a copy of another
   */
  fork: {
    params: ForkParams;
    result: ForkPoint;
  };
  /**
   * Erase a session and its subagents for good
   */
  forget: {
    params: SessionParams;
    result: Forgotten;
  };
  /**
   * The messages that the model is to be sent
   */
  context: {
    params: ContextParams;
    result: Context;
  };
  /**
   * Store an attachment or a large output
   */
  "blob.put": {
    params: PutBlobParams;
    result: Stored;
  };
  /**
   * Read a blob
   */
  "blob.get": {
    params: GetBlobParams;
    result: BlobContent;
  };
  /**
   * Add lines to an agent's own session file
   */
  "transcript.append": {
    params: TranscriptParams;
    result: Appended;
  };
  /**
   * Read those lines
   */
  "transcript.read": {
    params: SessionParams;
    result: Lines;
  };
  /**
   * A key's entry
   */
  "kv.get": {
    params: KeyParams;
    result: FoundKey;
  };
  /**
   * The entries whose keys start with a prefix
   */
  "kv.list": {
    params: PrefixParams;
    result: FoundKeys;
  };
  /**
   * Set a key
   */
  "kv.put": {
    params: PutKeyParams;
    result: Written;
  };
  /**
   * Remove a key
   */
  "kv.delete": {
    params: KeyParams;
    result: Empty;
  };
  /**
   * Take a consumer's place in a session
   */
  "outbox.open": {
    params: OpenOutboxParams;
    result: OpenedOutbox;
  };
  /**
   * The events that the consumer has not acknowledged
   */
  "outbox.next": {
    params: NextEntriesParams;
    result: Entries;
  };
  /**
   * Note that events have been delivered
   */
  "outbox.acknowledge": {
    params: AcknowledgeParams;
    result: Empty;
  };
  /**
   * Give that place up
   */
  "outbox.close": {
    params: OutboxParams;
    result: Empty;
  };
  /**
   * Take a session's lock
   */
  lock: {
    params: LockParams;
    result: Locked;
  };
  /**
   * Make every event durable, and free the lock
   */
  unlock: {
    params: WriterParams;
    result: Empty;
  };
  /**
   * Begin a turn
   */
  begin: {
    params: BeginParams;
    result: Begun;
  };
  /**
   * Begin the next queued turn
   */
  begin_next: {
    params: WriterParams;
    result: NextTurn;
  };
  /**
   * Wait until there is a turn to begin
   */
  wait_for_prompt: {
    params: WaitParams;
    result: Prompted;
  };
  /**
   * Take up the turn that was waiting when its host stopped
   */
  resume: {
    params: WriterParams;
    result: Resumed;
  };
  /**
   * Take events, to be stored together
   */
  record: {
    params: RecordParams;
    result: Empty;
  };
  /**
   * Undo a turn and all later ones
   */
  rewind: {
    params: RewindParams;
    result: Empty;
  };
  /**
   * Store an approval or a question
   */
  request: {
    params: RequestParams;
    result: Requested;
  };
  /**
   * Wait until a request is settled
   */
  reply: {
    params: ReplyParams;
    result: Reply;
  };
  /**
   * Wait until the turn is cancelled or steered
   */
  signals: {
    params: SignalsParams;
    result: Signals;
  };
  /**
   * Take the messages that were sent into the turn
   */
  steering: {
    params: WriterParams;
    result: Steering;
  };
  /**
   * Add a blob to the turn
   */
  attach: {
    params: AttachParams;
    result: Stored;
  };
  /**
   * End the turn durably
   */
  end: {
    params: EndParams;
    result: Empty;
  };
  /**
   * Plan a turn of Claude Code, Codex or OpenCode
   */
  "runner.plan": {
    params: PlanParams;
    result: Plan;
  };
  /**
   * Record some of its output
   */
  "runner.feed": {
    params: FeedParams;
    result: Fed;
  };
  /**
   * End the turn as that output did
   */
  "runner.conclude": {
    params: WriterParams;
    result: Concluded;
  };
  /**
   * Check out repositories and run their setup commands
   */
  prepare: {
    params: PrepareParams;
    result: Environment;
  };
  /**
   * Run the teardown commands
   */
  tear_down: {
    params: FolderParams;
    result: Empty;
  };
  /**
   * Record a git working tree around each turn
   */
  keep_snapshots: {
    params: FolderParams;
    result: Empty;
  };
  /**
   * Make a working tree from the last snapshot
   */
  check_out_snapshot: {
    params: CheckOutParams;
    result: Empty;
  };
}
/**
 * No parameters, or no result.
 */
export interface Empty {}
export interface Hello {
  protocol: number;
  version: string;
}
export interface CreateParams {
  session: SessionId;
  info?: SessionInfoInput;
}
/**
 * Facts about a session. Absent fields stay as they are.
 */
export interface SessionInfoInput {
  /**
   * The agent or host that runs it.
   */
  agent?: string | null;
  /**
   * That agent's own id for it.
   */
  native_id?: string | null;
  /**
   * The session that started it as a subagent.
   */
  parent?: SessionId | null;
  /**
   * The session whose history it began with.
   */
  forked_from?: ForkPointInput | null;
  /**
   * The working directory.
   */
  cwd?: string | null;
  /**
   * Whether another program runs it, so that a host must resume it to go on with it.
   */
  external?: boolean | null;
  /**
   * The git branch.
   */
  branch?: string | null;
}
/**
 * Where a fork left the session that it began as.
 */
export interface ForkPointInput {
  /**
   * That session.
   */
  session: SessionId;
  /**
   * Its last record that the fork shares, where known.
   */
  seq?: number | null;
}
export interface AppendParams {
  session: SessionId;
  events: EventInput[];
  /**
   * The sequence number that the first event must get.
   */
  expected_seq?: number | null;
  /**
   * If the session has seen this key, nothing is written.
   */
  key?: string | null;
}
/**
 * One version of an imported file.
 */
export interface SourceInput {
  /**
   * The agent that wrote it, such as `claude-code`.
   */
  agent: string;
  /**
   * The agent's own id for the session, if the file had named it.
   */
  native_id?: string | null;
  /**
   * The session that started this one as a subagent.
   */
  parent?: SessionId | null;
  /**
   * The part that the file plays in its session.
   */
  role: SourceRole;
  /**
   * Identifies the file within its session, whichever folder it is imported from.
   */
  key: string;
  /**
   * Where it was found.
   */
  path: string;
  /**
   * When it had last been modified, at its first import.
   */
  modified_at: Timestamp;
  /**
   * Whether it is a copy that differs from the file imported before, and is older than that file.
   * Such a generation is read only on request.
   */
  is_stale?: boolean;
  /**
   * Whether it was imported again because damage had destroyed part of it in the log.
   */
  heals?: boolean;
}
/**
 * Accounts for records whose payloads are no longer as they were appended.
 */
export interface Amendment {
  /**
   * What became of them.
   */
  fate: Fate;
  /**
   * Who did it, by their own account.
   */
  by: string;
  /**
   * Why.
   */
  reason?: string | null;
  /**
   * Whether a repair found the records so, with no amendment left to say who had done it.
   */
  is_reconstructed?: boolean;
  /**
   * The records, in order.
   */
  records: RangeOfUint64[];
  /**
   * In hex: for each redacted record the salted hash of its masked text, or for each lost range
   * the log's root before it.
   */
  hashes?: string[];
  /**
   * What the records held, if that was noted.
   */
  contents?: Contents | null;
  /**
   * The signer's public key, a space, and the signature in base64. It is the last field, and
   * covers the JSON before it.
   */
  signature?: string | null;
}
export interface RangeOfUint64 {
  start: number;
  end: number;
}
/**
 * A description of what was masked or erased, written by whoever did it.
 */
export interface Contents {
  /**
   * For masks in transit: the record that each secret begins in, and the rule that found it.
   */
  secrets?: [unknown, unknown][];
  /**
   * The records in which more was masked than the built-in rules find.
   */
  not_secrets?: RangeOfUint64[];
  /**
   * How many commands, calls and approvals can no longer be read from them at all.
   */
  actions?: number | null;
  /**
   * For a session that was forgotten for its age: when anything last happened in it.
   */
  idle_since?: Timestamp | null;
}
/**
 * Why a turn failed.
 */
export interface FailureInput {
  /**
   * What a host can do about it.
   */
  class?: FailureClass;
  /**
   * The provider's own words.
   */
  message?: string;
}
/**
 * What an edit does to one file.
 */
export interface FileChange {
  /**
   * The file, as the agent names it.
   */
  path: string;
  /**
   * What happens to it.
   */
  change: ChangeKind;
  /**
   * Its new path, if it also moves.
   */
  moved_to?: string | null;
  /**
   * Lines in the style of a unified diff, without file headers.
   */
  diff?: string | null;
}
/**
 * One step of a plan.
 */
export interface PlanStep {
  /**
   * What is to be done.
   */
  text: string;
  /**
   * Pending, in progress or completed.
   */
  status: ItemStatus;
}
/**
 * How a recorded process began.
 */
export interface RunStartInput {
  /**
   * Its arguments, the program first; none if only its output was seen.
   */
  command?: string[];
  /**
   * The folder that it started in.
   */
  cwd?: string | null;
  /**
   * The prompt in its arguments or its input, where its output does not repeat that.
   */
  prompt?: string | null;
  /**
   * The repository around that folder.
   */
  git?: GitStateInput | null;
}
/**
 * A git work tree at one moment.
 */
export interface GitStateInput {
  /**
   * Its top folder.
   */
  root?: string;
  /**
   * The commit that is checked out, unless there is none yet.
   */
  head?: string | null;
  /**
   * The branch, unless the head is detached.
   */
  branch?: string | null;
  /**
   * How many paths differ from that commit or are untracked.
   */
  dirty?: number;
  /**
   * The first thousand of them.
   */
  paths?: DirtyPathInput[];
}
/**
 * A path that differs from the commit that is checked out.
 */
export interface DirtyPathInput {
  /**
   * The path, from the top folder.
   */
  path?: string;
  /**
   * The two letters of `git status --short`.
   */
  status?: string;
  /**
   * The SHA-256 of its content, unless it is gone, large or no regular file.
   */
  sha256?: string | null;
}
/**
 * How a recorded process ended.
 */
export interface RunExitInput {
  /**
   * Its exit status, unless a signal ended it or only its output was seen.
   */
  exit_code?: number | null;
  /**
   * The signal that ended it.
   */
  signal?: number | null;
  /**
   * Whether it had been sent a signal to stop.
   */
  was_stopped?: boolean;
  /**
   * The repository that it worked in.
   */
  git?: GitStateInput | null;
}
/**
 * Where a session's requests go.
 */
export interface RouteInput {
  /**
   * The provider.
   */
  provider?: string | null;
  /**
   * The model.
   */
  model?: string | null;
  /**
   * The reasoning effort.
   */
  effort?: string | null;
}
/**
 * The checkouts of a session. It holds no token or clone URL.
 */
export interface EnvironmentInput {
  /**
   * The only checkout, or the folder that holds them all.
   */
  working_directory: string;
  /**
   * The checkouts, in order.
   */
  repositories?: RepositoryInput[];
  /**
   * A remark for the agent.
   */
  note?: string | null;
}
/**
 * One checkout.
 */
export interface RepositoryInput {
  /**
   * `owner/name`.
   */
  slug: string;
  /**
   * Where it is checked out.
   */
  dir: string;
  /**
   * The branch, or `None` when detached.
   */
  branch?: string | null;
  /**
   * The branch that changes are proposed against.
   */
  default_branch: string;
  /**
   * Its place in the list, from 1.
   */
  position: number;
  /**
   * How its setup command went.
   */
  setup_status: SetupStatus;
  /**
   * The open pull or merge request.
   */
  change_request_url?: string | null;
}
/**
 * A command to run in a checkout when the environment is given up.
 */
export interface Teardown {
  /**
   * The repository.
   */
  slug: string;
  /**
   * Where to run it.
   */
  dir: string;
  /**
   * The shell command.
   */
  command: string;
}
/**
 * An attachment or a large output.
 */
export interface Blob {
  /**
   * `sha256:` and the hash of its bytes, in hex.
   */
  digest: string;
  /**
   * Its file name.
   */
  name?: string | null;
  /**
   * Its media type, such as `image/png`.
   */
  media_type?: string | null;
  /**
   * Its text. If it is binary, each character stands for one byte, so that a secret in it is
   * still found.
   */
  content: string;
  /**
   * Whether its bytes are not UTF-8.
   */
  is_binary?: boolean;
}
/**
 * A git working tree at one moment. Its files lie in that repository's object store.
 */
export interface SnapshotInput {
  /**
   * The turn.
   */
  turn?: string | null;
  /**
   * The working tree's top folder.
   */
  root: string;
  /**
   * The commit that was checked out, if there was one.
   */
  head?: string | null;
  /**
   * The id of the tree that holds every file which git does not ignore.
   */
  tree: string;
  /**
   * At a turn's end, all that changed since its start, with paths from `root`.
   */
  changes?: FileChange[] | null;
  /**
   * The files that the turn's tools edited and that are ignored or lie in a submodule, by their
   * absolute paths.
   */
  ignored?: string[];
}
/**
 * Records that are on disk.
 */
export interface Appended {
  first_seq: number;
  next_seq: number;
}
export interface EventsParams {
  session: SessionId;
  /**
   * The first record.
   */
  from?: number;
  limit?: number | null;
  /**
   * Only events with one of these as their `type`.
   */
  types?: string[] | null;
  /**
   * How long to wait, in milliseconds.
   */
  wait_ms?: number;
}
export interface Entries {
  entries: Entry[];
  /**
   * The record to go on from.
   */
  next_seq: number;
}
/**
 * An event with its place and time.
 */
export interface Entry {
  /**
   * Its record. For a line stored in several records, the last of them.
   */
  seq: number;
  /**
   * Its place among the events of that record.
   */
  index: number;
  /**
   * When it happened. Imported times are the agent's, and need not be in order.
   */
  at: Timestamp;
  /**
   * What happened.
   */
  event: Event;
}
/**
 * Facts about a session. Absent fields stay as they are.
 */
export interface SessionInfo {
  /**
   * The agent or host that runs it.
   */
  agent?: string | null;
  /**
   * That agent's own id for it.
   */
  native_id?: string | null;
  /**
   * The session that started it as a subagent.
   */
  parent?: SessionId | null;
  /**
   * The session whose history it began with.
   */
  forked_from?: ForkPoint | null;
  /**
   * The working directory.
   */
  cwd?: string | null;
  /**
   * Whether another program runs it, so that a host must resume it to go on with it.
   */
  external?: boolean | null;
  /**
   * The git branch.
   */
  branch?: string | null;
}
/**
 * Where a fork left the session that it began as.
 */
export interface ForkPoint {
  /**
   * That session.
   */
  session: SessionId;
  /**
   * Its last record that the fork shares, where known.
   */
  seq: number | null;
}
/**
 * One version of an imported file.
 */
export interface Source {
  /**
   * The agent that wrote it, such as `claude-code`.
   */
  agent: string;
  /**
   * The agent's own id for the session, if the file had named it.
   */
  native_id: string | null;
  /**
   * The session that started this one as a subagent.
   */
  parent: SessionId | null;
  /**
   * The part that the file plays in its session.
   */
  role: SourceRole;
  /**
   * Identifies the file within its session, whichever folder it is imported from.
   */
  key: string;
  /**
   * Where it was found.
   */
  path: string;
  /**
   * When it had last been modified, at its first import.
   */
  modified_at: Timestamp;
  /**
   * Whether it is a copy that differs from the file imported before, and is older than that file.
   * Such a generation is read only on request.
   */
  is_stale: boolean;
  /**
   * Whether it was imported again because damage had destroyed part of it in the log.
   */
  heals: boolean;
}
/**
 * Why a turn failed.
 */
export interface Failure {
  /**
   * What a host can do about it.
   */
  class: FailureClass;
  /**
   * The provider's own words.
   */
  message: string;
}
/**
 * How a recorded process began.
 */
export interface RunStart {
  /**
   * Its arguments, the program first; none if only its output was seen.
   */
  command: string[];
  /**
   * The folder that it started in.
   */
  cwd: string | null;
  /**
   * The prompt in its arguments or its input, where its output does not repeat that.
   */
  prompt: string | null;
  /**
   * The repository around that folder.
   */
  git: GitState | null;
}
/**
 * A git work tree at one moment.
 */
export interface GitState {
  /**
   * Its top folder.
   */
  root: string;
  /**
   * The commit that is checked out, unless there is none yet.
   */
  head: string | null;
  /**
   * The branch, unless the head is detached.
   */
  branch: string | null;
  /**
   * How many paths differ from that commit or are untracked.
   */
  dirty: number;
  /**
   * The first thousand of them.
   */
  paths: DirtyPath[];
}
/**
 * A path that differs from the commit that is checked out.
 */
export interface DirtyPath {
  /**
   * The path, from the top folder.
   */
  path: string;
  /**
   * The two letters of `git status --short`.
   */
  status: string;
  /**
   * The SHA-256 of its content, unless it is gone, large or no regular file.
   */
  sha256: string | null;
}
/**
 * How a recorded process ended.
 */
export interface RunExit {
  /**
   * Its exit status, unless a signal ended it or only its output was seen.
   */
  exit_code: number | null;
  /**
   * The signal that ended it.
   */
  signal: number | null;
  /**
   * Whether it had been sent a signal to stop.
   */
  was_stopped: boolean;
  /**
   * The repository that it worked in.
   */
  git: GitState | null;
}
/**
 * Where a session's requests go.
 */
export interface Route {
  /**
   * The provider.
   */
  provider: string | null;
  /**
   * The model.
   */
  model: string | null;
  /**
   * The reasoning effort.
   */
  effort: string | null;
}
/**
 * The checkouts of a session. It holds no token or clone URL.
 */
export interface Environment {
  /**
   * The only checkout, or the folder that holds them all.
   */
  working_directory: string;
  /**
   * The checkouts, in order.
   */
  repositories: Repository[];
  /**
   * A remark for the agent.
   */
  note: string | null;
}
/**
 * One checkout.
 */
export interface Repository {
  /**
   * `owner/name`.
   */
  slug: string;
  /**
   * Where it is checked out.
   */
  dir: string;
  /**
   * The branch, or `None` when detached.
   */
  branch: string | null;
  /**
   * The branch that changes are proposed against.
   */
  default_branch: string;
  /**
   * Its place in the list, from 1.
   */
  position: number;
  /**
   * How its setup command went.
   */
  setup_status: SetupStatus;
  /**
   * The open pull or merge request.
   */
  change_request_url: string | null;
}
/**
 * A git working tree at one moment. Its files lie in that repository's object store.
 */
export interface Snapshot {
  /**
   * The turn.
   */
  turn?: string | null;
  /**
   * The working tree's top folder.
   */
  root: string;
  /**
   * The commit that was checked out, if there was one.
   */
  head?: string | null;
  /**
   * The id of the tree that holds every file which git does not ignore.
   */
  tree: string;
  /**
   * At a turn's end, all that changed since its start, with paths from `root`.
   */
  changes?: FileChange[] | null;
  /**
   * The files that the turn's tools edited and that are ignored or lie in a submodule, by their
   * absolute paths.
   */
  ignored: string[];
}
export interface SessionParams {
  session: SessionId;
}
/**
 * What a host needs to go on with a session.
 */
export interface State {
  closed: boolean;
  /**
   * It rises each time the session is closed.
   */
  generation: number;
  route: Route;
  /**
   * The route that waits for the next turn.
   */
  held_route: Route | null;
  queued: QueuedTurn[];
  /**
   * The turn that started last.
   */
  turn: Turn | null;
  /**
   * Its approvals and questions that wait for a reply.
   */
  requests: Item[];
  environment: Environment | null;
  /**
   * What each runner last stored.
   */
  runners: {
    [k: string]: unknown;
  };
}
export interface QueuedTurn {
  turn: string;
  prompt: string | null;
}
/**
 * A prompt and all that came of it.
 *
 * Its JSON holds no sequence number, so it does not depend on how a file's import was split.
 */
export interface Turn {
  /**
   * Unique within the session.
   */
  id: string;
  /**
   * How far it got.
   */
  status: TurnStatus;
  /**
   * Whether a rewind took it out of the conversation. Its work did happen.
   */
  undone: boolean;
  /**
   * When it started.
   */
  started_at: Timestamp | null;
  /**
   * When it ended.
   */
  ended_at: Timestamp | null;
  /**
   * Why it failed.
   */
  failure: Failure | null;
  /**
   * The tokens of its responses.
   */
  usage: Tokens;
  /**
   * Its items, in order of first appearance.
   */
  items: TurnItem[];
}
/**
 * Tokens of one response or of many. The four counts do not overlap.
 */
export interface Tokens {
  /**
   * Input that was neither read from the cache nor written to it.
   */
  input: number;
  /**
   * Output, reasoning included.
   */
  output: number;
  /**
   * Input read from the cache.
   */
  cache_read: number;
  /**
   * Input written to the cache.
   */
  cache_write: number;
}
export interface PageParams {
  session: SessionId;
  /**
   * The `next` of the page after.
   */
  cursor?: string | null;
  limit?: number | null;
}
export interface Page {
  /**
   * Oldest first.
   */
  turns: Turn[];
  /**
   * The cursor of the page before.
   */
  next: string | null;
}
/**
 * The main facts about a session.
 */
export interface SessionSummary {
  /**
   * The session's id, which is the same in any store that imports it.
   */
  id: SessionId;
  /**
   * The agent that ran it.
   */
  agent: string;
  /**
   * The agent's own id for the session.
   */
  native_id: string | null;
  /**
   * The session that started it as a subagent, which need not be in the store.
   */
  parent: SessionId | null;
  /**
   * The session that it was forked from.
   */
  forked_from: SessionId | null;
  /**
   * The title that a person or a model gave it, or else its first meaningful prompt.
   */
  title: string | null;
  /**
   * The folder that it started in.
   */
  cwd: string | null;
  /**
   * Whether another program runs it, as with every imported session.
   */
  external: boolean;
  /**
   * Its git branch.
   */
  branch: string | null;
  /**
   * Every branch that it has been on or made, sorted.
   */
  branches: string[];
  /**
   * Its git remote, without credentials, if the agent recorded it.
   */
  remote: string | null;
  /**
   * Its status.
   */
  status: SessionStatus;
  /**
   * The time of its first event.
   */
  started_at: Timestamp;
  /**
   * The time of its latest event.
   */
  updated_at: Timestamp;
  /**
   * How many records its log has.
   */
  records: number;
  /**
   * How many turns it has, including undone ones.
   */
  turns: number;
  /**
   * How many messages the person typed.
   */
  prompts: number;
  /**
   * How many tool calls the model made, whatever their outcome.
   */
  tool_calls: number;
  /**
   * The models that it used, sorted.
   */
  models: string[];
  /**
   * The same, without the counts that its agent has not recorded.
   */
  usage: RecordedTokens;
  /**
   * Whether one of its files shrank or changed after it was imported.
   */
  rewritten: boolean;
  /**
   * Whether some of its records cannot be read, and no repair has accounted for them.
   */
  damaged: boolean;
  /**
   * How many of its records hold masked text.
   */
  masked_records: number;
  /**
   * What was redacted, forgotten or lost, oldest first.
   */
  amendments: Amended[];
  /**
   * The origin of the store that recorded it, if that is not this store.
   */
  origin: string | null;
  /**
   * How many lines of its files are not one JSON object.
   */
  unreadable_lines: number;
  /**
   * How many lines of its files are of a type that no decoder knows.
   */
  unknown_lines: number;
  /**
   * Every version of every file imported into it.
   */
  sources: SourceSummary[];
  /**
   * The keys and values that its host has given it.
   */
  metadata: {
    [k: string]: string;
  };
  /**
   * The tags that its host has given it, sorted.
   */
  tags: string[];
  /**
   * Who first captured it, if that is on record.
   */
  captured_by: Person | null;
}
/**
 * Token counts as far as an agent has recorded them. One that it has not is `None`.
 */
export interface RecordedTokens {
  /**
   * Input that was neither read from the cache nor written to it.
   */
  input: number | null;
  /**
   * Output, reasoning included.
   */
  output: number | null;
  /**
   * Input read from the cache.
   */
  cache_read: number | null;
  /**
   * Input written to the cache.
   */
  cache_write: number | null;
}
/**
 * An amendment: a note that some of a session's records were redacted, forgotten, masked or lost.
 */
export interface Amended {
  /**
   * The amendment's id. It is unique within the session, and the same in every store.
   */
  id: string;
  /**
   * The sequence number of the amendment's own record.
   */
  seq: number;
  /**
   * When the amendment was made.
   */
  at: Timestamp;
  /**
   * What became of the records.
   */
  fate: Fate;
  /**
   * Who made the amendment. Nothing checks the name.
   */
  by: string;
  /**
   * The reason that they gave.
   */
  reason: string | null;
  /**
   * Whether a repair found the records erased, with no amendment left to say by whom.
   */
  is_reconstructed: boolean;
  /**
   * How many records it covers.
   */
  count: number;
  /**
   * The sequence numbers of those records.
   */
  records: RangeOfUint64[];
}
/**
 * One version of an imported file.
 */
export interface SourceSummary {
  /**
   * The file, numbered from 1 within its log.
   */
  source: number;
  /**
   * The version of that file, from 1. It rises when the file shrinks or is rewritten.
   */
  generation: number;
  /**
   * The file's role, such as transcript or recording.
   */
  role: SourceRole;
  /**
   * Where it was found.
   */
  path: string;
  /**
   * Its uncompressed size in bytes.
   */
  bytes: number;
  /**
   * When its import began.
   */
  imported_at: Timestamp;
}
/**
 * The account under which a session was captured, as its machine names it.
 */
export interface Person {
  /**
   * The login name.
   */
  user: string | null;
  /**
   * The machine's name.
   */
  host: string | null;
  /**
   * Git's `user.name`.
   */
  name: string | null;
  /**
   * Git's `user.email`.
   */
  email: string | null;
}
export interface ListParams {
  tags?: string[];
  metadata?: {
    [k: string]: string;
  };
  agent?: string | null;
  limit?: number | null;
}
export interface Listing {
  sessions: SessionSummary[];
}
export interface QueueParams {
  session: SessionId;
  prompt: string;
}
export interface Queued {
  turn: string;
}
export interface SteerParams {
  session: SessionId;
  text: string;
}
export interface CancelParams {
  session: SessionId;
  /**
   * By default, the running one.
   */
  turn?: string | null;
}
export interface Cancelled {
  /**
   * Whether there was such a turn.
   */
  cancelled: boolean;
}
export interface DecideParams {
  session: SessionId;
  request: string;
  decision: Decision;
  by: string;
}
export interface AnswerParams {
  session: SessionId;
  request: string;
  answer: string;
}
export interface TitleParams {
  session: SessionId;
  text: string;
  origin?: TitleOrigin;
}
export interface RouteParams {
  session: SessionId;
  route?: RouteInput | null;
}
export interface Generation {
  generation: number;
}
export interface ForkParams {
  session: SessionId;
  new: SessionId;
  /**
   * The last record to copy.
   */
  at?: number | null;
}
export interface Forgotten {
  /**
   * How many were erased.
   */
  records: number;
}
export interface ContextParams {
  session: SessionId;
  /**
   * By default, `main`.
   */
  name?: string | null;
  /**
   * The last turn to include.
   */
  turn?: string | null;
}
/**
 * The messages that a model is to be sent.
 */
export interface Context {
  /**
   * The messages, in order.
   */
  messages: Message[];
  /**
   * The size of the session's log when they were read, for a conditional append.
   */
  next_seq: number;
}
/**
 * One message of a [`Context`].
 */
export interface Message {
  /**
   * The id that it was stored under.
   */
  id: string | null;
  /**
   * Its JSON text, exactly as it was stored.
   */
  json: string;
}
export interface PutBlobParams {
  session: SessionId;
  base64: string;
  name?: string | null;
  media_type?: string | null;
}
export interface Stored {
  digest: string;
}
export interface GetBlobParams {
  session: SessionId;
  digest: string;
}
export interface BlobContent {
  base64: string;
  name: string | null;
  media_type: string | null;
  /**
   * Whether a redaction has changed its bytes.
   */
  is_masked: boolean;
}
export interface TranscriptParams {
  session: SessionId;
  /**
   * The agent that wrote the lines, such as `claude-code`.
   */
  agent: string;
  lines: string[];
  /**
   * The agent's own id for the session.
   */
  native_id?: string | null;
  /**
   * The session that started this one as a subagent.
   */
  parent?: SessionId | null;
  /**
   * If the session has seen this key, nothing is written.
   */
  key?: string | null;
}
export interface Lines {
  lines: string[];
}
export interface KeyParams {
  key: string;
}
export interface FoundKey {
  entry: KeyEntry | null;
}
export interface KeyEntry {
  key: string;
  /**
   * The sequence number of its last write.
   */
  version: number;
  json: string;
}
export interface PrefixParams {
  prefix?: string;
}
export interface FoundKeys {
  entries: KeyEntry[];
}
export interface PutKeyParams {
  key: string;
  json: string;
  if_absent?: boolean;
  if_version?: number | null;
}
export interface Written {
  /**
   * The key's new version, unless the condition failed.
   */
  version: number | null;
  /**
   * If it failed, the key's entry.
   */
  current: KeyEntry | null;
}
export interface OpenOutboxParams {
  session: SessionId;
  consumer: string;
  /**
   * How long to wait, in milliseconds.
   */
  wait_ms?: number;
}
export interface OpenedOutbox {
  /**
   * Null if another holds it.
   */
  outbox: number | null;
}
export interface NextEntriesParams {
  outbox: number;
  /**
   * How long to wait, in milliseconds.
   */
  wait_ms?: number;
}
/**
 * The place of the last event that was delivered.
 */
export interface AcknowledgeParams {
  outbox: number;
  seq: number;
  index: number;
}
export interface OutboxParams {
  outbox: number;
}
export interface LockParams {
  session: SessionId;
  /**
   * How long to wait, in milliseconds.
   */
  wait_ms?: number;
}
export interface Locked {
  /**
   * Null if another holds the lock.
   */
  writer: number | null;
  /**
   * The latest turn, if it was interrupted.
   */
  interrupted: Turn | null;
}
export interface WriterParams {
  writer: number;
}
export interface BeginParams {
  writer: number;
  prompt?: string | null;
}
export interface Begun {
  turn: RunningTurn;
}
/**
 * A turn that has begun.
 */
export interface RunningTurn {
  id: string;
  prompt: string;
  /**
   * What a held route changed as it began.
   */
  route_change: RouteChange | null;
}
/**
 * How a held route differs from the session's.
 */
export interface RouteChange {
  /**
   * The route from now on. What the held one leaves out or empty stays as it was.
   */
  route: Route;
  /**
   * Whether the provider changes.
   */
  provider_changed: boolean;
  /**
   * Whether the model does.
   */
  model_changed: boolean;
}
export interface NextTurn {
  turn: RunningTurn | null;
}
export interface WaitParams {
  writer: number;
  /**
   * How long to wait, in milliseconds.
   */
  wait_ms?: number;
}
export interface Prompted {
  ready: boolean;
}
export interface Resumed {
  turn: RunningTurn | null;
  /**
   * The requests that it waits for.
   */
  requests: string[];
}
export interface RecordParams {
  writer: number;
  events: EventInput[];
  /**
   * Whether to return only once every event so far is on disk.
   */
  durable?: boolean;
}
export interface RewindParams {
  writer: number;
  /**
   * The first turn to undo.
   */
  turn: string;
}
export interface RequestParams {
  writer: number;
  /**
   * An approval or a question. It is stored as pending.
   */
  item: ItemInput;
  /**
   * Whether the turn goes on waiting if its host stops.
   */
  resumable?: boolean;
}
export interface Requested {
  /**
   * The id to decide or answer it by.
   */
  request: string;
}
export interface ReplyParams {
  writer: number;
  request: string;
  /**
   * How long to wait, in milliseconds.
   */
  wait_ms?: number;
}
export interface Reply {
  /**
   * The request, once it is settled.
   */
  item: Item | null;
}
export interface SignalsParams {
  writer: number;
  /**
   * Whether to go on waiting when the turn is steered.
   */
  ignore_steering?: boolean;
  /**
   * How long to wait, in milliseconds.
   */
  wait_ms?: number;
}
export interface Signals {
  /**
   * Whether the turn has been asked to stop, or is over.
   */
  cancelled: boolean;
  /**
   * Whether `steering` has a message.
   */
  steered: boolean;
}
export interface Steering {
  messages: string[];
}
export interface AttachParams {
  writer: number;
  base64: string;
  name?: string | null;
  media_type?: string | null;
}
export interface EndParams {
  writer: number;
  status?: Outcome;
  /**
   * The provider's error text, which fails the turn.
   */
  error?: string | null;
}
export interface PlanParams {
  writer: number;
  stream: RunnerStream;
  codex?: CodexSettings | null;
  /**
   * For `opencode_events`, the session to follow.
   */
  opencode_session?: string | null;
}
export interface CodexSettings {
  /**
   * Codex's own folder.
   */
  home: string;
  cwd: string;
  /**
   * The standing instructions, which are sent whenever the thread lacks them.
   */
  instructions?: string;
  /**
   * The model to record.
   */
  model?: string | null;
}
export interface Plan {
  /**
   * The text to give the runner.
   */
  input: string;
  /**
   * The runner's session to resume.
   */
  resume: string | null;
}
export interface FeedParams {
  writer: number;
  base64: string;
}
export interface Fed {
  events: Event[];
  /**
   * Whether the runner's turn has ended.
   */
  is_over: boolean;
}
/**
 * How a runner's turn ended.
 */
export interface Concluded {
  status: Outcome;
  failure: Failure | null;
  /**
   * The final reply.
   */
  terminal_text: string | null;
  usage: Tokens;
  /**
   * The thread's running total, where the runner reports one.
   */
  total: Tokens | null;
}
export interface PrepareParams {
  writer: number;
  /**
   * The folder to hold the checkouts.
   */
  folder: string;
  workspace: Workspace;
}
/**
 * What a session's environment should hold.
 */
export interface Workspace {
  /**
   * The repositories, in order.
   */
  repositories: RepositorySpec[];
  /**
   * A shell command to run in the root, after those of the repositories.
   */
  setup?: string | null;
  /**
   * Whether to use Mastra's one marker for a lone repository, rather than one for each.
   */
  single?: boolean;
  /**
   * If it is given, its links choose among the repositories and order them.
   */
  project?: Project | null;
  /**
   * Environment variables for all setup commands. They are not recorded.
   */
  env?: {
    [k: string]: string;
  };
}
/**
 * One repository of a [`Workspace`].
 */
export interface RepositorySpec {
  /**
   * `owner/name`; the name gives the folder.
   */
  slug: string;
  /**
   * Where git fetches it from. It is not recorded in the log, and the checkout keeps it without
   * its credentials.
   */
  url: string;
  /**
   * The branch to work on, created from the default one if it is new. Without it, the one
   * last recorded for its folder, or else the default.
   */
  branch?: string | null;
  /**
   * The branch that work is based on. Without it, the remote's own.
   */
  default_branch?: string | null;
  /**
   * A shell command to run in the checkout, once.
   */
  setup?: string | null;
  /**
   * A shell command to run there when the environment is torn down.
   */
  teardown?: string | null;
  /**
   * Further environment variables for its setup command. They are not recorded.
   */
  env?: {
    [k: string]: string;
  };
}
/**
 * A project's links to repositories, as one session sees them.
 */
export interface Project {
  /**
   * The session's integration, such as a code host. Links of any other are skipped.
   */
  integration: string;
  /**
   * The project's links.
   */
  links?: Link[];
  /**
   * The link that the session is filed under, which need not be in the environment.
   */
  own?: Link | null;
}
/**
 * A project's link to a repository.
 */
export interface Link {
  /**
   * The link's own id.
   */
  id?: string;
  /**
   * Its place in the environment.
   */
  position?: number;
  /**
   * When it was made, which breaks ties.
   */
  created_at?: Timestamp;
  /**
   * Whether every session of the project gets it.
   */
  in_environment?: boolean;
  /**
   * The integration of its connection, unless that is gone.
   */
  integration?: string | null;
  /**
   * Its repository, unless that is gone.
   */
  slug?: string | null;
}
export interface FolderParams {
  writer: number;
  folder: string;
}
export interface CheckOutParams {
  writer: number;
  /**
   * A working tree of the repository in which the snapshot was taken.
   */
  repository: string;
  /**
   * The new working tree.
   */
  folder: string;
}

export const PROTOCOL = 1;
