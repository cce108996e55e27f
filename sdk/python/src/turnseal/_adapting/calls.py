"""A model's tool calls and token counts, as events."""

import json
import shlex
from contextlib import suppress
from typing import Any

from .. import protocol as p

_SHELL_TOOLS = {
    "bash",
    "exec",
    "exec_command",
    "execute",
    "execute_command",
    "local_shell",
    "run_command",
    "run_shell",
    "run_shell_command",
    "run_terminal_cmd",
    "sh",
    "shell",
    "shell_command",
    "terminal",
}


def tool_call(id: str, tool: str, arguments: object) -> p.EventInput:
    """A call that has yet to end: a `command` if the tool is a shell, or else a `tool_call`."""
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = json.loads(arguments)
    # Arguments can hold what JSON cannot: any object, or a NaN.
    given = json.loads(json.dumps(arguments, default=str, skipkeys=True), parse_constant=str)
    command = _command_line(given) if tool.lower() in _SHELL_TOOLS else None
    values = given.values() if isinstance(given, dict) else [given]
    event: Any = {
        "type": "item",
        "id": id,
        "kind": "tool_call" if command is None else "command",
        "status": "in_progress",
        "text": command or next((value for value in values if isinstance(value, str)), ""),
        "tool": tool,
        "input": given,
    }
    return event  # type: ignore[no-any-return]


def _command_line(arguments: object) -> str | None:
    match arguments:
        case str(line) | {"command": str(line)} | {"cmd": str(line)} | {"commands": str(line)}:
            return line
        case {"command": list(words)} | {"cmd": list(words)}:
            return shlex.join(map(str, words))
        case {"commands": list(lines)}:
            return "\n".join(map(str, lines))
    return None


def usage(
    response: str, model: str | None, *, prompt: int, output: int, cache_read: int, cache_write: int
) -> p.EventInput:
    """A response's tokens, where `prompt` includes the cached ones."""
    return {
        "type": "usage",
        "response": response,
        "model": model,
        "input": max(0, prompt - cache_read - cache_write),
        "output": output,
        "cache_read": cache_read,
        "cache_write": cache_write,
    }
