"""The README's examples, run in order."""

import ast
import inspect
import re
from pathlib import Path

from agents import Agent, set_trace_processors
from agents.testing import ScriptedModel, assistant_message
from langgraph.graph import START, MessagesState, StateGraph

README = Path(__file__).parent.parent / "README.md"


async def test_the_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    set_trace_processors([])
    builder = StateGraph(MessagesState).add_node("reply", lambda _: {"messages": [("ai", "Hi")]})
    names = {
        "agent": Agent(name="Helper", model=ScriptedModel([[assistant_message("Hi")]])),
        "builder": builder.add_edge(START, "reply"),
    }
    for example in re.findall(r"```python\n(.*?)```", README.read_text(), re.DOTALL):
        ran = eval(compile(example, README, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.iscoroutine(ran):
            await ran
    set_trace_processors([])

    printed = capsys.readouterr().out.split()
    assert printed == ["turn_started", "text_delta", "turn_ended", "completed"]
    async with names["store"] as store:
        assert {summary["id"]: summary["status"] for summary in await store.sessions()} == (
            dict.fromkeys(
                ["greeting", "cleanup", "openai-agents:chat-1", "langgraph:chat-1"], "completed"
            )
        )
