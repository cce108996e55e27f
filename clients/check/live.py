"""Watching a client through `turnseal serve --watch` while it works."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from urllib.request import urlopen

from . import scenario
from .agents.all import CLIENTS
from .agents.client import Client
from .drive import drive, launch, raise_loopback
from .model.api import Json, Reply, Request
from .model.script import Script
from .trial import Trial, module_command

POLL = 0.05
APPEARS_WITHIN = 2.0
"""Seconds from the first prompt until the session must be listed."""
PAUSE = 0.5
"""Seconds before each later reply, so that every state of the client's file is seen."""
ENDS_WITHIN = 15.0
"""A turn that ends with a reply runs on for ten seconds, as a call may follow."""


@dataclass(frozen=True)
class Sample:
    """The statuses in one answer of the server."""

    at: float
    session: str
    subagents: list[str]


def watch(name: str, trial: Trial, turnseal: Path, *tools: Path) -> list[str]:
    """Takes a client through the scenario under a server, and gives the faults."""
    drive(name, trial, *tools, inside=module_command("live", name, trial.root, turnseal))
    seen = json.loads(_record(trial).read_text())
    samples = [Sample(**sample) for sample in seen["samples"]]
    first, last = seen["replies"][0], seen["replies"][-1]

    def fault(sample: Sample) -> str | None:
        if "interrupted" in sample.subagents:
            return "a subagent is interrupted"
        if sample.session == "interrupted":
            return "it is interrupted"
        if first <= sample.at <= last and sample.session != "running":
            return f"it is {sample.session}"
        return None

    faults = [
        f"{found} at {next(group).at - first:.1f} s, with replies from 0 to {last - first:.1f} s"
        for found, group in groupby(samples, fault)
        if found
    ]
    if samples[-1].session != "completed":
        faults.append(f"it is {samples[-1].session} after the client has ended")
    return faults


def _record(trial: Trial) -> Path:
    return trial.root / "live.json"


def _sample(url: str) -> Sample:
    with urlopen(url, timeout=ENDS_WITHIN) as answer:
        rows: list[Json] = json.load(answer)["rows"]
    own = " and ".join(str(row["status"]) for row in rows)
    subagents = [below["status"] for row in rows for below in row["subagents"]]
    return Sample(time.monotonic(), own or "not listed", subagents)


@contextmanager
def _served(turnseal: Path) -> Iterator[str]:
    """Gives the URL of the list of sessions."""
    command = [str(turnseal), "serve", "--watch", "--listen", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield server.stdout.readline().strip().replace("/?", "/api/sessions?")
        finally:
            server.terminate()


def _within_namespace(client: Client, trial: Trial, turnseal: Path) -> int:
    raise_loopback()
    script = Script(client, trial)
    replies: list[float] = []
    statuses: list[int] = []

    def reply(request: Request) -> Reply:
        if request.tools and scenario.PROMPT in request.told:
            time.sleep(PAUSE if replies else APPEARS_WITHIN)
            replies.append(time.monotonic())
        return script.reply(request)

    with _served(turnseal) as url:
        samples = [_sample(url)]
        work = threading.Thread(
            target=lambda: statuses.append(launch(client, trial, reply)), daemon=True
        )
        work.start()
        while work.is_alive():
            samples.append(_sample(url))
            time.sleep(POLL)
        deadline = time.monotonic() + ENDS_WITHIN
        while samples[-1].session != "completed" and time.monotonic() < deadline:
            time.sleep(POLL)
            samples.append(_sample(url))
    _record(trial).write_text(json.dumps({"replies": replies, "samples": samples}, default=vars))
    return statuses[0]


if __name__ == "__main__":
    _name, _trial, _turnseal = sys.argv[1:]
    sys.exit(_within_namespace(CLIENTS[_name], Trial(Path(_trial)), Path(_turnseal)))
