// Building elements. Text only ever becomes a text node.

/** @typedef {Node | string | boolean | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string | Record<string, string | boolean | undefined | ((event: Event) => unknown)>} [attributes]
 *   A class, or attributes and `on…` listeners.
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function h(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes || undefined } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (value === true) node.setAttribute(name, "");
    else if (typeof value === "string") node.setAttribute(name, value);
  }
  fill(node, ...children);
  return node;
}

/**
 * Replaces what is in `node`.
 * @param {Element} node
 * @param {...(Child | Child[])} children
 */
export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat()) if (child && child !== true) node.append(child);
}

/**
 * @param {string} label
 * @param {() => unknown} act
 * @param {string} [kind]
 */
export function button(label, act, kind) {
  return h("button", { type: "button", class: kind, onclick: () => act() }, label);
}

/**
 * A button whose work may fail, which it then says beside itself.
 * @param {string} label
 * @param {() => Promise<unknown>} work
 * @param {string} [kind]
 */
export function action(label, work, kind) {
  const trouble = h("span", { class: "trouble", role: "alert" });
  const act = async () => {
    [node.disabled, trouble.textContent] = [true, ""];
    await work().catch((error) => (trouble.textContent = ` ${causeOf(error)}`));
    node.disabled = false;
  };
  const node = button(label, act, kind);
  return h("span", {}, node, trouble);
}

/**
 * What stands in for content that is not there.
 * @param {string} title
 * @param {...Child} advice
 */
export function vacancy(title, ...advice) {
  return h("div", "vacancy", h("h2", {}, title), h("p", {}, advice));
}

/** @param {unknown} error */
export function causeOf(error) {
  const cause = error instanceof Error ? error.message : String(error);
  return cause.replace(/^(?!turnseal)[a-z]/, (first) => first.toUpperCase()).replace(/\.?$/, ".");
}

/**
 * @param {unknown} error
 * @param {() => unknown} retry
 */
export function failure(error, retry) {
  const text = h("p", { role: "alert" }, causeOf(error));
  return h("div", "vacancy", h("h2", {}, "That did not work"), text, button("Try again", retry));
}

export function loading() {
  return h("p", { class: "loading", role: "status" }, "Loading…");
}

/**
 * Gives a function that runs `work`, or if that is under way, runs it once more afterwards.
 * @param {() => Promise<unknown>} work It must not reject.
 * @param {number} [rest] Milliseconds between two runs.
 * @returns {() => void}
 */
export function serially(work, rest = 0) {
  let [isBusy, isDue] = [false, false];
  const run = async () => {
    for (isBusy = true; isDue;) {
      isDue = false;
      await work();
      if (rest > 0) await new Promise((done) => setTimeout(done, rest));
    }
    isBusy = false;
  };
  return () => {
    isDue = true;
    if (!isBusy) void run();
  };
}

/** The browser's storage, which it may refuse. That of a tab ends with the tab. */
export const memory = {
  /** @type {(name: string, isOfTab?: boolean) => string | null} */
  get(name, isOfTab) {
    try {
      return (isOfTab ? sessionStorage : localStorage).getItem(`turnseal-${name}`);
    } catch {
      return null;
    }
  },
  /** @type {(name: string, value: string, isOfTab?: boolean) => void} */
  set(name, value, isOfTab) {
    try {
      (isOfTab ? sessionStorage : localStorage).setItem(`turnseal-${name}`, value);
    } catch {
      // It then lasts as long as the page.
    }
  },
};
