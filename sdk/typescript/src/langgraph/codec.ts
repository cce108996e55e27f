import { Serializable } from "@langchain/core/load/serializable";
import type { SerializerProtocol } from "@langchain/langgraph-checkpoint";
import { base64 } from "../blob.js";
import { itemsOf, type Piece, type Value } from "./values.js";

const DEPTH_MAX = 32;
const END = Symbol("end");

/**
 * Serialises values, and each item of a list by itself. An item that has not changed since the last
 * step is not serialised again. Nodes can change one in place, so its content is compared.
 */
export class Codec {
  readonly #serde: SerializerProtocol;
  readonly #seen = new WeakMap<object, { leaves: unknown[]; piece: Piece }>();

  constructor(serde: SerializerProtocol) {
    this.#serde = serde;
  }

  async encode(value: unknown): Promise<Piece> {
    const [type, bytes] = await this.#serde.dumpsTyped(value);
    return type === "json" ? Buffer.from(bytes).toString() : { type, base64: base64(bytes) };
  }

  async encodeChannel(value: unknown): Promise<Piece | Piece[]> {
    if (!Array.isArray(value)) return this.encode(value);
    const pieces: Piece[] = [];
    for (const item of [...(value as unknown[])]) {
      pieces.push(this.#recall(item) ?? (await this.#encodeAndKeep(item)));
    }
    return pieces;
  }

  decode(piece: Piece): Promise<unknown> {
    return typeof piece === "string"
      ? this.#serde.loadsTyped("json", new TextEncoder().encode(piece))
      : this.#serde.loadsTyped(piece.type, new Uint8Array(Buffer.from(piece.base64, "base64")));
  }

  decodeChannel(value: Value): Promise<unknown> {
    if ("piece" in value) return this.decode(value.piece);
    return Promise.all(itemsOf(value).map((piece) => this.decode(piece)));
  }

  #recall(item: unknown): Piece | undefined {
    const seen = this.#seen.get(item as object);
    let next = 0;
    return seen && walk(item, (leaf) => Object.is(leaf, seen.leaves[next++]))
      ? seen.piece
      : undefined;
  }

  async #encodeAndKeep(item: unknown): Promise<Piece> {
    const leaves: unknown[] = [];
    const isComparable = walk(item, (leaf) => leaves.push(leaf) > 0);
    const piece = await this.encode(item);
    if (isComparable && item && typeof item === "object") this.#seen.set(item, { leaves, piece });
    return piece;
  }
}

/** Visits all keys and leaves while `visit` agrees. False for a value that may hide its state. */
function walk(value: unknown, visit: (leaf: unknown) => boolean, depth = 0): boolean {
  if (value === null || typeof value !== "object") return visit(value);
  const prototype: unknown = Object.getPrototypeOf(value);
  if (depth > DEPTH_MAX || !visit(prototype)) return false;
  if (Array.isArray(value)) {
    for (const item of value) if (!walk(item, visit, depth + 1)) return false;
  } else if (prototype === Object.prototype || value instanceof Serializable) {
    for (const key in value) {
      if (!visit(key) || !walk(value[key as keyof object], visit, depth + 1)) return false;
    }
  } else {
    return false;
  }
  return visit(END);
}
