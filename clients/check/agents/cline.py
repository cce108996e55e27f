"""Cline's CLI."""

import json
from pathlib import Path

from ..model.anthropic import Messages
from ..model.api import Call
from ..scenario import MCP_SERVER, MCP_TOOL, PROMPT, Command, Create, Delegate, Edit, Query, Step
from ..trial import Trial
from .client import KEY, Client, Launch


class Cline(Client):
    package = "cline"
    agent = "cline"
    api = Messages()
    # For the indexes in `data/db`: turnseal names only the topmost folder.
    not_sessions = (".cline/data",)

    def prepare(self, trial: Trial, url: str) -> Launch:
        program, *arguments = trial.mcp_command()
        servers = {"mcpServers": {MCP_SERVER: {"command": program, "args": arguments}}}
        trial.configure(".cline/data/settings/cline_mcp_settings.json", json.dumps(servers))
        provider = {"provider": "anthropic", "apiKey": KEY, "baseUrl": f"{url}/v1"}
        entry = {
            "settings": provider,
            "updatedAt": "2026-01-01T00:00:00.000Z",
            "tokenSource": "manual",
        }
        providers = {
            "version": 1,
            "lastUsedProvider": "anthropic",
            "providers": {"anthropic": entry},
        }
        trial.configure(".cline/data/settings/providers.json", json.dumps(providers))
        command = ["cline", "--act", "--auto-approve", "true", PROMPT]
        return Launch(command, {"CLINE_SESSION_BACKEND_MODE": "local"})

    def calls(self, step: Step, project: Path) -> list[Call]:
        match step:
            case Command(line):
                return [Call("run_commands", {"commands": [line]})]
            case Create(path, line):
                return [Call("editor", {"path": str(project / path), "new_text": f"{line}\n"})]
            case Edit(path, old, new):
                change = {"path": str(project / path), "old_text": old, "new_text": new}
                return [Call("editor", change)]
            case Query(sql):
                return [Call(f"{MCP_SERVER}__{MCP_TOOL}", {"sql": sql})]
            case Delegate(task):
                return [Call("spawn_agent", {"systemPrompt": "You count.", "task": task})]
