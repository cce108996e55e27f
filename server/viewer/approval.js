// Deciding a host's request for permission.

import { action, h } from "./dom.js";
import { me, post, sessionPath } from "./served.js";

/** @import { Item, Summary } from "./types" */

/**
 * The decision reaches the page as any other record does.
 * @param {Summary} session
 * @param {Item} request
 */
export function approvalButtons({ id, external, origin }, request) {
  if (me.role !== "admin" || external || origin) return undefined;
  /** @type {(is_approved: boolean) => () => Promise<unknown>} */
  const decide = (is_approved) => () =>
    post(sessionPath(id, "/decisions"), { approval: request.id, is_approved });
  return h(
    "div",
    "decision",
    action("Approve", decide(true), "primary"),
    action("Deny", decide(false)),
  );
}
