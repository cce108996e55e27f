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
from .live import watch
from .model import bill
from .moves import Host, move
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
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--live",
        action="store_true",
        help="check instead that `serve --watch` shows each client as running while it works",
    )
    instead.add_argument(
        "--moves",
        action="store_true",
        help="check `restore --cwd` and `--as` instead: each client resumes each one's session",
    )
    parsed = parser.parse_args()
    able = [name for name, client in CLIENTS.items() if client.resumes_as or not parsed.moves]
    parsed.clients = list(dict.fromkeys(parsed.clients or able))
    if unknown := [name for name in parsed.clients if name not in able]:
        parser.error(f"cannot check {unknown[0]}; choose from {', '.join(able)}")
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


def check_live(name: str, turnseal: Path, installs: Path, trial: Trial) -> tuple[str, Verdict]:
    """Watches a client at work and prints the details. Gives its version and the verdict."""
    print(f"== {name}", flush=True)
    try:
        node = find_node(installs)
        release = install(CLIENTS[name].package, installs, node)
        faults = watch(name, trial, turnseal, release.programs, node)
    except StepError as error:
        _line("ERROR", str(error))
        return "?", Verdict.NOT_CHECKED
    _line("FAILED" if faults else "ok", "\n".join(["running from prompt to last reply", *faults]))
    return release.version, Verdict.MISREAD if faults else Verdict.PASSED


def check_moves(
    names: list[str], turnseal: Path, installs: Path, runs: Path
) -> dict[str, tuple[str, Verdict]]:
    """Has each client resume the session of each, and prints the details."""
    results: dict[str, tuple[str, Verdict]] = {}
    hosts: list[Host] = []
    for name in names:
        try:
            node = find_node(installs)
            release = install(CLIENTS[name].package, installs, node)
            host = Host(name, Trial(runs / name), (release.programs, node), turnseal)
            drive(name, host.trial, *host.tools)
        except StepError as error:
            _line("ERROR", f"{name}: {error}")
            results[name] = "?", Verdict.NOT_CHECKED
        else:
            results[name] = release.version, Verdict.PASSED
            hosts.append(host)
    for target in hosts:
        print(f"== {target.name}", flush=True)
        # Its own comes first, which puts all that is in its home into its store.
        for source in [target, *(host for host in hosts if host is not target)]:
            try:
                faults = move(source, target)
            except (StepError, OSError) as error:
                faults = [str(error)]
            topic = "its own, in another folder" if source is target else f"from {source.name}"
            _line("FAILED" if faults else "ok", "\n".join([topic, *faults]))
            if faults:
                results[target.name] = results[target.name][0], Verdict.MISREAD
    return results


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
        turnseal = parsed.turnseal.resolve()
        if parsed.moves:
            results = check_moves(parsed.clients, turnseal, installs, runs)
        else:
            one = check_live if parsed.live else check
            results = {
                name: one(name, turnseal, installs, Trial(runs / name)) for name in parsed.clients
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
