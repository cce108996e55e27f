"""The methods that need no lock."""

import asyncio

import pytest
from support import refused

from turnseal import Blob


def note(data):
    return {"type": "custom", "name": "note", "data": data}


async def test_append_checks_the_position_and_the_key(session):
    first = await session.append(note(1), note(2), key="once")
    await session.append(note(1), note(2), key="once")
    with refused("conflict") as conflict:
        await session.append(note(3), expected_seq=0)
    assert conflict.value.data["next_seq"] == first["next_seq"]
    assert [entry["event"]["data"] async for entry in session.follow(wait=False)] == [1, 2]


async def test_follow_gives_old_events_and_then_new_ones(session):
    await session.append(note(1), {"type": "title", "text": "Skipped"})
    entries = session.follow(types=["custom"])
    assert (await anext(entries))["event"] == note(1)
    waiting = asyncio.ensure_future(anext(entries))
    await session.append(note(2))
    assert (await waiting)["event"] == note(2)


async def test_pages_go_backwards(session):
    await session.append(*({"type": "turn_started", "prompt": str(n)} for n in range(5)))
    pages = [page["turns"] async for page in session.pages(limit=2)]
    prompts = [[turn["items"][0]["text"] for turn in turns] for turns in pages]
    assert prompts == [["3", "4"], ["1", "2"], ["0"]]


async def test_sessions_are_listed_by_tag_and_metadata(store, session):
    await session.create({"agent": "mine"})
    with refused("exists"):
        await session.create()
    await session.append({"type": "metadata", "values": {"user": "ada"}, "tags": ["red"]})
    await session.set_title("Mine")
    await store.session("other").create()
    assert len(await store.sessions()) == 2
    for query in ({"tags": ["red"]}, {"metadata": {"user": "ada"}}, {"agent": "mine"}):
        assert [summary["title"] for summary in await store.sessions(**query)] == ["Mine"]


async def test_a_closed_session_takes_nothing_until_it_is_reopened(session):
    queued = await session.queue("Hello")
    assert await session.cancel(queued)
    assert await session.close() == 1
    with refused("closed"):
        await session.queue("Hello?")
    assert await session.reopen() == 1
    await session.queue("Again")
    assert [turn["prompt"] for turn in (await session.state())["queued"]] == ["Again"]


async def test_a_fork_has_the_context_and_outlives_the_original(session):
    await session.append({"type": "message", "json": '{"n": 12345678901234567890123}'})
    fork = await session.fork("fork")
    assert await session.forget() > 0
    assert (await session.context())["messages"] == []
    assert (await fork.context())["messages"][0]["json"] == '{"n": 12345678901234567890123}'
    assert (await fork.summary())["forked_from"] == "s"


async def test_blobs_keep_their_bytes(session):
    await session.create()
    digest = await session.put_blob(bytes(range(256)), name="all", media_type="a/b")
    assert await session.get_blob(digest) == Blob(bytes(range(256)), "all", "a/b", False)


async def test_key_values_check_their_conditions(store):
    version = (await store.kv.put("a/1", "1.0", if_absent=True))["version"]
    assert (await store.kv.put("a/1", "2", if_absent=True))["version"] is None
    assert (await store.kv.get("a/1"))["json"] == "1.0"
    await store.kv.put("a/1", "3", if_version=version)
    await store.kv.put("b", "4")
    assert [entry["json"] for entry in await store.kv.list("a/")] == ["3"]
    await store.kv.delete("b")
    assert await store.kv.get("b") is None


async def test_an_outbox_gives_again_what_was_not_dealt_with(session):
    await session.append(note(1), note(2), note(3))
    async with session.outbox("mail") as outbox:
        with refused("running"):
            await session.outbox("mail", timeout=0).__aenter__()
        async for entry in outbox:
            if entry["event"] == note(2):
                break
    async with session.outbox("mail", timeout=0) as outbox:
        assert [entry["event"]["data"] for entry in await outbox.next()] == [2, 3]


async def test_bad_input_fails_only_its_own_call(session):
    deep = []
    for _ in range(200):
        deep = [deep]
    for event in ({"type": "custom", "nme": "typo"}, note(deep)):
        with refused("invalid", "too_large"):
            await session.append(event)
    with pytest.raises(ValueError, match="JSON"):
        await session.append(note(float("nan")))
    with refused("not_found"):
        await session.summary()
