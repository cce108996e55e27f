"""Claude Code."""

import json
from pathlib import Path

from ..model.anthropic import Messages
from ..model.api import Call
from ..scenario import MCP_SERVER, MCP_TOOL, PROMPT, Command, Create, Delegate, Edit, Query, Step
from ..trial import Trial
from .client import KEY, Client, Launch

QUERY = f"mcp__{MCP_SERVER}__{MCP_TOOL}"


class ClaudeCode(Client):
    package = "@anthropic-ai/claude-code"
    agent = "claude-code"
    api = Messages()
    resumes_as = "Claude Code"
    folder = ".claude/projects"

    def prepare(self, trial: Trial, url: str) -> Launch:
        program, *arguments = trial.mcp_command()
        servers = {"mcpServers": {MCP_SERVER: {"command": program, "args": arguments}}}
        command = ["claude", "-p", PROMPT, "--mcp-config", json.dumps(servers)]
        command += ["--permission-mode", "default", "--allowedTools", f"Bash,Write,Edit,{QUERY}"]
        env = {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        return Launch(command, env)

    def unattended(self, resume: list[str], prompt: str) -> list[str]:
        return [*resume, "-p", prompt, "--permission-mode", "default", "--allowedTools", "Bash"]

    def calls(self, step: Step, project: Path) -> list[Call]:
        match step:
            case Command(line):
                return [Call("Bash", {"command": line})]
            case Create(path, line):
                return [Call("Write", {"file_path": str(project / path), "content": f"{line}\n"})]
            case Edit(path, old, new):
                change = {"file_path": str(project / path), "old_string": old, "new_string": new}
                return [Call("Edit", change)]
            case Query(sql):
                return [Call(QUERY, {"sql": sql})]
            case Delegate(task):
                work = {"description": "Count", "prompt": task, "subagent_type": "general-purpose"}
                return [Call("Agent", work)]
