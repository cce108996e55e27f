import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Session text must never become markup.",
}));

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
  { files: ["viewer/**"], rules: { "no-restricted-properties": ["error", ...markup] } },
  { files: ["browser/**"], languageOptions: { globals: globals.node } },
];
