"""Taking a client through the scenario."""

import os
import subprocess
import sys
from pathlib import Path

from . import scenario
from .agents.all import CLIENTS
from .agents.client import Client
from .model.script import Script
from .model.server import serve
from .sandbox import ISOLATED, StepError, environment, run
from .trial import Trial, module_command

SECONDS = 600


def drive(name: str, trial: Trial, *tools: Path) -> None:
    """Runs a client without a network, and makes sure that it took every step."""
    trial.home.mkdir(parents=True)
    trial.project.mkdir()
    trial.temp.mkdir()
    env = environment(trial.home, *tools) | {"TMPDIR": str(trial.temp)}
    run(["git", "init", "-q"], trial.project, env, SECONDS)
    run([*ISOLATED, *module_command("drive", name, trial.root)], trial.project, env, SECONDS)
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


def _within_namespace(client: Client, trial: Trial) -> int:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    script = Script(client, trial)
    with serve(client.api, script.reply, trial.requests) as url, trial.output.open("w") as output:
        launch = client.prepare(trial, url)
        env = os.environ | launch.env
        status = subprocess.call(launch.command, env=env, stdout=output, stderr=output)
    print(trial.output.read_text(errors="replace"))
    return status


if __name__ == "__main__":
    sys.exit(_within_namespace(CLIENTS[sys.argv[1]], Trial(Path(sys.argv[2]))))
