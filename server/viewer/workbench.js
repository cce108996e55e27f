// The sessions view: the list, and beside it the open session.

import { failure, fill, h, loading, vacancy } from "./dom.js";
import { SessionList } from "./list.js";
import { current, entitle, href } from "./route.js";
import { SessionPane } from "./session.js";
import { exported, rawRecord, source } from "./source.js";
import { arrive, remember } from "./state.js";

/** @import { Outline, Params, View } from "./types" */

/**
 * The version that holds the record which a link names, unless the link is to this one.
 * @param {Outline} outline
 * @param {Params} params
 */
async function otherVersion({ summary, generations }, { generation, at, record, erased }) {
  const seq = parseInt(at || ((summary.rewritten || erased) && record) || "");
  if (exported || generation || generations < 2 || !(seq < summary.records)) return undefined;
  const own = (await rawRecord(summary.id, seq)).generation;
  return own > 0 && own < generations ? `${own}` : undefined;
}

/** @returns {View} */
export function workbench() {
  const list = exported ? undefined : new SessionList();
  const place = h("div", "session-place");
  const node = h("div", exported ? "workbench alone" : "workbench", list?.node, place);
  /** @type {SessionPane | undefined} */
  let pane;
  let [wanted, asked] = ["", 0];

  const shut = () => {
    pane?.close();
    [pane, wanted] = [undefined, ""];
    asked++;
  };
  const reopen = () => {
    remember();
    shut();
    void arrive(() => show(current(), true));
  };

  /** @type {(id: string, params: Params, isReturn: boolean) => Promise<void>} */
  const open = async (id, params, isReturn) => {
    const own = ++asked;
    try {
      const outline =
        pane?.story.outline ??
        (await source.outline({ id, generation: params["generation"] ?? "" }));
      const generation = await otherVersion(outline, params);
      if (own !== asked) return;
      if (generation) return location.replace(href("sessions", { ...params, generation }, id));
      if (!pane) fill(place, (pane = new SessionPane(outline, reopen)).node);
      if (list && id !== pane.story.id) void list.show(params, pane.story.id, isReturn);
      await pane.show(params, isReturn);
    } catch (error) {
      if (own === asked) fill(place, failure(error, reopen));
    }
  };

  /** @type {View["show"]} */
  const show = ({ id: named, params }, isReturn) => {
    const id = named || (exported?.session ?? "");
    const key = exported ? id : [id, params["generation"]].join("/");
    node.classList.toggle("open", id !== "");
    if (key !== wanted) {
      shut();
      wanted = key;
      entitle("Sessions");
      const keys = [
        h("kbd", {}, "j"),
        " opens the first, and ",
        h("kbd", {}, "?"),
        " lists the other keys.",
      ];
      fill(
        place,
        id ? loading() : [h("h1", "unseen", "Sessions"), vacancy("Choose a session", ...keys)],
      );
    }
    return Promise.all([
      id && open(id, params, isReturn),
      list?.show(params, pane?.story.id ?? id, isReturn),
    ]);
  };

  return {
    node,
    show,
    close() {
      shut();
      list?.close();
    },
    press(key) {
      if (key !== "j" && key !== "k") return pane?.press(key) ?? false;
      list?.move(key === "j" ? 1 : -1);
      return true;
    },
  };
}
