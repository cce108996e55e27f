import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { cli, collect, open, repository, scratchFolder, start } from "./support/scratch.js";

const KILLS = Number(process.env.TURNSEAL_KILLS || 15);
/** The line that the host prints as each phase begins, and about how long the phase lasts. */
const PHASES = [
  ["streaming", 60],
  ["approve", 30],
  ["preparing", 300],
] as const;

test(
  "the example host loses nothing and repeats no tool when it is killed",
  { timeout: 60_000 + KILLS * 10_000 },
  async () => {
    const { store, location } = await open();
    const session = store.session("example");
    const [folder, url] = [scratchFolder(), repository()];
    const [workspace, ran, setUp] = [
      join(folder, "workspace.json"),
      join(folder, "ran"),
      join(folder, "set-up"),
    ];
    writeFileSync(ran, "");
    const acknowledged = { queued: [] as string[], ended: [] as string[], approve: [] as string[] };
    const approved: string[] = [];

    for (let round = 0; round <= KILLS; round++) {
      const [phase, phaseMs] = round < KILLS ? PHASES[round % PHASES.length]! : [];
      // An edited setup command runs again.
      const edition = Math.floor((round + 1) / PHASES.length);
      const setup = `sleep 0.1 && echo ${edition} >> ${setUp}`;
      writeFileSync(
        workspace,
        JSON.stringify({ repositories: [{ slug: "acme/app", url, setup }] }),
      );
      const prompt = `run rm -f nothing && echo ${round} >> ${ran}`;
      const host = start("examples/host.ts", location, join(folder, "work"), workspace, prompt);
      const [closed, errors] = [once(host, "close"), text(host.stderr)];

      let killing: Promise<unknown> | undefined;
      for await (const line of createInterface(host.stdout)) {
        const [word = "", id = ""] = line.split(" ");
        acknowledged[word as keyof typeof acknowledged]?.push(id);
        if (word === phase)
          killing ??= setTimeout(Math.random() * phaseMs).then(() => host.kill("SIGKILL"));
        // Half of the approvals that a kill is aimed at race it, and the others wait for the restart.
        if (word !== "approve" || (phase === word && round % 2 === 0)) continue;
        if (
          !(await session.state()).requests.some(
            (request) => request.id === id && request.status === "pending",
          )
        )
          continue;
        await session.decide(id, "approved", "test");
        approved.push(id);
      }
      await killing;
      const [status] = (await closed) as [number | null];
      expect(await errors).toBe("");
      if (!phase) expect(status).toBe(0);
    }

    const turns = (await collect(session.pages())).flatMap((page) => page.turns);
    const statuses = new Map(turns.map(({ id, status }) => [id, status]));
    expect([...statuses.keys()].sort()).toEqual(acknowledged.queued.sort());
    expect(new Set(statuses.values())).toEqual(new Set(["completed", "interrupted"]));
    for (const id of acknowledged.ended) expect(statuses.get(id)).toBe("completed");

    // Every request that was announced lived to be approved, and every approval is on record.
    const items = turns.flatMap((turn) => turn.items);
    expect(new Set(acknowledged.approve)).toEqual(new Set(approved));
    const approvals = items.filter(({ kind }) => kind === "approval");
    expect(approvals.map(({ status }) => status)).toEqual(approved.map(() => "completed"));

    const runs = readFileSync(ran, "utf8").split("\n").slice(0, -1);
    const calls = items.filter(({ kind }) => kind === "command");
    const roundOf = (call: { text?: string }) => /echo (\d+)/.exec(call.text ?? "")?.[1];
    expect(runs).toEqual([...new Set(runs)]);
    expect(calls.map(roundOf)).toEqual(expect.arrayContaining(runs));
    expect(runs).toEqual(
      expect.arrayContaining(calls.filter(({ status }) => status === "completed").map(roundOf)),
    );
    expect(runs).toContain(String(KILLS));
    expect(readFileSync(setUp, "utf8").split("\n").at(-2)).toBe(
      String(Math.floor((KILLS + 1) / PHASES.length)),
    );
    expect(cli(location, "verify")).toMatchObject([{ ok: true }]);
  },
);
