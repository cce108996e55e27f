"""Gemini CLI."""

import json
from pathlib import Path

from ..model.api import Call, Request
from ..model.google import GenerateContent
from ..scenario import (
    MCP_SERVER,
    MCP_TOOL,
    PROMPT,
    REPLY,
    Command,
    Create,
    Delegate,
    Edit,
    Query,
    Step,
)
from ..trial import Trial
from .client import KEY, Client, Launch


class GeminiCli(Client):
    package = "@google/gemini-cli"
    agent = "gemini"
    api = GenerateContent()
    # By default, a small model rates the prompt to choose the model that gets it.
    aside = json.dumps({"complexity_reasoning": "Several steps.", "complexity_score": 95})

    def prepare(self, trial: Trial, url: str) -> Launch:
        program, *arguments = trial.mcp_command()
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            "tools": {"useRipgrep": False},
            "mcpServers": {MCP_SERVER: {"command": program, "args": arguments}},
        }
        trial.configure(".gemini/settings.json", json.dumps(settings))
        env = {
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
        return Launch(["gemini", "--yolo", "-p", PROMPT], env)

    def calls(self, step: Step, project: Path) -> list[Call]:
        match step:
            case Command(line):
                return [Call("run_shell_command", {"command": line})]
            case Create(path, line):
                return [Call("write_file", {"file_path": path, "content": f"{line}\n"})]
            case Edit(path, old, new):
                change = {"file_path": path, "old_string": old, "new_string": new}
                return [Call("replace", change | {"instruction": "Fix the spelling"})]
            case Query(sql):
                return [Call(f"mcp_{MCP_SERVER}_{MCP_TOOL}", {"sql": sql})]
            case Delegate(task):
                return [Call("invoke_agent", {"agent_name": "generalist", "prompt": task})]

    def closing(self, request: Request) -> Call | str:
        if "complete_task" in request.tools:
            return Call("complete_task", {"result": {"response": REPLY}})
        return REPLY
