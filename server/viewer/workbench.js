// The sessions view: the list, and beside it the open session.

import { failure, fill, h, loading, vacancy } from "./dom.js";
import { SessionList } from "./list.js";
import { current, entitle } from "./route.js";
import { SessionPane } from "./session.js";
import { exported, source } from "./source.js";

/** @import { Route, View } from "./types" */

/** @returns {View} */
export function workbench() {
  const list = exported ? undefined : new SessionList();
  const place = h("div", "session-place");
  const node = h("div", exported ? "workbench alone" : "workbench", list?.node, place);
  /** @type {SessionPane | undefined} */
  let pane;
  /** @type {string | undefined} */
  let wanted;

  /** @param {string} id */
  const open = async (id) => {
    fill(place, loading());
    try {
      const outline = await source.outline(id);
      if (wanted !== id || pane) return;
      pane = new SessionPane(outline);
      fill(place, pane.node);
      list?.show(current().params, outline.summary.id);
      void pane.show(current().params);
    } catch (error) {
      if (wanted === id)
        fill(
          place,
          failure(error, () => open(id)),
        );
    }
  };

  /** @param {Route} route */
  const show = (route) => {
    const id = route.id || (exported?.session ?? "");
    node.classList.toggle("open", id !== "");
    if (id === wanted) void pane?.show(route.params);
    else {
      pane?.close();
      [pane, wanted] = [undefined, id];
      entitle("Sessions");
      const keys = [
        h("kbd", {}, "j"),
        " opens the first, and ",
        h("kbd", {}, "?"),
        " lists the other keys.",
      ];
      if (id) void open(id);
      else fill(place, h("h1", "unseen", "Sessions"), vacancy("Choose a session", ...keys));
    }
    list?.show(route.params, pane?.story.id ?? id);
  };

  return {
    node,
    show,
    close() {
      wanted = undefined;
      pane?.close();
      list?.close();
    },
    press(key) {
      if (key !== "j" && key !== "k") return pane?.press(key) ?? false;
      list?.move(key === "j" ? 1 : -1);
      return true;
    },
  };
}
