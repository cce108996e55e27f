"""pi."""

import json
from pathlib import Path

from ..model.anthropic import Messages
from ..model.api import Call
from ..scenario import MCP_SERVER, MCP_TOOL, PROMPT, Command, Create, Delegate, Edit, Query, Step
from ..trial import Trial
from .client import KEY, Client, Launch


class Pi(Client):
    package = "@earendil-works/pi-coding-agent"
    agent = "pi"
    api = Messages()
    resumes_as = "pi"
    folder = ".pi/agent/sessions"
    has_subagents = False

    def prepare(self, trial: Trial, url: str) -> Launch:
        program, *arguments = trial.mcp_command()
        servers = {"mcpServers": {MCP_SERVER: {"command": program, "args": arguments}}}
        trial.configure(".pi/agent/mcp.json", json.dumps(servers))
        models = {"providers": {"anthropic": {"baseUrl": url}}}
        trial.configure(".pi/agent/models.json", json.dumps(models))
        return Launch(["pi", "-p", PROMPT], {"ANTHROPIC_API_KEY": KEY, "PI_OFFLINE": "1"})

    def calls(self, step: Step, project: Path) -> list[Call]:
        match step:
            case Command(line):
                return [Call("bash", {"command": line})]
            case Create(path, line):
                return [Call("write", {"path": path, "content": f"{line}\n"})]
            case Edit(path, old, new):
                return [Call("edit", {"path": path, "edits": [{"oldText": old, "newText": new}]})]
            case Query(sql):
                call = f"tools.mcp__{MCP_SERVER}__{MCP_TOOL}({json.dumps({'sql': sql})})"
                return [Call("codemode", {"code": f"return await {call}"})]
            case Delegate():
                return []
