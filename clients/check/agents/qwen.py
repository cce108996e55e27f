"""Qwen Code."""

import json
from pathlib import Path

from ..model.api import Call
from ..model.chat import ChatCompletions
from ..scenario import MCP_SERVER, MCP_TOOL, PROMPT, Command, Create, Delegate, Edit, Query, Step
from ..trial import Trial
from .client import KEY, MODEL, Client, Launch


class QwenCode(Client):
    package = "@qwen-code/qwen-code"
    agent = "qwen"
    api = ChatCompletions()
    not_sessions = ("usage_record.jsonl",)

    def prepare(self, trial: Trial, url: str) -> Launch:
        program, *arguments = trial.mcp_command()
        settings = {
            "security": {"auth": {"selectedType": "openai"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            "mcpServers": {MCP_SERVER: {"command": program, "args": arguments}},
        }
        trial.configure(".qwen/settings.json", json.dumps(settings))
        # The list from which turnseal takes its prices has none of Alibaba's.
        env = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{url}/v1", "OPENAI_MODEL": MODEL}
        return Launch(["qwen", "--yolo", "-p", PROMPT], env)

    def calls(self, step: Step, project: Path) -> list[Call]:
        match step:
            case Command(line):
                return [Call("run_shell_command", {"command": line})]
            case Create(path, line):
                file = {"file_path": str(project / path), "content": f"{line}\n"}
                return [Call("write_file", file)]
            case Edit(path, old, new):
                change = {"file_path": str(project / path), "old_string": old, "new_string": new}
                return [Call("edit", change)]
            case Query(sql):
                return [Call(f"mcp__{MCP_SERVER}__{MCP_TOOL}", {"sql": sql})]
            case Delegate(task):
                work = {"description": "Count", "prompt": task, "subagent_type": "general-purpose"}
                return [Call("agent", {**work, "run_in_background": False})]
