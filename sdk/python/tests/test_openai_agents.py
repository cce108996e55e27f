"""The session and the tracing processor, with the real SDK and a model on loopback."""

import asyncio
import json
import subprocess
import sys
from uuid import uuid4

import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    MaxTurnsExceeded,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    RunConfig,
    RunHooks,
    Runner,
    RunState,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
    function_tool,
    input_guardrail,
    set_trace_processors,
    trace,
)
from openai import AsyncOpenAI
from support import RISKY, SECRET, mock_model

from turnseal.openai_agents import TurnsealSession, TurnsealTracingProcessor

ID = "openai-agents:chat"
RAN = [
    ("user_message", "completed", "Push"),
    ("command", "completed", RISKY),
    ("assistant_message", "completed", "Pushed."),
]


def say(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "status": "completed", "content": content}


def call(name, **arguments):
    fields = {"call_id": uuid4().hex, "name": name, "arguments": json.dumps(arguments)}
    return {"type": "function_call", **fields}


def obey(last):
    return call("bash", command=last["content"]) if "content" in last else say("Done.")


class Model:
    """Gives the items of `script`, and then obeys. Each costs 10 + 100 cached tokens in, 5 out."""

    def __init__(self):
        self.script, self.requests, self.url = [], [], None

    def answer(self, path, request):
        self.requests.append(request)
        item = self.script.pop(0) if self.script else obey(request["input"][-1])
        item, cached = {"id": uuid4().hex, **item}, {"cached_tokens": 100}
        reply = {"id": uuid4().hex, "model": "mock-1"}
        if path.endswith("/completions"):
            if item["type"] == "message":
                message = {"content": item["content"][0]["text"]}
            else:
                function = {"name": item["name"], "arguments": item["arguments"]}
                made = {"id": item["call_id"], "type": "function", "function": function}
                message = {"tool_calls": [made]}
            reply["choices"] = [{"index": 0, "message": {"role": "assistant", **message}}]
            usage = {"prompt_tokens": 110, "completion_tokens": 5, "prompt_tokens_details": cached}
        else:
            reply |= {"status": "completed", "output": [item]}
            usage = {"input_tokens": 110, "output_tokens": 5, "input_tokens_details": cached}
        reply["usage"] = {**usage, "total_tokens": 115}
        if request.get("stream"):
            event = {"type": "response.completed", "response": reply, "sequence_number": 0}
            return "text/event-stream", f"data: {json.dumps(event)}\n\n"
        return "application/json", json.dumps(reply)

    def agent(self, *tools, api=OpenAIResponsesModel):
        client = AsyncOpenAI(base_url=self.url, api_key="dummy")
        return Agent(name="Helper", model=api("mock-1", client), tools=list(tools))


@pytest.fixture
def model():
    model = Model()
    with mock_model(model.answer) as model.url:
        yield model


@pytest.fixture(autouse=True)
def traced(store, caplog):
    set_trace_processors([TurnsealTracingProcessor(store)])
    yield
    set_trace_processors([])
    # The SDK only logs what a processor raises.
    assert [r.message for r in caplog.get_records("call") if "processor" in r.message] == []


@function_tool
def bash(command: str) -> str:
    """Pretends to run a command."""
    return "done"


@pytest.mark.parametrize("api", ["responses", "streamed", "chat"])
@pytest.mark.parametrize("adapters", ["both", "session", "processor"])
async def test_a_run_is_a_full_session(store, cli, model, api, adapters):
    model.script = [call("bash", command=RISKY), say("Pushed."), say("Yes.")]
    agent = model.agent(
        bash, api=OpenAIChatCompletionsModel if api == "chat" else OpenAIResponsesModel
    )
    if adapters == "session":
        set_trace_processors([])
    for prompt in ("Push", "Sure?"):
        session = None if adapters == "processor" else TurnsealSession(store, "chat")
        config = RunConfig(group_id=None if session else "chat")
        if api == "streamed":
            result = Runner.run_streamed(agent, prompt, session=session, run_config=config)
            assert [event async for event in result.stream_events()]
        else:
            await Runner.run(agent, prompt, session=session, run_config=config)

    assert ("Pushed." in json.dumps(model.requests[-1])) == (adapters != "processor")
    second = [("user_message", "completed", "Sure?"), ("assistant_message", "completed", "Yes.")]
    assert cli.turns(ID) == [("completed", RAN), ("completed", second)]
    first = cli("show", ID)[0]["turns"][0]["id"]
    context = await store.session(ID).context(turn=first)
    assert len(context["messages"]) == (0 if adapters == "processor" else 4)
    [summary] = cli("list")
    assert (summary["prompts"], summary["tool_calls"]) == (2, 1)
    assert summary["models"] == ([] if adapters == "session" else ["mock-1"])
    assert (cli.commands(), cli.findings()) == ([RISKY], [RISKY])
    assert cli.tokens() == (30, 15, 300)
    assert cli.is_intact()


