// One run, for a test to kill: STORE MODEL_URL PROMPT

import { setTraceProcessors, setTracingDisabled } from "@openai/agents";
import { Store } from "turnseal";
import { TurnsealSession, TurnsealTracingProcessor } from "turnseal/openai-agents";
import { agent, runner } from "./openai-agent.js";

const [location, url = "", prompt = ""] = process.argv.slice(2);
const store = await Store.open(location);
// The SDK turns tracing off in tests.
setTracingDisabled(false);
setTraceProcessors([new TurnsealTracingProcessor(store)]);
await runner(url, { groupId: "c" }).run(agent(), prompt, {
  session: new TurnsealSession(store, "c"),
});
