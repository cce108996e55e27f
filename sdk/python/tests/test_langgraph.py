"""The checkpointer, with real graphs and a scripted model."""

import operator
import random
from datetime import UTC, datetime
from decimal import Decimal
from functools import reduce
from typing import Annotated, TypedDict
from uuid import uuid4

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt
from support import RISKY, SECRET

from turnseal import Store
from turnseal.langgraph import TurnsealSaver

ID = "langgraph:t"
CONFIG = {"configurable": {"thread_id": "t", "checkpoint_ns": ""}}
USAGE = {
    "input_tokens": 110,
    "output_tokens": 5,
    "total_tokens": 115,
    "input_token_details": {"cache_read": 100},
}


@tool
def bash(command: str) -> str:
    """Pretends to run a command."""
    return "done"


def model(state):
    last, calls = state["messages"][-1], []
    if last.content == "Push":
        calls = [{"id": uuid4().hex, "name": "bash", "args": {"command": RISKY}}]
    text = "" if calls else f"Re: {last.content}"
    facts = {"usage_metadata": USAGE, "response_metadata": {"model_name": "mock-1"}}
    return {"messages": [AIMessage(text, tool_calls=calls, **facts)]}


def agent(state=MessagesState):
    builder = StateGraph(state).add_node(model).add_node("tools", ToolNode([bash]))
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition)
    return builder.add_edge("tools", "model")


def chain(*nodes, state=MessagesState):
    named = [(f"n{at}", node) for at, node in enumerate(nodes)]
    return StateGraph(state).add_sequence(named).add_edge(START, "n0")


def texts(state):
    return [message.content for message in state["messages"]]


class DeltaState(TypedDict):
    messages: Annotated[list, DeltaChannel(lambda old, writes: reduce(add_messages, writes, old))]


async def test_conformance(store):
    @checkpointer_test(name="turnseal")
    async def saver():
        yield TurnsealSaver(store)

    report = await validate(saver)
    results = {name: result for name, result in report.results.items() if result.detected}
    assert [failure for result in results.values() for failure in result.failures] == []
    assert set(results) >= {"put", "put_writes", "get_tuple", "list", "delete_thread"}
    print("passed", sum(result.tests_passed for result in results.values()))


@pytest.mark.parametrize("way", ["sync", "async", "exit", "subgraph", "delta"])
async def test_a_thread_is_a_full_session(store, cli, way):
    builder = agent(DeltaState if way == "delta" else MessagesState)
    if way == "subgraph":
        builder = chain(builder.compile())
    for prompt in ("Push", "Sure?"):
        # A new saver knows only what the log holds.
        graph = builder.compile(checkpointer=TurnsealSaver(store))
        given = {"messages": [HumanMessage(prompt)]}
        if way == "async":
            state = await graph.ainvoke(given, CONFIG)
        else:
            state = graph.invoke(given, CONFIG, durability="exit" if way == "exit" else "async")

    assert texts(state) == ["Push", "", "done", "Re: done", "Sure?", "Re: Sure?"]
    assert [(status, [text for _, _, text in items]) for status, items in cli.turns(ID)] == [
        ("completed", ["Push", RISKY, "Re: done"]),
        ("completed", ["Sure?", "Re: Sure?"]),
    ]
    assert cli.turns(ID)[0][1][1] == ("command", "completed", RISKY)
    [summary] = cli("list")
    assert (summary["prompts"], summary["tool_calls"], summary["models"]) == (2, 1, ["mock-1"])
    assert (cli.commands(), cli.findings()) == ([RISKY], [RISKY])
    assert cli.tokens() == (30, 15, 300)
    assert cli.is_intact()


def test_history_equals_langgraphs_own_through_edits_trims_and_forks(store):
    def history(make_saver):
        chance = random.Random(7)

        def edit(state):
            messages = state["messages"]
            victim, roll = chance.choice(messages), chance.random()
            if roll < 0.3:
                victim.content += "!"
            elif roll < 0.5:
                victim.additional_kwargs["marks"] = [roll]
            elif roll < 0.7 and len(messages) > 1:
                victim = RemoveMessage(victim.id)
            return {"messages": [victim, AIMessage(str(roll), id=str(roll))]}

        graph = chain(edit, edit, edit).compile(checkpointer=make_saver())
        for n in range(12):
            past = list(graph.get_state_history(CONFIG))
            start = chance.choice(past).config if n % 4 == 3 else CONFIG
            graph.invoke({"messages": [HumanMessage("Go", id=str(n))]}, start, durability="sync")
        graph.checkpointer = make_saver()
        return [(past.values, past.next, past.metadata) for past in graph.get_state_history(CONFIG)]

    memory = InMemorySaver()
    assert history(lambda: TurnsealSaver(store)) == history(lambda: memory)