KILLED = """
import os, signal, sys
from agents import Agent, OpenAIResponsesModel, Runner, function_tool, set_trace_processors
from openai import AsyncOpenAI
from turnseal import Store
from turnseal.openai_agents import TurnsealSession, TurnsealTracingProcessor

@function_tool
def bash(command: str) -> str:
    if command == "make deploy":
        os.kill(os.getpid(), signal.SIGKILL)
    return "built"

store = Store(sys.argv[1])
set_trace_processors([TurnsealTracingProcessor(store)])
model = OpenAIResponsesModel("mock-1", AsyncOpenAI(base_url=sys.argv[2], api_key="dummy"))
agent = Agent(name="Helper", model=model, tools=[bash])
Runner.run_sync(agent, "Deploy", session=TurnsealSession(store, "chat"))
"""


async def test_a_run_that_is_killed_goes_on(store, location, cli, model):
    model.script = [call("bash", command="make"), call("bash", command="make deploy"), say("OK.")]
    killed = subprocess.run([sys.executable, "-c", KILLED, location, model.url], timeout=90)
    assert killed.returncode == -9
    await Runner.run(model.agent(bash), "Go on", session=TurnsealSession(store, "chat"))

    given = model.requests[-1]["input"]
    assert [item.get("content") or item.get("output") or item["name"] for item in given] == [
        "Deploy",
        "bash",
        "built",
        "Go on",
    ]
    [(status, items), (later, _)] = cli.turns(ID)
    assert (status, later) == ("interrupted", "completed")
    assert items[1:] == [("command", "completed", "make"), ("command", "unknown", "make deploy")]
    assert cli.tokens() == (30, 15, 300)
    assert cli.is_intact()


@pytest.mark.parametrize("is_traced", [True, False])
@pytest.mark.parametrize("status", ["completed", "declined"])
async def test_a_run_that_waits_for_approval_stays_one_turn(store, cli, model, is_traced, status):
    @function_tool(needs_approval=True)
    def shell(command: str) -> str:
        return "done"

    model.script = [call("shell", command=RISKY), say("Pushed.")]
    agent, config = model.agent(shell), RunConfig(tracing_disabled=not is_traced)
    paused = await Runner.run(
        agent, "Push", session=TurnsealSession(store, "chat"), run_config=config
    )
    state = await RunState.from_string(agent, paused.to_state().to_string())
    (state.approve if status == "completed" else state.reject)(state.get_interruptions()[0])
    await Runner.run(agent, state, session=TurnsealSession(store, "chat"), run_config=config)
    assert cli.turns(ID) == [("completed", [RAN[0], ("command", status, RISKY), RAN[2]])]
    assert len(cli("list")) == 1
    assert cli.tokens() == (20, 10, 200)


def ran(command, status="completed"):
    items = [("user_message", "completed", command), ("command", status, command)]
    return "completed", [*items, ("assistant_message", "completed", "Done.")]


def all_turns(cli):
    return sorted(turn for row in cli("list", "--all") for turn in cli.turns(row["id"]))


@function_tool(name_override="bash", needs_approval=True)
def guarded(command: str) -> str:
    return "done"


async def decided(agent, paused, status="completed"):
    state = await RunState.from_string(agent, paused.to_state().to_string())
    (state.approve if status == "completed" else state.reject)(state.get_interruptions()[0])
    return state


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("status", ["completed", "declined"])
async def test_the_processor_alone_follows_a_resumed_run(cli, model, is_streamed, status):
    agent = model.agent(guarded)
    paused = await Runner.run(agent, "ls", run_config=RunConfig(group_id="chat"))
    state = await decided(agent, paused, status)
    if is_streamed:
        assert [event async for event in Runner.run_streamed(agent, state).stream_events()]
    else:
        await Runner.run(agent, state)
    assert [row["id"] for row in cli("list", "--all")] == [ID]
    assert cli.turns(ID) == [ran("ls", status)]


async def test_a_result_reaches_a_turn_that_another_has_followed(cli, model):
    agent, config = model.agent(guarded), RunConfig(group_id="chat")
    paused = await Runner.run(agent, "ls", run_config=config)
    await Runner.run(model.agent(bash), "pwd", run_config=config)
    await Runner.run(agent, await decided(agent, paused))
    _, (prompt, command, reply) = ran("ls")
    assert cli.turns(ID) == [("interrupted", [prompt, command]), ran("pwd"), ("completed", [reply])]


