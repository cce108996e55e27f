import { Agent, OpenAIProvider, Runner, type RunConfig, shellTool, tool } from "@openai/agents";
import { z } from "zod";

/** An agent whose tools pretend to run a command. With `hang`, its tool never returns. */
export function agent({ needsApproval = false } = {}) {
  const bash = tool({
    name: "bash",
    description: "Runs a command.",
    parameters: z.object({ command: z.string() }),
    needsApproval,
    execute: ({ command }) =>
      command === "hang" ? new Promise(() => setInterval(() => undefined, 1000)) : { exitCode: 0 },
  });
  const output = [
    { stdout: "", stderr: "refused", outcome: { type: "exit" as const, exitCode: 3 } },
  ];
  const shell = shellTool({ shell: { run: () => Promise.resolve({ output }) } });
  return new Agent({ name: "Worker", model: "mock", tools: [bash, shell] });
}

export function runner(baseURL: string, config: Partial<RunConfig> = {}) {
  return new Runner({ modelProvider: new OpenAIProvider({ apiKey: "dummy", baseURL }), ...config });
}
