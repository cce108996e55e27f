"""The model's own account of its responses, against which turnseal's is checked."""

import json
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path

from .api import Tokens


class Asker(StrEnum):
    """Who made a request."""

    AGENT = "agent"
    SUBAGENT = "subagent"
    CLIENT = "client"
    """The client itself, for a title or to choose a model."""


@dataclass(frozen=True)
class Charge:
    """One response."""

    asker: Asker
    model: str
    tokens: Tokens


def add(bill: Path, charge: Charge) -> None:
    """Appends a charge to the file."""
    with bill.open("a") as file:
        print(json.dumps(asdict(charge)), file=file)


def read(bill: Path) -> list[Charge]:
    """The charges in the file."""
    rows = map(json.loads, bill.read_text().splitlines())
    return [Charge(Asker(row["asker"]), row["model"], Tokens(**row["tokens"])) for row in rows]
