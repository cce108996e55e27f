"""GitHub Copilot CLI."""

import json
from pathlib import Path

from ..model.anthropic import Messages
from ..model.api import Call
from ..scenario import MCP_SERVER, MCP_TOOL, PROMPT, Command, Create, Delegate, Edit, Query, Step
from ..trial import Trial
from .client import KEY, MODEL, Client, Launch


class CopilotCli(Client):
    package = "@github/copilot"
    agent = "copilot"
    api = Messages()
    has_subagent_sessions = False
    not_sessions = ("session-store.db",)

    def prepare(self, trial: Trial, url: str) -> Launch:
        program, *arguments = trial.mcp_command()
        server = {"type": "local", "command": program, "args": arguments, "tools": ["*"]}
        trial.configure(
            ".copilot/mcp-config.json", json.dumps({"mcpServers": {MCP_SERVER: server}})
        )
        env = {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": MODEL,
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": url,
            "COPILOT_PROVIDER_API_KEY": KEY,
        }
        return Launch(["copilot", "--allow-all-tools", "-p", PROMPT], env)

    def calls(self, step: Step, project: Path) -> list[Call]:
        match step:
            case Command(line):
                return [Call("bash", {"command": line, "description": "Check"})]
            case Create(path, line):
                return [Call("create", {"path": str(project / path), "file_text": f"{line}\n"})]
            case Edit(path, old, new):
                return [Call("edit", {"path": str(project / path), "old_str": old, "new_str": new})]
            case Query(sql):
                return [Call(f"{MCP_SERVER}-{MCP_TOOL}", {"sql": sql})]
            case Delegate(task):
                work = {"name": "count", "description": "Count", "prompt": task}
                return [Call("task", work | {"agent_type": "general-purpose", "mode": "sync"})]
