// Writes src/protocol.ts from `turnseal rpc --schema`. With --check, fails if that file is stale.

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import process from "node:process";
import { URL } from "node:url";
import { compile } from "json-schema-to-typescript";

const target = new URL("../src/protocol.ts", import.meta.url);
const binary = process.env.TURNSEAL_BIN || "turnseal";
const { protocol, methods, $defs } = JSON.parse(execFileSync(binary, ["rpc", "--schema"]));

/** The generator reads older drafts, in which a reference or a choice hides what is beside it. */
function older(schema) {
  if (typeof schema !== "object") return schema;
  const { description, $ref, oneOf, anyOf, ...own } = schema;
  if (own.properties) own.properties = eachOlder(own.properties);
  if (own.items && !Array.isArray(own.items)) own.items = older(own.items);
  if (own.additionalProperties) own.additionalProperties = older(own.additionalProperties);
  const choices = (oneOf ?? anyOf)?.map(older);
  const parts = [$ref && { $ref }, choices && { oneOf: choices }].filter(Boolean);
  if (parts.length === 0) return { description, ...(own.type ? own : { tsType: "unknown" }) };
  if (own.properties) return { description, allOf: [own, ...parts] };
  return { description, ...($ref ? { allOf: parts } : parts[0]) };
}

function eachOlder(schemas) {
  return Object.fromEntries(Object.entries(schemas).map(([name, each]) => [name, older(each)]));
}

const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const calls = Object.entries(methods).map(([name, { description, params, result }]) => [
  name,
  { description, ...object({ params, result }) },
]);
const root = { ...older(object(Object.fromEntries(calls))), $defs: eachOlder($defs) };
const types = await compile(root, "Methods", {
  additionalProperties: false,
  bannerComment: "// Generated from `turnseal rpc --schema` by `npm run generate`.",
  style: { printWidth: 100 },
});
const source = `${types}\nexport const PROTOCOL = ${JSON.stringify(protocol)};\n`;

if (!process.argv.includes("--check")) {
  writeFileSync(target, source);
} else if (readFileSync(target, "utf8") !== source) {
  process.stderr.write("src/protocol.ts is stale: run `npm run generate`.\n");
  process.exitCode = 1;
}
