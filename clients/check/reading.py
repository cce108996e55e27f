"""What turnseal makes of a client's home."""

import json
from dataclasses import dataclass
from pathlib import Path

from .model.api import Json
from .sandbox import environment, run
from .trial import Trial

SECONDS = 120


@dataclass(frozen=True)
class Reading:
    """The answers of turnseal's commands, as `--json` gives them."""

    imported: Json
    doctor: Json
    sessions: list[Json]
    items: dict[str, list[Json]]
    """By session."""
    commands: list[Json]
    files: list[Json]
    usage: list[Json]
    """By model."""
    findings: list[Json]
    """The audit's high ones."""


def read(turnseal: Path, trial: Trial) -> Reading:
    """Imports with no path, so that turnseal has to find the client's files too."""

    def ask(*arguments: str) -> list[Json]:
        # Status 1 is an answer: a note on a file, or no match.
        command = [str(turnseal), "--json", *arguments]
        output = run(command, trial.project, environment(trial.home), SECONDS, accept=(0, 1))
        return [json.loads(line) for line in output.split("\n") if line]

    def items(session: str) -> list[Json]:
        [shown] = ask("show", session)
        return [item for turn in shown["turns"] for item in turn["items"]]

    [imported] = ask("import")
    [doctor] = ask("doctor")
    sessions = ask("list", "--all")
    return Reading(
        imported,
        doctor,
        sessions,
        {session["id"]: items(session["id"]) for session in sessions},
        ask("commands"),
        ask("files"),
        ask("usage", "--by", "model"),
        ask("audit", "--severity", "high"),
    )
