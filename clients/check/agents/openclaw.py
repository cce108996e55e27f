"""OpenClaw."""

import json
from pathlib import Path

from ..model.anthropic import Messages
from ..model.api import Call, Json
from ..scenario import MCP_SERVER, MCP_TOOL, PROMPT, Command, Create, Delegate, Edit, Query, Step
from ..trial import Trial
from .client import KEY, MODEL, Client, Launch


class OpenClaw(Client):
    package = "openclaw"
    agent = "openclaw"
    api = Messages()
    # Its own state, and locks.
    not_sessions = (".openclaw/state", ".openclaw/tmp")
    # They need its gateway, which `--local` does without.
    has_subagents = False

    def prepare(self, trial: Trial, url: str) -> Launch:
        program, *arguments = trial.mcp_command()
        defaults = {
            "workspace": str(trial.project),
            "skipBootstrap": True,
            "model": {"primary": f"mock/{MODEL}"},
        }
        provider = {
            "api": "anthropic-messages",
            "baseUrl": url,
            "apiKey": KEY,
            "models": [{"id": MODEL, "name": MODEL}],
        }
        settings = {
            "agents": {"defaults": defaults},
            "models": {"providers": {"mock": provider}},
            "mcp": {"servers": {MCP_SERVER: {"command": program, "args": arguments}}},
        }
        trial.configure(".openclaw/openclaw.json", json.dumps(settings))
        return Launch(["openclaw", "agent", "--local", "--agent", "main", "-m", PROMPT], {})

    def calls(self, step: Step, project: Path) -> list[Call]:
        match step:
            case Command(line):
                return [Call("exec", {"command": line})]
            case Create(path, line):
                return [Call("write", {"path": path, "content": f"{line}\n"})]
            case Edit(path, old, new):
                return [Call("edit", {"path": path, "edits": [{"oldText": old, "newText": new}]})]
            case Query(sql):
                return [_indirect(f"{MCP_SERVER}__{MCP_TOOL}", {"sql": sql})]
            case Delegate():
                return []


def _indirect(tool: str, arguments: Json) -> Call:
    """Only the commonest tools are offered by name."""
    return Call("tool_call", {"id": tool, "args": arguments})
