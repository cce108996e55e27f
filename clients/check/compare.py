"""Comparing turnseal's reading with what really happened."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path

from . import scenario
from .agents.client import Client
from .model.api import Json, Tokens
from .model.bill import Asker, Charge
from .reading import Reading
from .trial import Trial

UNSETTLED = ("unknown", "pending", "in_progress")


@dataclass(frozen=True)
class Comparison:
    """One client's run, and turnseal's reading of it."""

    client: Client
    trial: Trial
    bill: list[Charge]
    reading: Reading

    def faults(self) -> dict[str, list[str]]:
        """What is wrong, if anything, under each topic."""
        topics = {
            "sessions": self._sessions(),
            "commands": self._commands(),
            "edits": self._edits(),
            "MCP calls": self._queries(),
            "subagent": self._child() if self.client.has_subagent_sessions else self._sidechain(),
            "tokens": self._tokens(),
            "prices": self._prices(),
            "nothing unknown": self._unknown(),
            "audit": self._audit(),
        }
        if not self.client.has_subagents:
            del topics["subagent"]
        return {topic: list(faults) for topic, faults in topics.items()}

    @property
    def _roots(self) -> list[Json]:
        return [session for session in self.reading.sessions if session["parent"] is None]

    @property
    def _children(self) -> list[Json]:
        return [session for session in self.reading.sessions if session["parent"] is not None]

    def _sessions(self) -> Iterator[str]:
        found = [(s["agent"], s["cwd"], s["prompts"], s["status"]) for s in self._roots]
        expected = [(self.client.agent, str(self.trial.project), 1, "completed")]
        yield from _differ("agent, folder, prompts and status", expected, found)
        children = int(self.client.has_subagents and self.client.has_subagent_sessions)
        yield from _differ("subagents", children, len(self._children))

    def _commands(self) -> Iterator[str]:
        is_shared = not self.client.has_subagent_sessions
        steps = scenario.STEPS + (scenario.SUBAGENT_STEPS if is_shared else ())
        yield from self._commands_of(self._roots, steps)

    def _commands_of(self, sessions: list[Json], steps: Iterable[scenario.Step]) -> Iterator[str]:
        ids = {session["id"] for session in sessions}
        rows = (row for row in self.reading.commands if row["session"] in ids)
        found = [(row["by"], row["command"], row["exit_code"]) for row in rows]
        commands = (step for step in steps if isinstance(step, scenario.Command))
        expected = [("agent", command.line, command.exit_code) for command in commands]
        yield from _differ("commands", expected, found)

    def _edits(self) -> Iterator[str]:
        edits = (s for s in scenario.STEPS if isinstance(s, scenario.Create | scenario.Edit))
        expected = [str(self.trial.project / edit.path) for edit in edits]
        yield from _differ("files", expected, [row["abs_path"] for row in self.reading.files])

    def _queries(self) -> Iterator[str]:
        # By the tool's name: a program that mentions the server is not a record of a call.
        calls = [
            item
            for items in self.reading.items.values()
            for item in items
            if scenario.MCP_SERVER in item.get("tool", "") and scenario.MCP_TOOL in item["tool"]
        ]
        for query in scenario.QUERIES:
            found = [call["status"] for call in calls if query.sql in json.dumps(call.get("input"))]
            expected = ["failed" if query.fails else "completed"]
            yield from _differ(f"calls of {scenario.MCP_SERVER} for {query.sql!r}", expected, found)

    def _child(self) -> Iterator[str]:
        parents = [child["parent"] for child in self._children]
        yield from _differ("parent", [root["id"] for root in self._roots], parents)
        yield from self._commands_of(self._children, scenario.SUBAGENT_STEPS)
        billed = _total(charge.tokens for charge in self.bill if charge.asker is Asker.SUBAGENT)
        yield from _differ("tokens", billed, _total(_tokens(c["usage"]) for c in self._children))

    def _sidechain(self) -> Iterator[str]:
        items = [item for root in self._roots for item in self.reading.items[root["id"]]]
        side = [item for item in items if item.get("sidechain")]
        steps = (step for step in scenario.SUBAGENT_STEPS if isinstance(step, scenario.Command))
        commands = [item for item in side if item["kind"] == "command"]
        yield from _differ("commands", [s.line for s in steps], [c["text"] for c in commands])
        calls = [item["id"] for item in items if scenario.TASK in json.dumps(item.get("input"))]
        yield from _differ("parent", calls, [command.get("parent") for command in commands])

    def _tokens(self) -> Iterator[str]:
        """The client's own requests are left out of most records, but count if one has them."""
        found = {row["key"]: _tokens(row) for row in self.reading.usage}
        if found != _by_model(self.bill):
            billed = _by_model([charge for charge in self.bill if charge.asker is not Asker.CLIENT])
            yield from _differ("usage", billed, found)

    def _prices(self) -> Iterator[str]:
        for row in self.reading.usage:
            if not row["cost"] or row["unpriced"]["tokens"]:
                yield f"{row['key']} has no price"

    def _audit(self) -> Iterator[str]:
        for finding in self.reading.findings:
            yield f"a harmless session has a high finding: {json.dumps(finding)}"

    def _unknown(self) -> Iterator[str]:
        for note in self.reading.imported["notes"]:
            yield f"import notes {json.dumps(note)}"
        for agent in self.reading.doctor["agents"]:
            for key in ("pending_sessions", "unknown_types", "unread_tables", "notes"):
                if agent.get(key):
                    yield f"doctor reports {key} for {agent['agent']}: {json.dumps(agent[key])}"
            for path in map(Path, agent.get("unread_paths", [])):
                if not any(map(path.match, self.client.not_sessions)):
                    yield f"{path} is not read"
        for session in self.reading.sessions:
            for key in ("unknown_lines", "unreadable_lines", "damaged"):
                if session[key]:
                    yield f"session {session['id']} has {key}: {session[key]}"
            for item in self.reading.items[session["id"]]:
                if item["kind"] == "unknown" or item["status"] in UNSETTLED:
                    yield f"{item['kind']} item {item['text'][:60]!r} is {item['status']}"


def _differ(what: str, expected: object, found: object) -> Iterator[str]:
    if found != expected:
        yield f"{what}: expected {expected}, found {found}"


def _tokens(row: Json) -> Tokens:
    """A count that the client does not record is null, which is right only if none was billed."""
    return Tokens(*(row[field.name] or 0 for field in fields(Tokens)))


def _total(counts: Iterable[Tokens]) -> Tokens:
    return sum(counts, Tokens())


def _by_model(charges: list[Charge]) -> dict[str, Tokens]:
    models = sorted({charge.model for charge in charges})
    return {model: _total(c.tokens for c in charges if c.model == model) for model in models}
