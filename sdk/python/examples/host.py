"""A small agent host that survives being killed at any point.

    python examples/host.py STORE FOLDER workspace.json 'run ls' 'run rm notes.txt'

It prepares the workspace, takes up a turn that waited for approval, and works off its queue. The
model is a stand-in that calls the shell for a prompt that starts with `run`. The rest is real:
`rm` waits, through restarts, for an approval that any process can give with `Session.decide`.
"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from turnseal import Store, Turn


async def model(prompt: str) -> AsyncIterator[str]:
    reply = "I will run that for you." if prompt.startswith("run ") else "Say `run`, and a command."
    for word in reply.split():
        await asyncio.sleep(0.005)
        yield f"{word} "


async def answer(turn: Turn, cwd: str) -> None:
    async for delta in model(turn.prompt):
        await turn.text(delta)
    await turn.durable()
    report("replied", turn.id)
    if not turn.prompt.startswith("run "):
        return
    command = turn.prompt.removeprefix("run ")
    if command.startswith("rm "):
        request = await turn.request(
            {"id": "may-remove", "kind": "approval", "text": command}, resumable=True
        )
        await run_if_approved(turn, request, cwd)
    else:
        await run(turn, command, cwd)


async def run_if_approved(turn: Turn, request: str, cwd: str) -> None:
    report("asking", request)
    # Once `reply` has returned, no later host resumes the turn, so the command runs once at most.
    reply = await turn.reply(request)
    if reply and reply["status"] == "completed":
        await run(turn, reply["text"], cwd)
    else:
        await turn.text("That was not approved.")


async def run(turn: Turn, command: str, cwd: str) -> None:
    await turn.record(
        {
            "type": "item",
            "id": "call",
            "kind": "command",
            "tool": "shell",
            "text": command,
            "status": "in_progress",
        }
    )
    # The call is on disk before it has any effect.
    await turn.durable()
    shell = await asyncio.create_subprocess_shell(
        command, cwd=cwd, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT
    )
    output, _ = await shell.communicate()
    await turn.record(
        {
            "type": "item_updated",
            "id": "call",
            "status": "completed" if shell.returncode == 0 else "failed",
            "exit_code": shell.returncode,
            "output": output.decode(errors="replace"),
        }
    )
    await turn.text("Done.")


def report(what: str, subject: str) -> None:
    print(what, subject, flush=True)


async def main(location: str, folder: str, workspace: str, *prompts: str) -> None:
    async with Store(location) as store:
        session = store.session("example")
        for prompt in prompts:
            report("queued", await session.queue(prompt))

        async with session.lock() as writer:
            if writer.interrupted:
                report("interrupted", writer.interrupted["id"])
            report("preparing", folder)
            environment = await writer.prepare(folder, json.loads(Path(workspace).read_text()))
            cwd = environment["working_directory"]
            report("prepared", cwd)

            if turn := await writer.resume():
                async with turn:
                    await run_if_approved(turn, turn.requests[0], cwd)
                report("ended", turn.id)
            async for turn in writer.turns(timeout=0):
                report("began", turn.id)
                async with turn:
                    await answer(turn, cwd)
                report("ended", turn.id)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit("usage: host.py STORE FOLDER WORKSPACE.json [PROMPT...]")
    asyncio.run(main(*sys.argv[1:]))