def test_values_come_back_as_langgraphs_serializer_gives_them(store):
    values = {
        "plain": {"$ext": [1, 2], "": None, "big": 2**63 + 5, "floats": [0.1, -0.0, 1.0, 1e300]},
        "keys": {1: "a", (2, (3,)): "b", None: "c"},
        "typed": [
            datetime.now(UTC),
            Decimal("1.10"),
            uuid4(),
            {1, 2},
            float("inf"),
            None,
            [],
            b"a",
        ],
        "bytes": b"\xff\x00",
        "empty": [],
        "none": None,
        "dense": {"numbers": [0] * 1_000_001},
    }
    checkpoint = {**empty_checkpoint(), "channel_values": values}
    TurnsealSaver(store).put(CONFIG, checkpoint, {}, {})
    loaded = TurnsealSaver(store).get(CONFIG)["channel_values"]
    assert repr(loaded) == repr(values)


def test_a_step_stores_only_what_it_adds(store, cli):
    def grow(state):
        return {"messages": [AIMessage(f"reply-{len(state['messages'])}-")]}

    graph = chain(*[grow] * 12).compile(checkpointer=TurnsealSaver(store))
    graph.invoke({"messages": ["Go"]}, CONFIG)
    graph.invoke({"messages": ["More"]}, CONFIG)
    # The task's write, the checkpoint, and the item.
    assert str(cli("events", ID)).count("reply-1-") == 3


def test_secrets_are_found_and_masked_and_the_thread_goes_on(store, cli):
    graph = agent().compile(checkpointer=TurnsealSaver(store))
    graph.invoke({"messages": [f"My key:\n{SECRET}"]}, CONFIG)
    assert {row["rule"] for row in cli("secrets")} == {"github-token"}
    cli("redact", "--secrets", "--yes")
    assert not cli.holds(SECRET)
    state = graph.invoke({"messages": ["Next"]}, CONFIG)
    assert len(texts(state)) == 4
    assert SECRET not in str(state)
    assert cli.is_intact()


def test_two_processes_share_a_thread_and_deleting_erases_it(store, location, cli):
    with Store(location) as other:
        one, two = (agent().compile(checkpointer=TurnsealSaver(s)) for s in (store, other))
        one.invoke({"messages": ["pelican"]}, CONFIG)
        two.invoke({"messages": ["b"]}, CONFIG)
        assert len(texts(one.invoke({"messages": ["c"]}, CONFIG))) == 6
        two.checkpointer.delete_thread("t")
    assert not cli.holds("pelican")
    assert texts(one.invoke({"messages": ["d"]}, CONFIG)) == ["d", "Re: d"]
    assert [summary["agent"] for summary in cli("list")] == ["langgraph"]
    assert cli.is_intact()


def test_an_interrupt_keeps_its_turn_and_an_exception_fails_it(store, cli):
    def ask(state):
        return {"messages": [AIMessage(interrupt("Sure?"))]}

    def fail(state):
        raise RuntimeError("Broken")

    builder = chain(ask, fail)
    builder.compile(checkpointer=TurnsealSaver(store)).invoke({"messages": ["Go"]}, CONFIG)
    with pytest.raises(RuntimeError):
        builder.compile(checkpointer=TurnsealSaver(store)).invoke(Command(resume="Yes"), CONFIG)
    [turn] = cli("show", ID)[0]["turns"]
    assert [item["text"] for item in turn["items"]][:2] == ["Go", "Yes"]
    assert (turn["status"], turn["failure"]["message"]) == ("failed", "RuntimeError('Broken')")


def test_threads_without_messages_have_turns_and_keep_their_ids(store):
    class Counting(TypedDict):
        numbers: Annotated[list, operator.add]

    saver = TurnsealSaver(store)
    graph = chain(lambda _: {"numbers": [1]}, state=Counting).compile(checkpointer=saver)
    for thread_id in ("a/b", "a_b", "a/b"):
        graph.invoke({"numbers": [0]}, {"configurable": {"thread_id": thread_id}})
    inputs = TurnsealSaver(store).list(None, filter={"source": "input"})
    assert [found.config["configurable"]["thread_id"] for found in inputs] == ["a/b", "a_b", "a/b"]
    summary = store.run(saver.session("a/b").summary())
    assert (summary["turns"], summary["status"]) == (2, "completed")


def test_encryption_is_refused_as_it_would_not_hide_the_messages(store):
    with pytest.raises(TypeError, match="readable"):
        TurnsealSaver(store, serde=EncryptedSerializer(cipher=None))


def test_another_process_can_finish_and_delete_an_interrupted_thread(store, location, cli):
    builder = chain(lambda _: {"messages": [AIMessage(interrupt("Sure?"))]})
    builder.compile(checkpointer=TurnsealSaver(store)).invoke({"messages": ["pelican"]}, CONFIG)
    with Store(location) as other:
        graph = builder.compile(checkpointer=TurnsealSaver(other))
        assert texts(graph.invoke(Command(resume="Yes"), CONFIG)) == ["pelican", "Yes"]
        graph.checkpointer.delete_thread("t")
    assert not cli.holds("pelican")


def test_a_thread_that_waits_can_be_deleted(store, cli):
    graph = chain(lambda _: interrupt("Sure?")).compile(checkpointer=TurnsealSaver(store))
    graph.invoke({"messages": ["pelican"]}, CONFIG)
    graph.checkpointer.delete_thread("t")
    assert not cli.holds("pelican")
