"""The clients that are checked."""

from .claude import ClaudeCode
from .client import Client
from .cline import Cline
from .codex import Codex
from .copilot import CopilotCli
from .droid import Droid
from .gemini import GeminiCli
from .kilo import Kilo
from .kimi import KimiCode
from .openclaw import OpenClaw
from .opencode import OpenCode1, OpenCode2
from .pi import Pi
from .qwen import QwenCode

CLIENTS: dict[str, Client] = {
    "claude-code": ClaudeCode(),
    "codex": Codex(),
    "opencode": OpenCode2(),
    "opencode-1": OpenCode1(),
    "gemini": GeminiCli(),
    "pi": Pi(),
    "copilot": CopilotCli(),
    "qwen": QwenCode(),
    "kimi": KimiCode(),
    "droid": Droid(),
    "cline": Cline(),
    "kilo": Kilo(),
    "openclaw": OpenClaw(),
}
