// The bar at the top, and the view that the URL names.

import { accountButtons, signInForm } from "./account.js";
import { auditView } from "./audit.js";
import { commandsView } from "./commands.js";
import { closeDialog } from "./dialog.js";
import { button, failure, fill, h, memory, vacancy } from "./dom.js";
import { filesView } from "./files.js";
import { onKey, showKeys } from "./keys.js";
import { reviewView } from "./review.js";
import { FILTERS, current, go, href, pick } from "./route.js";
import { searchView } from "./search.js";
import { SignedOut, listen, me, signIn } from "./served.js";
import { askAhead, exported } from "./source.js";
import { arrive } from "./state.js";
import { teamView } from "./team.js";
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
          review: reviewView,
          team: teamView,
        },
  ),
);

/** The tabs are made once, as a click is lost if its link is replaced while it lasts. */
const tabs = new Map(
  [...VIEWS.keys()].map((name) => [
    name,
    h("a", { href: href(name, pick(FILTERS)) }, name.charAt(0).toUpperCase() + name.slice(1)),
  ]),
);
const [account, main] = [h("span", "account"), h("main")];
const connection = h("span", { class: "connection", role: "status" });
/** @type {{ name: string, view: View } | undefined} */
let shown;

/** @returns {View} */
function lost() {
  const back = h("a", { href: href("sessions") }, "Go to the sessions");
  return { node: vacancy("There is no such view", back), show: () => undefined };
}

/** @param {boolean} isReturn */
function show(isReturn) {
  const route = current();
  if (me.role === "usage" && route.view !== "usage")
    return location.replace(href("usage", pick(FILTERS)));
  closeDialog();
  if (shown?.name !== route.view) {
    shown?.view.close?.();
    shown = { name: route.view, view: (VIEWS.get(route.view) ?? lost)() };
    fill(main, shown.view.node);
  }
  for (const [name, link] of tabs) {
    link.href = href(name, pick(FILTERS));
    link.setAttribute("aria-current", name === route.view ? "page" : "false");
  }
  return shown.view.show(route, isReturn);
}

/** @param {Parameters<Parameters<typeof listen>[0]>[0]} state */
function report(state) {
  connection.textContent = state instanceof SignedOut ? "signed out" : state;
  connection.classList.toggle("lost", state !== "connected");
  if (!(state instanceof SignedOut)) return;
  removeEventListener("hashchange", follow);
  shown?.view.close?.();
  shown = undefined;
  fill(main, signInForm(state));
}

const follow = () => arrive(show);

async function start() {
  const { view, id, params } = current();
  if (!exported && view === "sessions" && id) askAhead(id, params["generation"] ?? "");
  try {
    if (!exported) await signIn();
  } catch (error) {
    for (const link of tabs.values()) link.hidden = true;
    fill(main, error instanceof SignedOut ? signInForm(error) : failure(error, start));
    return main.querySelector("input")?.focus();
  }
  for (const [name, link] of tabs)
    link.hidden = me.role === "usage" ? name !== "usage" : name === "review" && !me.is_local;
  fill(account, !exported && accountButtons());
  addEventListener("hashchange", follow);
  void follow();
  if (!exported && me.role !== "usage") listen(report);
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
  const view =
    key === "search" && !exported
      ? key
      : [...tabs].filter(([, link]) => !link.hidden)[Number(key) - 1]?.[0];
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

const nav = h("nav", { class: "tabs", "aria-label": "Views" }, !exported && [...tabs.values()]);
const tools = [
  connection,
  account,
  button("Theme", toggleTheme, "quiet"),
  button("Keys", showKeys, "quiet keys-button"),
];
document.body.append(
  h("header", "top", h("a", { class: "brand", href: href("sessions") }, "turnseal"), nav, tools),
  main,
);
onKey(press);
void start();
