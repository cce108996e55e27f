"""Runs the newest release of each client against a mock model, and checks turnseal's reading.

Exit status: 0 all is read right, 1 something is misread, 2 a client could not be checked.
"""

import argparse
import shutil
import sys
import tempfile
import textwrap
from enum import IntEnum
from pathlib import Path

from .agents.all import CLIENTS
from .compare import Comparison
from .drive import drive
from .install import find_node, install
from .model import bill
from .reading import read
from .sandbox import StepError
from .trial import Trial

DEBUG_BUILD = Path(__file__).resolve().parents[2] / "target/debug/turnseal"


class Verdict(IntEnum):
    """A client's result, as an exit status."""

    PASSED = 0
    MISREAD = 1
    NOT_CHECKED = 2


def options() -> argparse.Namespace:
    """The command line."""
    parser = argparse.ArgumentParser(prog="clients/run", description=__doc__)
    parser.add_argument(
        "clients", nargs="*", metavar="CLIENT", help=f"{', '.join(CLIENTS)} (default: all)"
    )
    parser.add_argument(
        "--turnseal",
        type=Path,
        default=DEBUG_BUILD,
        metavar="FILE",
        help="the binary to check (default: target/debug/turnseal)",
    )
    parser.add_argument(
        "--installs", type=Path, metavar="DIR", help="keep the clients there for the next run"
    )
    parser.add_argument(
        "--runs",
        type=Path,
        metavar="DIR",
        help="keep each client's files in a new folder there (default: only after a failure)",
    )
    parsed = parser.parse_args()
    if unknown := [name for name in parsed.clients if name not in CLIENTS]:
        parser.error(f"no client is called {unknown[0]}; choose from {', '.join(CLIENTS)}")
    if not parsed.turnseal.is_file():
        parser.error(f"{parsed.turnseal} is missing; run `cargo build`, or give --turnseal")
    return parsed


def check(name: str, turnseal: Path, installs: Path, trial: Trial) -> tuple[str, Verdict]:
    """Checks a client and prints the details. Gives its version and the verdict."""
    client = CLIENTS[name]
    version = "?"
    print(f"== {name}", flush=True)
    try:
        node = find_node(installs)
        release = install(client.package, installs, node)
        version = release.version
        _line("release", f"{client.package} {version}")
        drive(name, trial, release.programs, node)
    except StepError as error:
        _line("ERROR", str(error))
        return version, Verdict.NOT_CHECKED
    charges = bill.read(trial.bill)
    _line("models", ", ".join(sorted({charge.model for charge in charges})))
    try:
        faults = Comparison(client, trial, charges, read(turnseal, trial)).faults()
    except StepError as error:
        faults = {"reading": [str(error)]}
    for topic, found in faults.items():
        _line("FAILED" if found else "ok", "\n".join([topic, *found]))
    if not client.has_subagents:
        _line("skipped", "subagent: the client has none as it is launched here")
    return version, Verdict.MISREAD if any(faults.values()) else Verdict.PASSED


def _line(label: str, text: str) -> None:
    print(f"{label:9}{textwrap.indent(text, ' ' * 11).lstrip()}", flush=True)


def main() -> int:
    """Checks one client at a time, also after a failure."""
    parsed = options()
    if parsed.runs:
        parsed.runs.mkdir(parents=True, exist_ok=True)
    runs = Path(tempfile.mkdtemp(prefix="turnseal-clients-", dir=parsed.runs)).resolve()
    with tempfile.TemporaryDirectory(prefix="turnseal-installs-") as scratch:
        installs = Path(parsed.installs or scratch).resolve()
        installs.mkdir(parents=True, exist_ok=True)
        results = {
            name: check(name, parsed.turnseal.resolve(), installs, Trial(runs / name))
            for name in dict.fromkeys(parsed.clients or CLIENTS)
        }
    print("== verdicts")
    for name, (version, verdict) in results.items():
        print(f"{name:13}{version:11}{verdict.name.lower().replace('_', ' ')}")
    worst = max(verdict for _, verdict in results.values())
    if parsed.runs or worst is not Verdict.PASSED:
        print(f"The clients' files are in {runs}")
    else:
        shutil.rmtree(runs)
    return worst


if __name__ == "__main__":
    sys.exit(main())
