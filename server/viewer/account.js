// Signing in, and choosing to see secrets.

import { button, causeOf, h, memory } from "./dom.js";
import { isUnmasked, me, signIn } from "./served.js";

/** @param {unknown} refusal */
export function signInForm(refusal) {
  const input = h("input", {
    type: "password",
    "aria-label": "Token",
    placeholder: "Token",
    required: true,
    autocomplete: "off",
  });
  const cause = h("p", { role: "alert" }, causeOf(refusal));
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(input.value.trim().replace(/.*[?]token=/, "")).then(
      () => location.reload(),
      (error) => (cause.textContent = causeOf(error)),
    );
  };
  return h(
    "form",
    { class: "vacancy", onsubmit },
    h("h1", {}, "Sign in"),
    cause,
    input,
    " ",
    h("button", "primary", "Sign in"),
  );
}

export function accountButtons() {
  const toggle = () => {
    memory.set("unmasked", `${!isUnmasked()}`, true);
    location.reload();
  };
  const leave = () => signIn("").catch(() => location.reload());
  return [
    me.masks &&
      me.role !== "usage" &&
      button(
        isUnmasked() ? "Mask secrets" : "Show secrets",
        toggle,
        isUnmasked() ? "warning" : "quiet",
      ),
    !me.is_local && button(`Sign out ${me.name}`, leave, "quiet"),
  ];
}
