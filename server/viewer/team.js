// The stores that push to this one, what was refused, and requests to erase.

import { badge } from "./badges.js";
import { closeDialog, dialog } from "./dialog.js";
import { action, button, h } from "./dom.js";
import { href, sessionHref } from "./route.js";
import { ask, me, post } from "./served.js";
import { pageView, table } from "./table.js";
import { count, dotted, minute, short, titleIn, visible } from "./words.js";

/** @import { Erasure, Origins, Page } from "./types" */

const OFFENCES = new Map([
  ["other_key", "It is signed with another key than the pinned one."],
  ["shrunk", "Its history is shorter than the one that was witnessed."],
  ["forked", "Its history does not extend the one that was witnessed."],
]);

/** @param {Origins["origins"][number]} known */
function stateOf({ refusals, checkpoint, key }) {
  if (refusals.length > 0) return badge("bad", "refused");
  return checkpoint ? badge("good", "witnessed") : badge("plain", key ? "pinned" : "reset");
}

/** @type {(erasure: Erasure) => string} */
const extentOf = ({ fate, records }) =>
  `${fate === "forgotten" ? "Forget" : "Redact"} ${count(
    records.reduce((sum, { start, end }) => sum + end - start, 0),
    "record",
  )}`;

/** @type {(erasure: Erasure, title: string, sender: string) => void} */
function decide(erasure, title, sender) {
  const { id, state, fate, session } = erasure;
  const reason = h("input", { "aria-label": "Reason", placeholder: "Reason" });
  /** @type {(is_accepted: boolean) => () => Promise<void>} */
  const judge = (is_accepted) => async () => {
    await post("erasures", { erasure: id, is_accepted, reason: reason.value });
    closeDialog();
    dispatchEvent(new Event("hashchange"));
  };
  dialog(extentOf(erasure), async () => {
    /** @type {{ texts: { seq: number, text: string }[] }} */
    const { texts } = await ask(`erasures/${encodeURIComponent(id)}`);
    const link = h("a", { href: sessionHref(session) }, `“${title}”`);
    const loss =
      state === "unsigned"
        ? ["This has happened to ", link, " without the store's key. Accepting signs for it."]
        : fate === "forgotten"
          ? ["Accepting erases for good all that ", link, " held when this was asked."]
          : ["Accepting masks for good these texts in ", link, ", and the secrets beside them."];
    return [
      h(
        "p",
        "hint",
        dotted(`From ${sender}`, minute(erasure.at), erasure.reason && visible(erasure.reason)),
      ),
      h("p", {}, loss),
      texts.length > 0 &&
        table(texts, [
          ["Record", "figure", ({ seq }) => `${seq}`],
          ["Text", "main mono", ({ text }) => visible(text)],
        ]),
      h(
        "p",
        "decision",
        reason,
        action("Accept", judge(true), "warning"),
        state === "requested" && action("Refuse", judge(false)),
      ),
    ];
  });
}

async function answer() {
  /** @type {[Origins, Page<Erasure>]} */
  const [{ origins, people }, { rows, titles }] = await Promise.all([
    ask("origins"),
    ask("erasures", { reverse: "true", limit: "10000" }),
  ]);
  const refusals = origins.flatMap(({ owner, refusals }) =>
    refusals.map((one) => ({ ...one, owner })),
  );
  /** @type {(title: string, none: string, content: HTMLElement | false) => HTMLElement} */
  const section = (title, none, content) =>
    h("section", { "aria-label": title }, h("h2", {}, title), content || h("p", "hint", none));
  /** @type {(origin: string) => string} */
  const machineOf = (origin) => visible(dotted(people[origin]?.host, origin.slice(0, 8)));
  /** @type {(erasure: Erasure) => string} */
  const senderOf = ({ origin }) =>
    dotted(
      visible(origins.find((known) => known.origin === origin)?.owner ?? ""),
      machineOf(origin),
    );
  /** @type {(erasure: Erasure) => string} */
  const titleOf = ({ session }) => visible(titleIn(titles, session));
  const waiting = rows.filter(({ state }) => ["requested", "unsigned"].includes(state)).length;
  return [
    h(
      "p",
      "tally-line",
      `Covers ${count(origins.length, "other store")}, with ${count(refusals.length, "refusal")} and ${count(waiting, "waiting erasure")}.`,
    ),
    section(
      "People and machines",
      "No other store has pushed to this one.",
      origins.length > 0 &&
        table(origins, [
          [
            "Owner",
            "main",
            ({ owner, origin }) => [
              owner && h("a", { href: href("sessions", { owner }) }, visible(owner)),
              h("span", "hint", visible(` ${dotted(people[origin]?.name, people[origin]?.email)}`)),
            ],
          ],
          ["Machine", "aside", ({ origin }) => machineOf(origin)],
          ["State", "aside", stateOf],
          ["Last push", "when", ({ at }) => minute(at)],
        ]),
    ),
    section(
      "Refusals",
      "No history has been refused.",
      refusals.length > 0 &&
        table(refusals, [
          [
            "Cause",
            "main",
            ({ offence, session }) =>
              dotted(
                OFFENCES.get(offence) ?? offence,
                session && `session ${visible(short(session))}`,
              ),
          ],
          [
            "Machine",
            "aside",
            ({ origin, by, owner }) => dotted(visible(by ?? owner ?? ""), machineOf(origin)),
          ],
          ["Time", "when", ({ at }) => minute(at)],
        ]),
    ),
    section(
      "Erasures",
      "No store has asked to erase anything.",
      rows.length > 0 &&
        table(rows, [
          ["Request", "main", (one) => visible(dotted(extentOf(one), `by ${one.by}`, one.reason))],
          [
            "Session",
            "where",
            (one) => h("a", { class: "place", href: sessionHref(one.session) }, titleOf(one)),
          ],
          ["From", "aside", senderOf],
          [
            "State",
            "aside",
            (one) => [
              badge(
                ["requested", "unsigned"].includes(one.state) ? "warn" : "plain",
                visible(dotted(one.state, one.decided_by)),
              ),
              me.role === "admin" &&
                ["requested", "unsigned", "refused"].includes(one.state) &&
                button("Decide", () => decide(one, titleOf(one), senderOf(one))),
            ],
          ],
          ["Time", "when", ({ at }) => minute(at)],
        ]),
    ),
  ];
}

export const teamView = () =>
  pageView("Team", { node: h("div"), show() {}, place: () => ({}) }, answer);
