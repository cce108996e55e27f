import { defineConfig } from "vitest/config";

export default defineConfig({
  // Node 20 cannot parse `await using`.
  oxc: { target: "node20" },
  test: {
    include: ["test/*.test.ts"],
    // LangGraph's validation suite expects the globals.
    globals: true,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 2,
  },
});
