"""Taking a client through the scenario."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from . import scenario
from .agents.all import CLIENTS
from .agents.client import Client
from .model.api import Reply, Request
from .model.script import Script
from .model.server import serve
from .sandbox import ISOLATED, StepError, environment, run
from .trial import Trial, module_command

SECONDS = 600


def drive(name: str, trial: Trial, *tools: Path, inside: Sequence[str] = ()) -> None:
    """Runs a client without a network, and makes sure that it took every step.

    `inside` is another command that launches it there.
    """
    trial.home.mkdir(parents=True)
    trial.project.mkdir()
    trial.temp.mkdir()
    env = environment(trial.home, *tools) | {"TMPDIR": str(trial.temp)}
    run(["git", "init", "-q"], trial.project, env, SECONDS)
    inside = inside or module_command("drive", name, trial.root)
    run([*ISOLATED, *inside], trial.project, env, SECONDS)
    if skipped := _skipped(CLIENTS[name], trial):
        raise StepError(
            f"the client did not {', '.join(skipped)}; its tools may have changed, "
            f"and {trial.requests} has what it offered and answered"
        )


def _skipped(client: Client, trial: Trial) -> list[str]:
    """Judged by effects alone, so that a changed client is not taken for a fault of turnseal."""

    def lines(file: Path) -> list[str]:
        return file.read_text().splitlines() if file.exists() else []

    project = trial.project
    is_done = {
        "run the commands": all((project / marker).exists() for marker in scenario.MARKERS),
        "edit the file": lines(project / scenario.EDIT.path) == [scenario.EDIT.new],
        "call the MCP server": lines(trial.queries) == [query.sql for query in scenario.QUERIES],
        "run the subagent": (project / scenario.SUBAGENT_MARKER).exists() == client.has_subagents,
    }
    return [step for step, done in is_done.items() if not done]


def raise_loopback() -> None:
    """A new namespace starts with it down."""
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def launch(client: Client, trial: Trial, reply: Callable[[Request], Reply]) -> int:
    """Runs a client against a model that answers with `reply`, and gives its exit status."""
    with serve(client.api, reply, trial.requests) as url, trial.output.open("w") as output:
        prepared = client.prepare(trial, url)
        env = os.environ | prepared.env
        status = subprocess.call(prepared.command, env=env, stdout=output, stderr=output)
    print(trial.output.read_text(errors="replace"))
    return status


def _within_namespace(client: Client, trial: Trial) -> int:
    raise_loopback()
    return launch(client, trial, Script(client, trial).reply)


if __name__ == "__main__":
    sys.exit(_within_namespace(CLIENTS[sys.argv[1]], Trial(Path(sys.argv[2]))))
