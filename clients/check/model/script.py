"""Choosing the model's next reply."""

import uuid
from collections.abc import Iterable

from .. import scenario
from ..agents.client import Client
from ..trial import Trial
from . import bill
from .api import Call, Reply, Request, Tokens
from .bill import Asker


class Script:
    """Gives the agent and its subagent one call in each reply, until their steps are done."""

    def __init__(self, client: Client, trial: Trial) -> None:
        def calls(steps: Iterable[scenario.Step]) -> list[Call]:
            return [call for step in steps for call in client.calls(step, trial.project)]

        self._client = client
        self._bill = trial.bill
        self._replies = 0
        self._calls = {
            Asker.AGENT: calls(client.steps()),
            Asker.SUBAGENT: calls(scenario.SUBAGENT_STEPS),
        }

    def reply(self, request: Request) -> Reply:
        """The next reply to whoever is asking, which is added to the bill."""
        asker = _asker(request)
        content: Call | str
        if asker is Asker.CLIENT:
            content = self._client.aside
        elif calls := self._calls[asker]:
            content = calls.pop(0)
        else:
            content = self._client.closing(request)
        tokens = self._next_tokens()
        bill.add(self._bill, bill.Charge(asker, request.model, tokens))
        return Reply(uuid.uuid4().hex[:24], request.model, content, tokens)

    def _next_tokens(self) -> Tokens:
        """No two counts are alike, so that a dropped response cannot hide a doubled one."""
        self._replies += 1
        n = self._replies
        written = 300 + 13 * n if self._client.api.bills_cache_writes else 0
        return Tokens(100 + n * n, 40 + 7 * n, 2000 + 101 * n, written)


def _asker(request: Request) -> Asker:
    if not request.tools:
        return Asker.CLIENT
    # A subagent may be given its parent's prompt too.
    if scenario.TASK in request.told:
        return Asker.SUBAGENT
    return Asker.AGENT if scenario.PROMPT in request.told else Asker.CLIENT
