// How a channel's value is stored: whole, or for a list as an edit of the parent checkpoint's list.

/** A serialised value. JSON stays readable text, so that secrets in it are found. */
export type Piece = string | { type: string; base64: string };

/** A value in memory. Lists that extend one another share `items`, of which each has `length`. */
export type Value = { piece: Piece } | { items: Piece[]; length: number };

/** A value in the log. In a list, `[start, end]` stands for that stretch of the parent's list. */
export type Edit = "same" | { value: Piece } | { list: (Piece | [number, number])[] };

export function itemsOf(value: Value | undefined): Piece[] {
  return value && "items" in value ? value.items.slice(0, value.length) : [];
}

export function editOf(next: Piece | Piece[], parent: Value | undefined): Edit {
  if (!Array.isArray(next)) {
    const isSame = parent && "piece" in parent && textOf(parent.piece) === textOf(next);
    return isSame ? "same" : { value: next };
  }
  const old = itemsOf(parent);
  const kept = sharedStart(old, next);
  const list: (Piece | [number, number])[] = kept > 0 ? [[0, kept]] : [];
  const places = new Map(old.slice(kept).map((piece, index) => [textOf(piece), kept + index]));
  for (const piece of next.slice(kept)) {
    const place = places.get(textOf(piece));
    const last = list.at(-1);
    if (place === undefined) list.push(piece);
    else if (Array.isArray(last) && last[1] === place) last[1] += 1;
    else list.push([place, place + 1]);
  }
  return { list };
}

export function applyEdit(edit: Edit, parent: Value | undefined): Value {
  if (edit !== "same" && "value" in edit) return { piece: edit.value };
  const needsParent = edit === "same" || edit.list.some(Array.isArray);
  if (needsParent && !parent) throw new Error("A checkpoint builds on one that is missing.");
  if (edit === "same") return parent as Value;

  const old = parent && "items" in parent ? parent.items : [];
  const [first, ...rest] = edit.list;
  const isExtension = Array.isArray(first) && first[0] === 0 && first[1] === old.length;
  const items = isExtension ? old : [];
  for (const part of isExtension ? rest : edit.list) {
    for (const piece of Array.isArray(part) ? old.slice(...part) : [part]) items.push(piece);
  }
  return { items, length: items.length };
}

/** How many items two lists begin with alike. */
export function sharedStart(old: Piece[], next: Piece[]): number {
  const differing = next.findIndex((piece, index) => textOf(piece) !== textOf(old[index] ?? ""));
  return differing < 0 ? next.length : differing;
}

function textOf(piece: Piece): string {
  return typeof piece === "string" ? piece : `${piece.type} ${piece.base64}`;
}
