"""What the check needs to know of a client."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from .. import scenario
from ..model.api import Api, Call, Request
from ..trial import Trial

KEY = "dummy"
MODEL = "claude-sonnet-4-6"
"""For the clients that have no default model without an account."""


@dataclass(frozen=True)
class Launch:
    """How to run a client on the scenario's prompt."""

    command: list[str]
    env: dict[str, str]


class Client(ABC):
    """A coding agent. It keeps its default model if it can, so that this is what gets priced."""

    package: str
    """Its name on npm."""
    agent: str
    """Its name in turnseal."""
    api: Api
    has_subagents = True
    """Whether it can run one as it is launched here."""
    has_subagent_sessions = True
    """If not, it records a subagent's work as a sidechain of the parent's session."""
    not_sessions: tuple[str, ...] = ()
    """Patterns for the logs and databases in its folder that turnseal is right to leave unread."""
    aside = "Greeting and orders"
    """The reply to a request of the client's own."""
    resumes_as: str | None = None
    """Its name in what `restore` prints, if it can be given a session."""
    folder = ""
    """Where in its home such a client keeps its sessions."""

    @abstractmethod
    def prepare(self, trial: Trial, url: str) -> Launch:
        """Writes the settings for the model at `url` and for the MCP server."""

    @abstractmethod
    def calls(self, step: scenario.Step, project: Path) -> list[Call]:
        """The calls that make up a step, each for a reply of its own."""

    def unattended(self, resume: list[str], prompt: str) -> list[str]:
        """The command that `restore` prints, changed to answer one prompt without a terminal."""
        return [*resume, "-p", prompt]

    def closing(self, request: Request) -> Call | str:
        """The reply that ends a task."""
        return scenario.REPLY

    def steps(self) -> list[scenario.Step]:
        """The steps that this client can take."""
        return [
            step
            for step in scenario.STEPS
            if self.has_subagents or not isinstance(step, scenario.Delegate)
        ]