@pytest.mark.parametrize("has_session", [False, True])
@pytest.mark.parametrize("tool", [bash, guarded], ids=["free", "guarded"])
async def test_runs_that_overlap_keep_their_own_turns(store, cli, model, has_session, tool):
    everyone = asyncio.Barrier(3)

    class Together(RunHooks):
        async def on_llm_end(self, *_):
            await everyone.wait()

    agent, session = model.agent(tool), TurnsealSession(store, "chat") if has_session else None
    with trace("Parallel", group_id="chat"):
        runs = [Runner.run(agent, word, session=session, hooks=Together()) for word in "abc"]
        results = await asyncio.gather(*runs)
        for paused in results if tool is guarded else []:
            await Runner.run(agent, await decided(agent, paused), session=session)
        await Runner.run(model.agent(bash), "d", session=session)
    assert [row["parent"] for row in cli("list", "--all") if row["id"] != ID] == [ID, ID]
    assert all_turns(cli) == [ran(word) for word in "abcd"]
    assert cli.tokens() == (80, 40, 800)


async def test_the_shell_tool_gives_its_exit_code(store, cli, model):
    outcome = ShellCallOutcome(type="exit", exit_code=2)
    result = ShellResult(output=[ShellCommandOutput(stderr="No rule", outcome=outcome)])
    action = {"call_id": "c", "status": "completed", "action": {"commands": ["make"]}}
    model.script = [{"type": "shell_call", **action}, say("It failed.")]
    agent = model.agent(ShellTool(executor=lambda _: result))
    await Runner.run(agent, "Build", session=TurnsealSession(store, "chat"))
    assert [(row["command"], row["exit_code"]) for row in cli("commands")] == [("make", 2)]


async def test_an_agent_as_a_tool_is_part_of_the_turn(store, cli, model):
    model.script = [call("ask", input="Go"), call("bash", command=RISKY), say("Did"), say("Done")]
    agent = model.agent(model.agent(bash).as_tool("ask", "Asks a helper."))
    await Runner.run(agent, "Push", session=TurnsealSession(store, "chat"))
    assert [status for status, _ in cli.turns(ID)] == ["completed"]
    assert (cli.commands(), cli.tokens()) == ([RISKY], (40, 20, 400))


async def test_a_guardrails_agent_is_part_of_the_turn_that_it_guards(store, cli, model):
    @input_guardrail(run_in_parallel=False)
    async def guard(context, agent, prompt):
        await Runner.run(model.agent(), "Is it safe?")
        return GuardrailFunctionOutput(None, tripwire_triggered=False)

    model.script = [say("Safe."), say("Done.")]
    agent = model.agent().clone(input_guardrails=[guard])
    result = Runner.run_streamed(agent, "Go", session=TurnsealSession(store, "chat"))
    assert [event async for event in result.stream_events()]
    [(status, items)] = all_turns(cli)
    assert (status, [text for _, _, text in items]) == ("completed", ["Go", "Safe.", "Done."])


async def test_a_run_that_raises_fails_its_turn(store, cli, model):
    model.script = [call("bash", command="make")]
    with pytest.raises(MaxTurnsExceeded):
        await Runner.run(
            model.agent(bash), "Go", session=TurnsealSession(store, "chat"), max_turns=1
        )
    assert [status for status, _ in cli.turns(ID)] == ["failed"]


async def test_popping_and_compacting_change_the_context_and_not_the_record(store, cli):
    session = TurnsealSession(store, "chat")
    items = [{"role": "user", "content": "Hi \ud83d"}, say("Hello")]
    assert await session.pop_item() is None
    await session.add_items(items)
    assert (await session.get_items(1), await session.get_items(0)) == (items[1:], [])
    assert await session.pop_item() == items[1]
    await session.add_items(items[1:])
    assert await session.get_items() == items
    compacted = [items[0], {"type": "compaction", "encrypted_content": "x"}]
    await session.clear_session()
    await session.add_items(compacted)
    assert await session.get_items() == compacted
    [(_, shown)] = cli.turns(ID)
    assert [kind for kind, _, _ in shown] == ["user_message", "assistant_message", "compaction"]


async def test_any_id_has_a_session_of_its_own(store):
    ids = ["", " a", "a/b", "a_b", "a\nb", "a\n", "é" * 300, "é" * 301, "😀"]
    ids.append(TurnsealSession(store, "a/b").session.id.partition(":")[2])
    for id in ids:
        await TurnsealSession(store, id).add_items([{"role": "user", "content": "Hi"}])
    found = [summary["metadata"]["openai-agents.id"] for summary in await store.sessions()]
    assert sorted(found) == sorted(ids)


async def test_secrets_are_masked_in_the_history_too(store, cli):
    session = TurnsealSession(store, "chat")
    await session.add_items([{"role": "user", "content": f"My key:\n{SECRET}"}])
    cli("redact", "--secrets", "--yes")
    assert not cli.holds(SECRET)
    assert (await session.get_items())[0]["content"].startswith("My key:\n")
