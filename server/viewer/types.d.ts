// The parts of the HTTP API's answers that the viewer reads. /api/openapi.json describes them all.

export interface Tokens {
  input: number;
  output: number;
  cache_read: number;
  cache_write: number;
}

/** A count is null where no agent has recorded it. */
export type RecordedTokens = { [Count in keyof Tokens]: number | null };

export interface Spent extends Tokens {
  cost: number;
  unpriced: number;
}

export interface Summary {
  id: string;
  agent: string;
  parent: string | null;
  forked_from: string | null;
  title: string | null;
  cwd: string | null;
  branch: string | null;
  status: string;
  started_at: string;
  updated_at: string;
  records: number;
  turns: number;
  tool_calls: number;
  models: string[];
  usage: RecordedTokens;
  rewritten: boolean;
  damaged: boolean;
  masked_records: number;
  amendments: { fate: string; at: string; by: string; reason: string | null; count: number }[];
  origin: string | null;
  sources: unknown[];
  source_deleted: boolean;
  external: boolean;
  unreadable_lines: number;
  unknown_lines: number;
  owner: string | null;
  captured_by: Person | null;
}

export type Person = Record<"user" | "host" | "name" | "email", string | null>;

export interface Family extends Summary {
  subagents: Summary[];
}

export interface Outline {
  summary: Summary;
  subagents: string[];
  generations: number;
  generation: number | null;
  turns: { id: string; status: string; undone: boolean; last_seq: number }[];
}

export type Markdown = string | { tag: string; note?: string; children: Markdown[] };

export interface FileChange {
  path: string;
  change: string;
  moved_to?: string;
  diff?: string;
}

export interface Item {
  id: string;
  kind: string;
  status: string;
  text: string;
  tool?: string;
  input?: unknown;
  output?: string;
  sidechain?: boolean;
  by?: string;
  exit_code?: number | null;
  changes?: FileChange[];
  steps?: { text: string; status: string }[];
  decision?: string | null;
  decided_by?: string | null;
  revision: number;
  started_at: string;
  completed_at: string | null;
  first_step: number;
  last_step: number;
  growth?: [step: number, units: number][];
  seqs: number[];
  image_seqs?: number[];
  markdown?: Markdown[];
  cut?: boolean;
}

export interface Scene {
  id: string;
  status: string;
  undone: boolean;
  started_at: string | null;
  ended_at: string | null;
  failure: { class: string; message: string } | null;
  usage: Tokens;
  appended: boolean;
  steps: number;
  damaged: boolean;
  items: Item[];
}

export interface FileStep {
  step: number;
  item: string;
  path: string;
  change: string;
  added: number;
  removed: number;
}

export interface Reel {
  seqs: number[];
  times: number[];
  marks: { step: number; kind: string; label: string }[];
  files: FileStep[];
  spending: [step: number, spent: Spent][];
  facts: [step: number, name: string, value: string][];
}

export interface Reels {
  from: number;
  turns: Reel[];
  spent: Spent;
}

export interface RawRecord {
  seq: number;
  generation: number;
  bytes: number;
  masked: boolean;
  text: string;
  images: string[];
}

export interface Coverage {
  latest: string | null;
  sessions: number;
  hidden: number;
  unmatched: string[];
  damaged: boolean;
  unreadable_lines: number;
  unimported_files: number;
  unknown_lines: number;
  unknown_calls: number;
  masked_records: number;
  forgotten_sessions: number;
}

export interface Page<T> {
  coverage?: Coverage;
  rows: T[];
  total: number;
  hidden: number;
  subagents?: number;
  damaged: boolean;
  titles: Record<string, string>;
}

export interface Place {
  session: string;
  turn: string | null;
  item: string | null;
  seq: number;
  at: string;
  erased: boolean;
}

export interface Finding extends Place {
  rule: string;
  severity: string;
  subject: string;
  status: string | null;
  description?: string | null;
}

