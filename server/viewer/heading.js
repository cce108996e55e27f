// What stands above a session's transcript.

import { badge, badges, inferredBadge, ownerOf } from "./badges.js";
import { gaps } from "./coverage.js";
import { dialog } from "./dialog.js";
import { diffLines, tally } from "./diff.js";
import { action, button, h, vacancy } from "./dom.js";
import { sessionHref } from "./route.js";
import { ask, download, sessionPath } from "./served.js";
import { exported, source } from "./source.js";
import { count, dotted, minute, short, spaced, visible } from "./words.js";

/** @import { Outline, Summary } from "./types" */

const FORMATS = {
  html: "This viewer, as one file",
  md: "Markdown",
  atif: "ATIF",
  otlp: "OpenTelemetry",
};
/** More subagents than this are listed in a window. */
const SUBAGENTS_MAX = 4;

/** @type {(summary: Summary) => string} */
export const titleOf = ({ title, id }) => visible(title ?? `Session ${short(id)}`);

/** @type {(id: string) => HTMLElement} */
const sessionLink = (id) =>
  source.has(id)
    ? h("a", { class: "mono", href: sessionHref(id) }, short(id))
    : h("span", "mono", short(id));

/** @param {Outline} outline */
export function headingOf({ summary, subagents, generation, generations }) {
  const { id, agent, cwd, branch, models, parent, forked_from, started_at, turns, tool_calls } =
    summary;
  const links = () => subagents.flatMap((subagent) => [sessionLink(subagent), " "]);
  const listed = () => dialog("Subagents", async () => [h("p", {}, links())]);
  const facts = dotted(
    ownerOf(summary),
    agent,
    models.join(", "),
    cwd,
    branch,
    minute(started_at),
    count(turns, "turn"),
    count(tool_calls, "tool call"),
    count(summary.records, "record"),
  );
  const copy =
    exported &&
    (exported.masked
      ? badge("plain", "export, secrets masked")
      : badge("warn", "export, not masked"));
  return [
    h(
      "div",
      "title",
      h("h1", {}, titleOf(summary)),
      h("span", "hint mono", short(id)),
      badges(summary),
      copy,
    ),
    h(
      "p",
      "facts",
      visible(facts),
      parent && [" · subagent of ", sessionLink(parent)],
      forked_from && [" · fork of ", sessionLink(forked_from)],
      subagents.length > SUBAGENTS_MAX
        ? [" · ", button(count(subagents.length, "subagent"), listed, "quiet")]
        : subagents.length > 0 && [" · subagents ", ...links()],
    ),
    gaps(summary) && h("p", "versions", gaps(summary)),
    generations > 1 &&
      (summary.rewritten || generation !== null) &&
      versions(id, generation ?? generations, generations),
  ];
}

/** @type {(id: string, shown: number, all: number) => HTMLElement} */
function versions(id, shown, all) {
  /** @type {(text: string, to: number) => (Node | string)[]} */
  const link = (text, to) =>
    exported || to < 1 || to > all
      ? []
      : [" ", h("a", { href: sessionHref(id, { generation: to < all ? `${to}` : "" }) }, text)];
  const text = `This is version ${shown} of ${all} of the agent's file.`;
  return h("p", "versions", text, link("← Earlier", shown - 1), link("Later →", shown + 1));
}

/**
 * What needs a server.
 * @param {Outline} outline
 * @param {() => void} showDiff
 */
export function actionsOf({ summary: { id, sources }, generation }, showDiff) {
  if (exported) return [];
  /** @type {(format: string, label: string) => HTMLElement} */
  const saver = (format, label) => {
    const save = () =>
      download(sessionPath(id, "/export"), {
        format,
        subagents: "true",
        generation: `${generation ?? ""}`,
      });
    return h("li", {}, action(label, save));
  };
  const formats = async () => [
    h("p", {}, "Secrets are masked, except in pictures. Subagents are included."),
    h(
      "ul",
      "choices",
      Object.entries(FORMATS).map(([format, label]) => saver(format, label)),
    ),
    ...(sources.length > 0
      ? [h("ul", "choices", saver("native", "The agent's own file, not masked"))]
      : []),
  ];
  return [button("Diff", showDiff), button("Export", () => dialog("Export", formats))];
}

/**
 * @param {string} id
 * @param {number | undefined} last The last record that counts, if not all do.
 */
export function showDiff(id, last) {
  const title =
    last === undefined
      ? "What this session changed"
      : `What this session had changed by record ${last}`;
  dialog(title, () => diffOf(id, `${last ?? ""}`), { diff: "true" });
}

/** @type {(id: string, at: string) => Promise<HTMLElement[]>} */
async function diffOf(id, at) {
  /** @type {{ files: { path: string, patch: string | null, added: number, removed: number, caveats: string[] }[] }} */
  const { files } = await ask(sessionPath(id, "/diff"), { at });
  if (files.length === 0) return [vacancy("No changes", "The record shows no change to a file.")];
  return files.map(({ path, patch, added, removed, caveats }) => {
    const notes = caveats.map((caveat) =>
      caveat === "by_command"
        ? inferredBadge()
        : badge("plain", `${patch ? "" : "no patch: "}${spaced(caveat)}`),
    );
    const heading = h(
      "h3",
      "title wrapped",
      h("span", "mono", visible(path)),
      tally(added, removed),
      notes,
    );
    return h(
      "section",
      {},
      heading,
      patch && diffLines(patch.slice(patch.indexOf("\n@@") + 1), path),
    );
  });
}
