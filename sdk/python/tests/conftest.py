import json
import os
import subprocess

import pytest

from turnseal import Store


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, monkeypatch):
    """Leaves a test and its children nothing of the caller's environment but the programs."""
    for name in set(os.environ) - {"PATH", "TURNSEAL_BIN", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


@pytest.fixture
def location(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def store(location):
    with Store(location) as store:
        yield store


@pytest.fixture
def session(store):
    return store.session("s")


class Commands:
    """The command line's view of a store."""

    def __init__(self, location):
        self.location = location

    def __call__(self, *arguments):
        command = [os.environ["TURNSEAL_BIN"], "--store", self.location, "--json", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert done.returncode in (0, 1), done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def turns(self, session):
        """Each turn's status, with the kind, status and text of its items."""
        return [
            (turn["status"], [(i["kind"], i["status"], i["text"]) for i in turn["items"]])
            for turn in self("show", session)[0]["turns"]
        ]

    def commands(self):
        return [row["command"] for row in self("commands")]

    def tokens(self):
        """Input, output and cache reads, over the whole store."""
        rows = self("usage")
        return tuple(sum(row[key] for row in rows) for key in ("input", "output", "cache_read"))

    def findings(self):
        return [row["subject"] for row in self("audit", "--severity", "high")]

    def is_intact(self):
        return self("verify")[0]["ok"]

    def holds(self, text):
        return any(
            text in json.dumps(self("events", summary["id"])) for summary in self("list", "--all")
        )


@pytest.fixture
def cli(location):
    return Commands(location)
