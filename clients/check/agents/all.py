"""The clients that are checked."""

from .claude import ClaudeCode
from .client import Client
from .codex import Codex
from .gemini import GeminiCli
from .opencode import OpenCode1, OpenCode2
from .pi import Pi

CLIENTS: dict[str, Client] = {
    "claude-code": ClaudeCode(),
    "codex": Codex(),
    "opencode": OpenCode2(),
    "opencode-1": OpenCode1(),
    "gemini": GeminiCli(),
    "pi": Pi(),
}
