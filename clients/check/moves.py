"""Resuming each client's session in another folder, and in each other client."""

import json
import os
import shlex
import subprocess
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

from . import scenario
from .agents.all import CLIENTS
from .drive import raise_loopback
from .model import bill
from .model.api import Call, Json, Reply, Request, Tokens
from .model.server import serve
from .sandbox import ISOLATED, environment, run
from .trial import Trial, module_command

SECONDS = 180
PROMPT = "Now leave a note."
NOTE = scenario.Command("touch note.txt", 0)
TOKENS = Tokens(11, 23, 501)
EARLIER = (scenario.PROMPT, scenario.MARKERS[1], scenario.QUERIES[0].answer, scenario.REPLY)
"""A prompt, a call, a result and a reply, which the model must be sent again."""


@dataclass(frozen=True)
class Host:
    """A client that has been through the scenario, and has a store in its home."""

    name: str
    trial: Trial
    tools: tuple[Path, ...]
    turnseal: Path

    def ask(self, *arguments: str | Path) -> list[Json]:
        """The rows that turnseal answers with."""
        command = [self.turnseal, "--json", *arguments]
        output = run(command, self.trial.root, environment(self.trial.home), SECONDS)
        return [json.loads(line) for line in output.split("\n") if line]

    def totals(self) -> dict[str, int]:
        """What must count once, however often it is copied."""
        sessions = self.ask("list", "--all")
        return {
            "prompts": sum(session["prompts"] for session in sessions),
            "tokens": sum(sum(session["usage"].values()) for session in sessions),
            "commands": len(self.ask("commands")),
            "edits": len(self.ask("files")),
            "hits": len(self.ask("search", scenario.PROMPT)),
            "rewritten files": sum(session["rewritten"] for session in sessions),
        }


def move(source: Host, target: Host) -> list[str]:
    """Has `target` resume the session of `source` in a new folder, and gives the faults."""
    client, case = CLIENTS[target.name], Trial(target.trial.root / f"from-{source.name}")
    case.project.mkdir(parents=True)
    env = environment(target.trial.home, *target.tools) | {"TMPDIR": str(target.trial.temp)}
    run(["git", "init", "-q"], case.project, env, SECONDS)
    target.ask("import", source.trial.home / CLIENTS[source.name].folder)
    [session] = [row for row in target.ask("list") if row["cwd"] == str(source.trial.project)]
    before = target.totals()

    agent = [] if source is target else ["--as", client.agent]
    [done] = target.ask("restore", session["id"], "--cwd", case.project, *agent)
    [printed] = [way["command"] for way in done["resume"] if way["client"] == client.resumes_as]
    inside = module_command("moves", target.name, target.trial.root, case.root, printed)
    run([*ISOLATED, *inside], case.root, env, SECONDS)

    target.ask("import")
    target.ask("verify", "--sources")
    spent = sum(sum(vars(charge.tokens).values()) for charge in bill.read(case.bill))
    added = {"prompts": 1, "tokens": spent, "commands": 1}
    faults = [
        f"{what}: {before[what]} became {count}, and should have grown by {added.get(what, 0)}"
        for what, count in target.totals().items()
        if count != before[what] + added.get(what, 0)
    ]
    requests = case.requests.read_text().splitlines()
    sent = next((line for line in reversed(requests) if NOTE.line in line), "")
    faults += [f"the model was not sent {text!r}" for text in EARLIER if text not in sent]
    if not (case.project / "note.txt").exists():
        faults.append("the client did not work in the new folder")
    [shown] = target.ask("show", done["session"])
    if session["id"] not in (done["session"], shown["summary"]["forked_from"]):
        faults.append("the copy is not a fork of its source")
    items = [item for turn in shown["turns"] for item in turn["items"]]
    if not any(PROMPT in item["text"] for item in items):
        faults.append("the new turn is not in the session")
    return faults + [item["text"] for item in items if item["kind"] == "unknown"]


def _within_namespace(name: str, trial: Trial, case: Trial, printed: str) -> int:
    """Runs the printed commands, with the last one changed so that it needs no terminal."""
    raise_loopback()
    client = CLIENTS[name]
    calls = client.calls(NOTE, case.project)

    def reply(request: Request) -> Reply:
        content: Call | str = client.aside
        if request.tools and PROMPT in request.told:
            content = calls.pop(0) if calls else "Noted."
            bill.add(case.bill, bill.Charge(bill.Asker.AGENT, request.model, TOKENS))
        return Reply(uuid.uuid4().hex[:24], request.model, content, TOKENS)

    with serve(client.api, reply, case.requests) as url:
        env = os.environ | client.prepare(trial, url).env
        *first, last = printed.split(" && ")
        line = " && ".join([*first, shlex.join(client.unattended(shlex.split(last), PROMPT))])
        return subprocess.call(["sh", "-c", line], env=env)


if __name__ == "__main__":
    _name, _trial, _case, _printed = sys.argv[1:]
    sys.exit(_within_namespace(_name, Trial(Path(_trial)), Trial(Path(_case)), _printed))
