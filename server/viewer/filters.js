// The filters that every view shares, and the line that says what they hid.

import { coverageOf } from "./coverage.js";
import { fill, h } from "./dom.js";
import { FILTERS, changed, current, go } from "./route.js";
import { ask, me } from "./served.js";
import { count } from "./words.js";

/** @import { Page, Params } from "./types" */

/** @type {Record<string, string[]>} */
const SUGGESTIONS = { since: ["today", "7d", "30d"], until: ["yesterday"] };
/** @type {Params} */
const EXAMPLES = { path: "src/main.rs", since: "7d, 2026-12-01", until: "yesterday" };

/**
 * @param {string} name
 * @param {string} label
 */
export function searchBox(name, label) {
  return h("input", {
    type: "search",
    name,
    placeholder: label,
    "aria-label": label,
    spellcheck: "false",
  });
}

/**
 * @param {string} name
 * @param {string} label
 */
export function checkBox(name, label) {
  return h("label", "check", h("input", { type: "checkbox", name, value: "true" }), label);
}

/**
 * @param {string} name
 * @param {string} label
 * @param {Params} choices Each value with its text; the first is the default.
 */
export function choice(name, label, choices) {
  const options = Object.entries(choices).map(([value, text]) => h("option", { value }, text));
  return h("select", { name, "aria-label": label }, options);
}

/** A form whose fields are the parameters of the URL. */
export class FilterForm {
  /** @param {...HTMLElement} own The view's own fields. */
  constructor(...own) {
    const fields = FILTERS.map((name) => {
      const input = h("input", {
        name,
        list: `list-${name}`,
        placeholder: EXAMPLES[name],
        autocomplete: "off",
      });
      return h("label", {}, h("span", {}, name), input, h("datalist", { id: `list-${name}` }));
    });
    this.chips = h("div", "chips");
    const panel = h(
      "details",
      "filter-panel",
      h("summary", {}, "Filters"),
      h("div", "fields", fields),
    );
    panel.addEventListener("toggle", () => this.suggest(), { once: true });
    this.panel = panel;
    const submit = h("button", { type: "submit", hidden: true }, "Apply");
    this.node = h("form", { class: "filters", role: "search" }, own, submit, panel, this.chips);
    this.node.addEventListener("submit", (event) => {
      event.preventDefault();
      this.apply();
    });
    this.node.addEventListener("change", () => this.apply());
    let timer = 0;
    this.node.querySelector("[type=search]")?.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(() => this.node.isConnected && this.apply(true), 250);
    });
  }

  fields() {
    const all = [...this.node.elements];
    return all.filter((one) => one instanceof HTMLInputElement || one instanceof HTMLSelectElement);
  }

  /** @param {boolean} [isTyping] A word in the making adds no step to the history. */
  apply(isTyping = false) {
    const data = new FormData(this.node);
    const values = this.fields().map(({ name }) => [name, `${data.get(name) ?? ""}`]);
    if (values.every(([name = "", value]) => (current().params[name] ?? "") === value)) return;
    const isNewText = (data.get("q") ?? "") !== (current().params["q"] ?? "");
    const url = changed({
      ...Object.fromEntries(values),
      offset: "",
      ...(isNewText && { file: "", line: "" }),
    });
    if (isTyping && current().params["q"]) location.replace(url);
    else go(url);
    this.applied = url;
  }

  place() {
    return { panel: this.panel.open ? "true" : "" };
  }

  /** @type {(params: Params, isReturn: boolean) => void} */
  show(params, isReturn) {
    if (isReturn) this.panel.open = Boolean(params["panel"]);
    // What was typed since the form last changed the URL must not be undone.
    const isOwn = this.applied === changed({});
    this.applied = "";
    for (const field of isOwn ? [] : this.fields()) {
      const value = params[field.name] ?? "";
      if (field instanceof HTMLInputElement && field.type === "checkbox")
        field.checked = value !== "";
      else field.value = value;
    }
    const chips = FILTERS.filter((name) => params[name]).map((name) => {
      const attributes = {
        class: "chip",
        href: changed({ [name]: "", offset: "" }),
        title: "Remove this filter",
      };
      return h("a", attributes, `${name}: ${params[name]} ×`);
    });
    fill(this.chips, chips);
  }

  async suggest() {
    /** @type {Record<string, string[]>} */
    const facets = me.role === "usage" ? {} : await ask("facets").catch(() => ({}));
    for (const [name, values] of Object.entries({ ...SUGGESTIONS, ...facets })) {
      const list = this.node.querySelector(`#list-${name}`);
      if (list)
        fill(
          list,
          values.slice(0, 500).map((value) => h("option", { value })),
        );
    }
  }
}

/**
 * @param {Page<unknown>} page
 * @param {string} noun
 * @param {string[]} [more] Other parameters that hide sessions.
 */
export function tallyLine(page, noun, more = []) {
  const cleared = Object.fromEntries([...FILTERS, ...more, "offset"].map((name) => [name, ""]));
  return h(
    "p",
    { class: "tally-line", role: "status" },
    `${count(page.total, noun)}${page.subagents ? ` and ${count(page.subagents, "subagent")}` : ""}. `,
    page.hidden > 0 && [
      `The filters hid ${count(page.hidden, "session")}, subagents included. `,
      h("a", { href: changed(cleared) }, "Clear them"),
    ],
    page.coverage && coverageOf(page.coverage),
    page.damaged &&
      h("strong", "bad", " Records are lost, so this may be incomplete: run `turnseal verify`."),
  );
}

/**
 * Links to the pages beside this one.
 * @param {Page<unknown>} page
 * @param {number} size
 */
export function pager(page, size) {
  const offset = Number(current().params["offset"]) || 0;
  const end = offset + page.rows.length;
  if (offset === 0 && end >= page.total) return undefined;
  /** @type {(text: string, to: number) => HTMLElement} */
  const link = (text, to) => h("a", { href: changed({ offset: to > 0 ? `${to}` : "" }) }, text);
  return h(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    offset > 0 && link("← Previous", Math.min(offset, page.total) - size),
    page.rows.length > 0 && h("span", {}, `${offset + 1} to ${end}`),
    end < page.total && link("Next →", end),
  );
}
