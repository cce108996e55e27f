"""What the check needs to know of a client."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from .. import scenario
from ..model.api import Api, Call, Request
from ..trial import Trial

KEY = "dummy"


@dataclass(frozen=True)
class Launch:
    """How to run a client on the scenario's prompt."""

    command: list[str]
    env: dict[str, str]


class Client(ABC):
    """A coding agent. None is told which model to use, so that its default is what gets priced."""

    package: str
    """Its name on npm."""
    agent: str
    """Its name in turnseal."""
    api: Api
    has_subagents = True
    not_sessions: tuple[str, ...] = ()
    """Patterns for the logs and databases in its folder that turnseal is right to leave unread."""
    aside = "Greeting and orders"
    """The reply to a request of the client's own."""

    @abstractmethod
    def prepare(self, trial: Trial, url: str) -> Launch:
        """Writes the settings for the model at `url` and for the MCP server."""

    @abstractmethod
    def calls(self, step: scenario.Step, project: Path) -> list[Call]:
        """The calls that make up a step, each for a reply of its own."""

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
