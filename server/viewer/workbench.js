// The sessions view: the list, and beside it the open session.

import { failure, fill, h, loading, vacancy } from "./dom.js";
import { SessionList } from "./list.js";
import { changed, current, entitle } from "./route.js";
import { SessionPane } from "./session.js";
import { exported, rawRecord, source } from "./source.js";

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

  /**
   * @param {string} key
   * @param {Route} route
   */
  const open = async (key, { id, params: { generation = "", erased } }) => {
    fill(place, loading());
    try {
      if (erased) {
        const record = await rawRecord(id, Number(erased));
        if (wanted === key)
          location.replace(changed({ erased: "", generation: `${record.generation}` }));
        return;
      }
      const outline = await source.outline({ id, generation });
      if (wanted !== key || pane) return;
      pane = new SessionPane(outline);
      fill(place, pane.node);
      list?.show(current().params, outline.summary.id);
      void pane.show(current().params);
    } catch (error) {
      if (wanted === key)
        fill(
          place,
          failure(error, () => open(key, current())),
        );
    }
  };

  /** @param {Route} route */
  const show = ({ view, id: named, params }) => {
    const id = named || (exported?.session ?? "");
    const key = exported ? id : [id, params["generation"], params["erased"]].join("/");
    node.classList.toggle("open", id !== "");
    if (key === wanted) void pane?.show(params);
    else {
      pane?.close();
      [pane, wanted] = [undefined, key];
      entitle("Sessions");
      const keys = [
        h("kbd", {}, "j"),
        " opens the first, and ",
        h("kbd", {}, "?"),
        " lists the other keys.",
      ];
      if (id) void open(key, { view, id, params });
      else fill(place, h("h1", "unseen", "Sessions"), vacancy("Choose a session", ...keys));
    }
    list?.show(params, pane?.story.id ?? id);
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
