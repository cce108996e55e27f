"""The session store, with the real SDK and its Claude Code."""

import itertools
import json
from contextlib import ExitStack
from uuid import uuid4

from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query
from claude_agent_sdk.testing import run_session_store_conformance
from support import RISKY, mock_model

from turnseal import Store
from turnseal.claude_agent_sdk import TurnsealSessionStore

KEY = {"project_key": "a/project", "session_id": "s"}
# The shell never gets to the risky part.
COMMAND = f"echo pelican || {RISKY}"


async def test_conformance(tmp_path):
    numbers = itertools.count()
    with ExitStack() as stores:

        def make():
            stores.close()
            return TurnsealSessionStore(stores.enter_context(Store(tmp_path / str(next(numbers)))))

        await run_session_store_conformance(make)
    assert next(numbers) > 10


async def test_a_retry_stores_nothing_twice_but_lines_without_a_uuid(store):
    lines = [{"type": "x", "uuid": "1", "text": "é\ud83d"}, {"type": "tag"}]
    await TurnsealSessionStore(store).append(KEY, lines)
    adapter = TurnsealSessionStore(store)
    await adapter.append(KEY, lines)
    assert await adapter.load(KEY) == [*lines, lines[1]]


async def test_delete_erases_and_the_key_can_be_used_again(store, cli):
    adapter, line = TurnsealSessionStore(store), {"type": "x", "uuid": "1", "text": "pelican"}
    orphan = {**KEY, "session_id": "other", "subpath": "subagents/agent-1"}
    await adapter.append(KEY, [line])
    await adapter.append(orphan, [line])
    await TurnsealSessionStore(store).delete(KEY)
    await adapter.delete({**KEY, "session_id": "other"})
    assert await adapter.load(orphan) is None
    assert not cli.holds("pelican")
    await adapter.append(KEY, [line])
    assert await adapter.load(KEY) == [line]
    assert [found["session_id"] for found in await adapter.list_sessions("a/project")] == ["s"]
    assert cli.is_intact()


def stream(model, block):
    """A reply of the Messages API with one block."""
    usage = {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 100}
    message = {"id": f"msg_{uuid4().hex}", "role": "assistant", "model": model, "content": []}
    if "text" in block:
        start, delta, stop = (
            {"type": "text", "text": ""},
            {"type": "text_delta", **block},
            "end_turn",
        )
    else:
        start = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": "Bash", "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(block)}, "tool_use"
    events = {
        "message_start": {"message": {"type": "message", **message, "usage": usage}},
        "content_block_start": {"index": 0, "content_block": start},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}},
        "message_stop": {},
    }
    return "".join(
        f"event: {kind}\ndata: {json.dumps({'type': kind, **body})}\n\n"
        for kind, body in events.items()
    )


async def test_a_session_resumes_on_an_empty_home_and_is_a_full_session(location, cli, tmp_path):
    blocks, requests = [{"command": COMMAND}, {"text": "It ran."}, {"text": "A pelican."}], []

    def answer(path, request):
        if "count_tokens" in path:
            return "application/json", '{"input_tokens": 1}'
        if not request.get("tools"):
            return "text/event-stream", stream(request["model"], {"text": "OK"})
        requests.append(json.dumps(request["messages"]))
        return "text/event-stream", stream(request["model"], blocks.pop(0))

    async def ask(prompt, home, resume=None):
        home.mkdir()
        env = {
            "HOME": str(home),
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        async with Store(location) as store:
            options = ClaudeAgentOptions(
                session_store=TurnsealSessionStore(store),
                resume=resume,
                cwd=tmp_path,
                env=env,
                permission_mode="default",
                allowed_tools=["Bash"],
            )
            messages = [message async for message in query(prompt=prompt, options=options)]
        return next(message for message in messages if isinstance(message, ResultMessage))

    with mock_model(answer) as url:
        first = await ask("Run it", tmp_path / "first")
        second = await ask("Which bird?", tmp_path / "second", first.session_id)

    assert (second.session_id, second.result) == (first.session_id, "A pelican.")
    assert all(text in requests[-1] for text in ("Run it", "tool_result", "It ran."))
    spoken = ("user_message", "command", "assistant_message")
    assert [
        (status, [text for kind, _, text in items if kind in spoken])
        for status, items in cli.turns(first.session_id)
    ] == [
        ("completed", ["Run it", COMMAND, "It ran."]),
        ("completed", ["Which bird?", "A pelican."]),
    ]
    assert cli.commands() == [COMMAND]
    assert [RISKY in subject for subject in cli.findings()] == [True]
    assert cli.tokens() == (30, 15, 300)
    assert cli.is_intact()


async def test_a_subagents_transcript_is_a_session_under_the_main_one(store, cli):
    adapter = TurnsealSessionStore(store)
    task = {"type": "user", "uuid": "1", "message": {"role": "user", "content": "Count"}}
    await adapter.append(KEY, [task])
    await adapter.append(
        {**KEY, "subpath": "subagents/agent-a1"},
        [{"type": "agent_metadata", "agentType": "Explore"}, {**task, "isSidechain": True}],
    )
    found = {summary["native_id"]: summary for summary in cli("list", "--all")}
    assert found["agent-a1"]["parent"] == found["s"]["id"]
    assert (
        found["s"]["prompts"],
        found["agent-a1"]["prompts"],
        found["agent-a1"]["unknown_lines"],
    ) == (
        1,
        0,
        0,
    )
