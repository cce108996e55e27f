"""The example host, killed at random points."""

import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from support import make_repository

from turnseal import TurnsealError

HOST = Path(__file__).parent.parent / "examples" / "host.py"
KILLS = int(os.environ.get("TURNSEAL_KILLS", "15"))
# A line of the host's, and how many seconds after it the kill can come.
PHASES = [("preparing", 0.15), ("began", 0.05), ("asking", 0.02)]


def test_nothing_acknowledged_is_lost_and_no_tool_runs_twice(store, location, cli, tmp_path):
    seed = random.randrange(1 << 32)
    print("seed", seed)
    chance, session = random.Random(seed), store.session("example")
    origin, workspace = make_repository(tmp_path / "origin"), tmp_path / "workspace.json"
    ran, setups = tmp_path / "ran", tmp_path / "setups"
    said, approved = [], set()

    def approve(request):
        # An earlier host's request can have its decision already.
        with suppress(TurnsealError):
            store.run(session.decide(request, "approved", by="test"))
            approved.add(request)

    def run_host(number, phase=None, seconds=0):
        # An edited setup command runs again.
        setup = f"sleep 0.05; echo {number // len(PHASES)} >> {setups}"
        repository = {"slug": "acme/app", "url": str(origin), "setup": setup}
        workspace.write_text(json.dumps({"repositories": [repository]}))
        prompt = f"run rm -f notes.txt; echo {number} >> {ran}"
        command = [sys.executable, HOST, location, tmp_path / "work", workspace, prompt]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as host:
            for line in host.stdout:
                what, subject = line.split()
                said.append((what, subject))
                is_left_pending = phase == "asking" and chance.random() < 0.5
                if what == "asking" and host.poll() is None and not is_left_pending:
                    approve(subject)
                if what == phase:
                    time.sleep(chance.random() * seconds)
                    host.kill()
                    host.wait()
        return host.returncode

    statuses = [run_host(number, *PHASES[number % len(PHASES)]) for number in range(KILLS)]
    assert set(statuses) <= {-9, 0}
    assert statuses.count(-9) >= KILLS * 0.6
    assert run_host(KILLS) == 0

    turns = {turn["id"]: turn for turn in cli("show", "example")[0]["turns"]}
    assert len(turns) == KILLS + 1
    assert {turn["status"] for turn in turns.values()} <= {"completed", "interrupted"}
    items = {item["id"]: item for turn in turns.values() for item in turn["items"]}
    for what, subject in said:
        if what == "queued":
            assert subject in turns
        elif what == "replied":
            assert turns[subject]["items"][1]["text"] == "I will run that for you. "
        elif what == "asking":
            assert subject in approved
        elif what == "ended":
            assert turns[subject]["status"] == "completed"
    assert {items[request]["decision"] for request in approved} == {"approved"}

    runs = Counter(ran.read_text().split())
    assert set(runs.values()) == {1}
    calls = {i["text"].split()[4]: i["status"] for i in items.values() if i["kind"] == "command"}
    assert {n for n, status in calls.items() if status == "completed"} <= set(runs) <= set(calls)
    assert setups.read_text().split()[-1] == str(KILLS // len(PHASES))
    assert cli.is_intact()
    print("kills", statuses.count(-9), Counter(turn["status"] for turn in turns.values()))
