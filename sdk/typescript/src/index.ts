/// <reference lib="esnext.disposable" preserve="true" />

export type { BlobOptions } from "./blob.js";
export { type ErrorKind, TurnsealError } from "./error.js";
export type { KeyValues } from "./key-values.js";
export type { Outbox } from "./outbox.js";
export type * as protocol from "./protocol.js";
export type { Entry, Event, EventInput } from "./protocol.js";
export type { WaitOptions } from "./rpc/connection.js";
export type { ConnectOptions } from "./rpc/upgrade.js";
export type { EventFilter, Session } from "./session.js";
export { type OpenOptions, Store } from "./store.js";
export type { ActiveTurn } from "./turn.js";
export type { Writer } from "./writer.js";
