"""Kimi Code."""

import json
from pathlib import Path

from ..model.anthropic import Messages
from ..model.api import Call
from ..scenario import MCP_SERVER, MCP_TOOL, PROMPT, Command, Create, Delegate, Edit, Query, Step
from ..trial import Trial
from .client import KEY, MODEL, Client, Launch


class KimiCode(Client):
    package = "@moonshot-ai/kimi-code"
    agent = "kimi"
    api = Messages()
    not_sessions = ("session_index.jsonl",)

    def prepare(self, trial: Trial, url: str) -> Launch:
        program, *arguments = trial.mcp_command()
        servers = {"mcpServers": {MCP_SERVER: {"command": program, "args": arguments}}}
        trial.configure(".kimi-code/mcp.json", json.dumps(servers))
        settings = [
            'default_model = "alias"',
            "[providers.mock]",
            'type = "anthropic"',
            f'base_url = "{url}"',
            f'api_key = "{KEY}"',
            "[models.alias]",
            'provider = "mock"',
            f'model = "{MODEL}"',
            "max_context_size = 200000",
        ]
        trial.configure(".kimi-code/config.toml", "\n".join(settings))
        env = {"KIMI_CODE_NO_AUTO_UPDATE": "1", "KIMI_DISABLE_TELEMETRY": "1"}
        return Launch(["kimi", "-p", PROMPT], env)

    def calls(self, step: Step, project: Path) -> list[Call]:
        match step:
            case Command(line):
                return [Call("Bash", {"command": line})]
            case Create(path, line):
                return [Call("Write", {"path": path, "content": f"{line}\n"})]
            case Edit(path, old, new):
                return [Call("Edit", {"path": path, "old_string": old, "new_string": new})]
            case Query(sql):
                return [Call(f"mcp__{MCP_SERVER}__{MCP_TOOL}", {"sql": sql})]
            case Delegate(task):
                return [Call("Agent", {"description": "Count", "prompt": task})]
