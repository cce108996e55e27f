// A small agent host that survives being killed at any point.
//
//   npx tsx examples/host.ts STORE FOLDER workspace.json 'run ls' 'run rm notes.txt'
//
// It prepares the workspace, takes up what an earlier run left, and works off its queue. The model
// is a stand-in that calls the shell for a prompt that starts with `run`. The rest is real: `rm`
// waits for approval, even through a restart, and any process can give that with `session.decide`.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { type ActiveTurn, type protocol, Store } from "turnseal";

const [location, folder, workspaceFile, ...prompts] = process.argv.slice(2);
if (!location || !folder || !workspaceFile) {
  console.error("usage: host.ts STORE FOLDER WORKSPACE.json [PROMPT...]");
  process.exit(2);
}

await using store = await Store.open(location);
const session = store.session("example");
for (const prompt of prompts) console.log(`queued ${await session.queue(prompt)}`);

await using writer = await session.lock();
if (writer.interrupted) console.log(`interrupted ${writer.interrupted.id}`);

console.log("preparing");
const workspace = JSON.parse(await readFile(workspaceFile, "utf8")) as protocol.Workspace;
const { working_directory: cwd } = await writer.prepare(folder, workspace);

const waiting = await writer.resume();
if (waiting) await work(waiting.turn, waiting.requests[0]);
for await (const turn of writer.turns()) await work(turn);

async function work(turn: ActiveTurn, request?: string): Promise<void> {
  try {
    await answer(turn, request);
    await turn.end();
  } catch (error) {
    await (turn.signal.aborted ? turn.end("cancelled") : turn.fail(error));
  }
  console.log(`ended ${turn.id}`);
}

/** With `request`, it goes on from the wait for that approval. */
async function answer(turn: ActiveTurn, request?: string): Promise<void> {
  if (!turn.prompt.startsWith("run ")) return turn.text("Say `run`, and a command.");
  const command = turn.prompt.slice("run ".length);
  if (!request) {
    console.log(`streaming ${turn.id}`);
    for (const word of ["I ", "will ", "run ", "that."]) {
      await turn.text(await setTimeout(10, word, { signal: turn.signal }));
    }
    if (command.startsWith("rm ")) {
      const item = { id: "may-remove", kind: "approval", text: command } as const;
      request = await turn.request(item, { resumable: true });
    }
  }
  if (request) {
    console.log(`approve ${request}`);
    const { status } = await turn.reply(request, { signal: turn.signal });
    if (status !== "completed") return turn.text("That was not approved.");
  }

  // The call is on disk before it has any effect, and an interrupted turn is never run again.
  const call = { id: "call", kind: "command", tool: "shell", text: command } as const;
  await turn.record({ type: "item", ...call, status: "in_progress" });
  await turn.durable();
  const { output, exit_code } = await shell(command, turn.signal);
  const status = exit_code === 0 ? "completed" : "failed";
  await turn.record({ type: "item_updated", id: call.id, status, output, exit_code });
  await turn.text("Done.");
}

async function shell(command: string, signal: AbortSignal) {
  const child = spawn("sh", ["-c", command], { cwd, signal, stdio: ["ignore", "pipe", "inherit"] });
  const [output] = await Promise.all([text(child.stdout), once(child, "close")]);
  return { output, exit_code: child.exitCode };
}
