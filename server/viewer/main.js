// The bar at the top, and the view that the URL names.

import { auditView } from "./audit.js";
import { commandsView } from "./commands.js";
import { button, fill, h, memory, vacancy } from "./dom.js";
import { filesView } from "./files.js";
import { onKey, showKeys } from "./keys.js";
import { FILTERS, current, go, href, pick } from "./route.js";
import { searchView } from "./search.js";
import { listen } from "./served.js";
import { exported } from "./source.js";
import { usageView } from "./usage.js";
import { workbench } from "./workbench.js";

/** @import { View } from "./types" */

/** @type {Map<string, () => View>} */
const VIEWS = new Map(
  Object.entries(
    exported
      ? { sessions: workbench }
      : {
          sessions: workbench,
          search: searchView,
          commands: commandsView,
          files: filesView,
          audit: auditView,
          usage: usageView,
        },
  ),
);

const [tabs, main] = [h("nav", { class: "tabs", "aria-label": "Views" }), h("main")];
const connection = h("span", { class: "connection", role: "status" });
/** @type {{ name: string, view: View } | undefined} */
let shown;

/** @returns {View} */
function lost() {
  const back = h("a", { href: href("sessions") }, "Go to the sessions");
  return { node: vacancy("There is no such view", back), show: () => undefined };
}

function show() {
  const route = current();
  document.querySelector("dialog")?.close();
  if (shown?.name !== route.view) {
    shown?.view.close?.();
    shown = { name: route.view, view: (VIEWS.get(route.view) ?? lost)() };
    fill(main, shown.view.node);
  }
  const links = [...VIEWS.keys()].map((name) => {
    const attributes = {
      href: href(name, pick(FILTERS)),
      "aria-current": name === route.view ? "page" : undefined,
    };
    return h("a", attributes, name.charAt(0).toUpperCase() + name.slice(1));
  });
  fill(tabs, !exported && links);
  shown.view.show(route);
}

/** @param {string} theme */
function setTheme(theme) {
  document.documentElement.dataset["theme"] = theme;
}

function toggleTheme() {
  const theme = document.documentElement.dataset["theme"] === "dark" ? "light" : "dark";
  memory.set("theme", theme);
  setTheme(theme);
}

/** @param {string} key */
function press(key) {
  const view = key === "search" && !exported ? key : [...VIEWS.keys()][Number(key) - 1];
  if (view && !(key === "search" && shown?.name === key)) go(href(view, pick(FILTERS)));
  else if (key === "/" || key === "search") main.querySelector("input")?.focus();
  else if (key === "t") toggleTheme();
  else if (key === "?") showKeys();
  else return shown?.view.press?.(key) ?? false;
  return true;
}

const dark = matchMedia("(prefers-color-scheme: dark)");
const followSystem = () => setTheme(memory.get("theme") ?? (dark.matches ? "dark" : "light"));
dark.addEventListener("change", followSystem);
followSystem();

const tools = [
  connection,
  button("Theme", toggleTheme, "quiet"),
  button("Keys", showKeys, "quiet keys-button"),
];
document.body.append(
  h("header", "top", h("a", { class: "brand", href: href("sessions") }, "turnseal"), tabs, tools),
  main,
);
addEventListener("hashchange", show);
onKey(press);
show();
if (!exported) {
  listen((isConnected) => {
    connection.textContent = isConnected ? "live" : "disconnected";
    connection.classList.toggle("lost", !isConnected);
  });
}
