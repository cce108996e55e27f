"""Codex, whose default model calls most tools from JavaScript."""

import json
from pathlib import Path

from ..model.api import Call, Json
from ..model.openai import Responses
from ..scenario import MCP_SERVER, MCP_TOOL, PROMPT, Command, Create, Delegate, Edit, Query, Step
from ..trial import Trial
from .client import KEY, Client, Launch

# Indexes of the rollouts, and the client's own state.
DATABASES = ("goals", "logs", "memories", "queue", "state", "thread_history", "turn_metadata")


class Codex(Client):
    package = "@openai/codex"
    agent = "codex"
    api = Responses()
    resumes_as = "Codex"
    folder = ".codex/sessions"
    not_sessions = tuple(f"{name}_*.sqlite" for name in DATABASES)

    def prepare(self, trial: Trial, url: str) -> Launch:
        program, *arguments = trial.mcp_command()
        settings = [
            'model_provider = "mock"',
            "[model_providers.mock]",
            'name = "mock"',
            'env_key = "MOCK_KEY"',
            f'base_url = "{url}/v1"',
            f"[mcp_servers.{MCP_SERVER}]",
            f'command = "{program}"',
            f"args = {json.dumps(arguments, ensure_ascii=False)}",
            "required = true",
            'default_tools_approval_mode = "approve"',
        ]
        trial.configure(".codex/config.toml", "\n".join(settings))
        return Launch(["codex", "exec", "-s", "danger-full-access", PROMPT], {"MOCK_KEY": KEY})

    def unattended(self, resume: list[str], prompt: str) -> list[str]:
        at = resume.index("resume")
        return [*resume[:at], "exec", "-s", "danger-full-access", *resume[at:], prompt]

    def calls(self, step: Step, project: Path) -> list[Call]:
        match step:
            case Command(line):
                return [_program("exec_command", {"cmd": line})]
            case Create(path, line):
                return [_patch(f"*** Add File: {path}\n+{line}")]
            case Edit(path, old, new):
                return [_patch(f"*** Update File: {path}\n@@\n-{old}\n+{new}")]
            case Query(sql):
                return [_program(f"mcp__{MCP_SERVER}__{MCP_TOOL}", {"sql": sql})]
            case Delegate(task):
                return [
                    Call("spawn_agent", {"task_name": "count", "message": task}, "collaboration"),
                    Call("wait_agent", {"timeout_ms": 120_000}, "collaboration"),
                ]


def _program(tool: str, argument: Json | str) -> Call:
    return Call("exec", f"text(await tools.{tool}({json.dumps(argument)}));")


def _patch(hunk: str) -> Call:
    return _program("apply_patch", f"*** Begin Patch\n{hunk}\n*** End Patch")
