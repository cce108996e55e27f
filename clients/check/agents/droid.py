"""Factory's Droid."""

import json
from pathlib import Path

from ..model.anthropic import Messages
from ..model.api import Call
from ..scenario import MCP_SERVER, MCP_TOOL, PROMPT, Command, Create, Delegate, Edit, Query, Step
from ..trial import Trial
from .client import KEY, MODEL, Client, Launch


class Droid(Client):
    package = "droid"
    agent = "droid"
    api = Messages()
    # They run in a daemon, which does not come up offline.
    has_subagents = False

    def prepare(self, trial: Trial, url: str) -> Launch:
        program, *arguments = trial.mcp_command()
        server = {"type": "stdio", "command": program, "args": arguments}
        trial.configure(".factory/mcp.json", json.dumps({"mcpServers": {MCP_SERVER: server}}))
        model = {"model": MODEL, "provider": "anthropic", "baseUrl": url, "apiKey": KEY}
        settings = {"cloudSessionSync": False, "customModels": [model]}
        trial.configure(".factory/settings.json", json.dumps(settings))
        env = {"FACTORY_API_KEY": KEY, "FACTORY_DROID_AUTO_UPDATE_ENABLED": "false"}
        return Launch(["droid", "exec", "-m", f"custom:{MODEL}", "--auto", "high", PROMPT], env)

    def calls(self, step: Step, project: Path) -> list[Call]:
        match step:
            case Command(line):
                risk = {"riskLevel": "low", "riskLevelReason": "Stays in the project"}
                return [Call("Execute", {"command": line, "summary": "Check"} | risk)]
            case Create(path, line):
                return [Call("Create", {"file_path": str(project / path), "content": f"{line}\n"})]
            case Edit(path, old, new):
                change = {"file_path": str(project / path), "old_str": old, "new_str": new}
                return [Call("Edit", change)]
            case Query(sql):
                return [Call(f"{MCP_SERVER}___{MCP_TOOL}", {"sql": sql})]
            case Delegate():
                return []
