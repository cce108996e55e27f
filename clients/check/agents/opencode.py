"""OpenCode, whose versions 1 and 2 are released apart."""

import json
from pathlib import Path

from ..model.anthropic import Messages
from ..model.api import Call
from ..scenario import MCP_SERVER, MCP_TOOL, PROMPT, Command, Create, Delegate, Edit, Query, Step
from ..trial import Trial
from .client import KEY, MODEL, Client, Launch

NEEDS_NETWORK = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")


class OpenCode1(Client):
    package = "opencode-ai"
    agent = "opencode"
    api = Messages()
    resumes_as: str | None = "OpenCode 1"
    folder = ".local/share/opencode/opencode.db"
    program = "opencode"
    """Its command, after which its settings and variables are named."""

    def prepare(self, trial: Trial, url: str) -> Launch:
        return _prepare(self.program, trial, url)

    def unattended(self, resume: list[str], prompt: str) -> list[str]:
        return [resume[0], "run", *resume[1:], "--model", f"anthropic/{MODEL}", prompt]

    def calls(self, step: Step, project: Path) -> list[Call]:
        match step:
            case Command(line):
                return [Call("bash", {"command": line, "description": "Check"})]
            case Create(path, line):
                return [Call("write", {"filePath": str(project / path), "content": f"{line}\n"})]
            case Edit(path, old, new):
                change = {"filePath": str(project / path), "oldString": old, "newString": new}
                return [Call("edit", change)]
            case Query(sql):
                return [Call(f"{MCP_SERVER}_{MCP_TOOL}", {"sql": sql})]
            case Delegate(task):
                work = {"description": "Count", "prompt": task, "subagent_type": "general"}
                return [Call("task", work)]


class OpenCode2(Client):
    package = "@opencode/cli"
    agent = "opencode"
    api = Messages()
    resumes_as = "OpenCode 2"
    folder = ".local/share/opencode/opencode.db"

    def prepare(self, trial: Trial, url: str) -> Launch:
        return _prepare("opencode", trial, url, "--standalone")

    def unattended(self, resume: list[str], prompt: str) -> list[str]:
        return [resume[0], "run", "--standalone", *resume[1:], prompt]

    def calls(self, step: Step, project: Path) -> list[Call]:
        match step:
            case Command(line):
                return [Call("shell", {"command": line})]
            case Create(path, line):
                return [Call("write", {"path": path, "content": f"{line}\n"})]
            case Edit(path, old, new):
                return [Call("edit", {"path": path, "oldString": old, "newString": new})]
            case Query(sql):
                code = f"return await tools.{MCP_SERVER}.{MCP_TOOL}({json.dumps({'sql': sql})})"
                return [Call("execute", {"code": code})]
            case Delegate(task):
                work = {"agent": "general", "description": "Count", "prompt": task}
                return [Call("subagent", work)]


def _prepare(program: str, trial: Trial, url: str, *options: str) -> Launch:
    settings = {
        "enabled_providers": ["anthropic"],
        "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}},
        "permission": {"bash": "allow", "edit": "allow"},
        "mcp": {MCP_SERVER: {"type": "local", "command": trial.mcp_command()}},
    }
    trial.configure(f".config/{program}/{program}.json", json.dumps(settings))
    env = {f"{program.upper()}_DISABLE_{feature}": "1" for feature in NEEDS_NETWORK}
    return Launch([program, "run", *options, PROMPT], env | {"ANTHROPIC_API_KEY": KEY})