export interface Hit extends Place {
  kind: string;
  field: string;
  excerpt: string;
  highlights: { start: number; end: number }[];
  matches: number;
}

export interface Command extends Place {
  by: string;
  command: string;
  exit_code: number | null;
  status: string;
  duration_ms: number | null;
  permission: { decision: string; by: string | null } | null;
}

export interface FileRow extends Place {
  abs_path: string;
  change: string;
  inferred: boolean;
}

export interface PathRow extends Place {
  abs_path: string;
  change: string;
  changes: number;
  sessions: number;
  inferred: boolean;
}

export interface Author extends Place {
  agent: string;
  model: string | null;
  prompt: string | null;
}

export type BlameLine = { line: number; text: string } & ({ session?: undefined } | Author);

export interface Blame extends Page<BlameLine> {
  written: number;
}

export interface ReviewedFile {
  path: string;
  added: number;
  removed: number;
  by_agents: number;
  hunks: ({ line: number; lines: number } & ({ session?: undefined } | Author))[];
  diff?: { sign: string; line: number | null; text: string }[];
}

export interface Review {
  root: string;
  overview: [label: string, text: string][];
  commits: { commit: string; at: string; subject: string }[];
  files: ReviewedFile[];
  summaries: Summary[];
  findings: (Finding & { id: string; waived: string | null })[];
  test_runs: (Command & { passed: boolean | null })[];
  test_changes: { path: string; line: number; change: string; text: string }[];
  coverage: Coverage;
}

export interface Refusal {
  origin: string;
  at: string;
  by: string | null;
  offence: string;
  session: string | null;
}

export interface Origins {
  origins: {
    origin: string;
    owner: string | null;
    key: string | null;
    checkpoint: string | null;
    at: string;
    refusals: Refusal[];
  }[];
  people: Record<string, Person>;
}

export interface Erasure {
  origin: string;
  id: string;
  state: string;
  session: string;
  fate: string;
  at: string;
  by: string;
  reason: string | null;
  records: { start: number; end: number }[];
  decided_by: string | null;
}

export interface Me {
  name: string;
  role: string;
  is_local: boolean;
  masks: boolean;
  local: { token: string; reconnection_key: string } | null;
}

export interface UsageRow extends RecordedTokens {
  key: string;
  cost: number | null;
  unpriced: { tokens: number; models: string[] };
}

export interface Verification {
  problems: { session: string | null; message: string }[];
  logs: { session: string; records: number; confirmed: number; root: string }[];
}

/** A session, and the generation of it, which is empty for the latest. */
export interface Version {
  id: string;
  generation: string;
}

/** Where one session's data comes from: a server, or the page itself. */
export interface Source {
  outline(version: Version): Promise<Outline>;
  scenes(version: Version, from: number, limit: number): Promise<Scene[]>;
  timeline(version: Version, from: number): Promise<Reels>;
  findings(id: string): Promise<Finding[]>;
  images(id: string, seq: number): Promise<string[]>;
  has(id: string): boolean;
}

export type Params = Record<string, string>;

export interface Route {
  view: string;
  id: string;
  params: Params;
}

/** What fills the page below the bar. */
export interface View {
  node: HTMLElement;
  /** It settles once the page is in place. With `isReturn`, the URL says where the reader was. */
  show(route: Route, isReturn: boolean): unknown;
  close?(): void;
  /** Whether it acted on the key. */
  press?(key: string): boolean;
}

/** The fields above an answer. */
export interface Form {
  node: HTMLElement;
  show(params: Params, isReturn: boolean): void;
  place(): Params;
}

/** A point in a replay. */
export interface Moment {
  turn: number;
  step: number;
}

/** A piece of the transcript: a turn's heading or ending, one item, or a run of calls. */
export interface Block {
  key: string;
  kind: "head" | "item" | "run" | "end";
  turn: number;
  place: number;
  scene: Scene;
  items: Item[];
  /** Whether the moment lies before its turn's last step. */
  isUnderWay: boolean;
}
