"""Writers and turns."""

import asyncio
import json

import pytest
from support import make_repository, refused

APPROVAL = {"id": "may", "kind": "approval", "text": "rm notes.txt"}


async def test_a_turn_ends_as_its_block_does(session, cli):
    async with session.lock() as writer:
        async with writer.begin("One") as first:
            await first.reasoning("Hm.")
            await first.text("Hi")
        with pytest.raises(RuntimeError):
            async with writer.begin("Two") as turn:
                with refused("invalid"):
                    await first.text("Too late")
                with refused("invalid"):
                    await writer.begin_next()
                raise RuntimeError("429 Too Many Requests")
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as limit, writer.begin("Three") as turn:
                limit.reschedule(0)
                await turn.signals()
    turns = cli("show", "s")[0]["turns"]
    assert [turn["status"] for turn in turns] == ["completed", "failed", "cancelled"]
    assert [item["text"] for item in turns[0]["items"]] == ["One", "Hm.", "Hi"]
    assert turns[1]["failure"]["class"] == "rate_limited"


async def test_many_deltas_keep_their_order_among_other_calls(session, cli):
    words = [f"{n} " for n in range(20_000)]
    async with session.lock() as writer, writer.begin("Count") as turn:
        for word in words:
            await turn.text(word)
        await asyncio.gather(turn.text("end"), turn.request(APPROVAL), turn.text("after"))
    texts = [text for _, _, text in cli.turns("s")[0][1]]
    assert texts == ["Count", "".join(words) + "end", "rm notes.txt", "after"]


async def test_the_halves_of_an_emoji_are_joined(session, cli):
    async with session.lock() as writer, writer.begin("Smile") as turn:
        await turn.text("a\ud83d")
        await turn.durable()
        await turn.text("\ude00b")
    assert cli.turns("s")[0][1][1][2] == "a😀b"


async def test_a_refused_event_fails_the_next_call_and_leaves_no_hole(session, cli):
    async with session.lock() as writer:
        with refused("invalid"):
            async with writer.begin("One") as turn:
                await turn.text("Kept")
                await turn.durable()
                await turn.record({"type": "no_such_type"})
                await turn.text("Dropped")
        async with writer.begin("Two"):
            pass
    [(status, items), (later, _)] = cli.turns("s")
    assert (status, items[1][2], later) == ("failed", "Kept", "completed")


async def test_after_a_refusal_nothing_is_durable_until_the_turn_is_failed(session, cli):
    async with session.lock() as writer:
        await session.queue("One")
        turn = await writer.begin_next()
        await turn.record({"type": "no_such_type"})
        calls = [turn.durable(), turn.text("Dropped"), turn.durable(), turn.request(APPROVAL)]
        first, _, *later = await asyncio.gather(*calls, return_exceptions=True)
        assert [error.kind for error in (first, *later)] == ["invalid"] * 3
        for call in (turn.text("Dropped"), turn.durable(), turn.signals(), turn.end()):
            with refused("invalid"):
                await call
        async with writer.begin("Two"):
            pass
    assert [(status, len(items)) for status, items in cli.turns("s")] == [
        ("failed", 1),
        ("completed", 1),
    ]


async def test_two_tasks_do_not_get_the_same_turn(session):
    await session.queue("One")
    async with session.lock() as writer:
        first = asyncio.ensure_future(writer.begin_next())
        await asyncio.sleep(0)
        with refused("invalid"):
            await writer.begin_next()
        await (await first).end()


async def test_a_refused_event_fails_the_unlock_which_still_frees_the_lock(session):
    with refused("invalid"):
        async with session.lock() as writer:
            await writer.record({"type": "no_such_type"})
    async with session.lock(timeout=0) as writer:
        assert writer.interrupted is None


async def test_turns_wait_for_prompts_and_take_the_held_route(session):
    await session.create()
    async with session.lock() as writer:
        turns = writer.turns()
        waiting = asyncio.ensure_future(anext(turns))
        await session.hold_route({"model": "large"})
        queued = await session.queue("Hello")
        async with await waiting as turn:
            assert (turn.id, turn.prompt) == (queued, "Hello")
            assert turn.route_change["route"]["model"] == "large"
        assert [turn async for turn in writer.turns(timeout=0)] == []


async def test_steering_and_cancelling_reach_the_turn(session):
    async with session.lock() as writer, writer.begin("Go") as turn:
        assert await turn.signals(timeout=0) == {"cancelled": False, "steered": False}
        await session.steer("Left")
        assert (await turn.signals())["steered"]
        cancelled = asyncio.ensure_future(turn.signals(ignore_steering=True))
        assert not (await asyncio.wait([cancelled], timeout=0.1))[0]
        assert (await turn.steering(), await turn.steering()) == (["Left"], [])
        await session.cancel()
        assert (await cancelled)["cancelled"]


async def test_requests_get_their_first_reply(session):
    async with session.lock() as writer, writer.begin("Go") as turn:
        approval = await turn.request(APPROVAL)
        assert await turn.reply(approval, timeout=0) is None
        await session.decide(approval, "denied", by="ada")
        with refused("not_pending"):
            await session.decide(approval, "approved", by="bob")
        assert (await turn.reply(approval))["status"] == "declined"
        question = await turn.request({"id": "q", "kind": "input_request", "text": "Which?"})
        await session.answer(question, "That")
        assert (await turn.reply(question))["output"] == "That"


async def test_attachments_are_the_sessions_blobs(session):
    async with session.lock() as writer, writer.begin("Look") as turn:
        digest = await turn.attach(b"\xff\x00", name="shot.png")
    assert (await session.get_blob(digest)).content == b"\xff\x00"


async def test_a_workspace_is_set_up_rewound_checked_out_and_torn_down(session, tmp_path):
    url = str(make_repository(tmp_path / "origin"))
    repository = {"slug": "acme/app", "url": url, "teardown": f"touch {tmp_path}/down"}
    app = tmp_path / "work" / "app"
    async with session.lock() as writer:
        await writer.prepare(app.parent, {"repositories": [repository]})
        await writer.keep_snapshots(app)
        async with writer.begin("Edit") as turn:
            (app / "notes.txt").write_text("second")
        await writer.check_out_snapshot(app, tmp_path / "copy")
        await writer.rewind(turn.id)
        await writer.tear_down(app.parent)
    assert (tmp_path / "copy" / "notes.txt").read_text() == "second"
    assert (app / "notes.txt").read_text() == "first"
    assert (tmp_path / "down").exists()


async def test_a_runner_turns_output_into_a_turn(session, cli):
    message = {"id": "m", "role": "assistant", "content": [{"type": "text", "text": "Hi"}]}
    lines = [
        {"type": "system", "subtype": "init", "session_id": "native"},
        {"type": "assistant", "message": message, "session_id": "native"},
        {"type": "result", "subtype": "success", "result": "Hi", "session_id": "native"},
    ]
    output = "".join(json.dumps(line) + "\n" for line in lines).encode()
    async with session.lock() as writer, writer.begin("Hello") as turn:
        run = await turn.plan("claude_code")
        assert (run.input, run.resume) == ("Hello", None)
        assert not (await run.feed(output[:70]))["is_over"]
        assert (await run.feed(output[70:]))["is_over"]
        assert (await run.conclude())["status"] == "completed"
    assert ("assistant_message", "completed", "Hi") in cli.turns("s")[0][1]
