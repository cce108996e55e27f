// Colours for comments, strings, numbers and keywords, in the few ways that most languages spell them.

import { h } from "./dom.js";
import { visible } from "./words.js";

/** Longer code is left plain. */
const CHARS_MAX = 20_000;
const KEYWORDS = new Set(
  `alias and as assert async await break case catch class const continue crate def default defer del
  do done elif else end enum esac except export extends false False fi final finally fn for from func
  function if impl implements import in interface is lambda let loop match mod mut new nil None not
  null or package pass private protected pub public raise return self static struct switch then this
  throw trait true True try type typeof use var void while with yield
  SELECT FROM WHERE INSERT INTO UPDATE DELETE CREATE DROP TABLE JOIN`.split(/\s+/),
);
const WORDS = String.raw`\b(\d[\w.]*)|([A-Za-z_]\w*)`;
/** An unclosed string ends with its line, so that no match is ever given up and tried again. */
const DOUBLE = String.raw`"(?:\\.|[^"\\\n])*"?`;
const SINGLE = String.raw`(?<!\w)'(?:\\.|[^'\\\n])*'?`;
const SLASHES = String.raw`\/\/.*|\/\*[^]*?(?:\*\/|$)`;

/** @type {[languages: string, comment: string, string: string][]} */
const FAMILIES = [
  [
    "sh bash zsh shell console py python rb ruby yaml yml toml ini ex exs elixir r pl dockerfile makefile",
    String.raw`(?<!\S)#.*`,
    `"""[^]*?(?:"""|$)|${DOUBLE}|${SINGLE}`,
  ],
  [
    "js mjs cjs jsx javascript ts tsx typescript json jsonc c h cc cpp hpp cs java kt go swift php css scss dart zig scala",
    SLASHES,
    `${DOUBLE}|${SINGLE}|\`[^\`]*\`?`,
  ],
  ["rs rust", SLASHES, DOUBLE],
  ["sql lua hs", "--.*", `${DOUBLE}|${SINGLE}`],
];
const PATTERNS = new Map(
  FAMILIES.flatMap(([languages, comment, string]) => {
    const pattern = new RegExp(`(${comment})|(${string})|${WORDS}`, "g");
    return languages.split(" ").map((language) => [language, pattern]);
  }),
);

/**
 * @param {string} code
 * @param {string} language A name, or a file's path.
 * @returns {(Node | string)[]}
 */
export function highlight(code, language) {
  const text = visible(code);
  const pattern = PATTERNS.get(
    language
      .toLowerCase()
      .split(/[./\\]/)
      .pop()
      ?.split(/[ ,]/)[0] ?? "",
  );
  if (!pattern || text.length > CHARS_MAX) return [text];
  const parts = [];
  let done = 0;
  for (const match of text.matchAll(pattern)) {
    const [whole, comment, string, number] = match;
    const kind = comment ? "comment" : string ? "string" : number ? "number" : "keyword";
    if (kind === "keyword" && !KEYWORDS.has(whole)) continue;
    parts.push(text.slice(done, match.index), h("span", kind, whole));
    done = match.index + whole.length;
  }
  return [...parts, text.slice(done)];
}
