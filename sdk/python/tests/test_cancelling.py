"""A cancelled task loses no prompt, lock, steering or resumable request."""

import asyncio
import random
from contextlib import suppress
from pathlib import Path

import pytest
from support import make_repository, refused

from turnseal import Store, TurnsealError


async def cancel_in_flight(work):
    """Cancels `work` once it has sent its first call."""
    task = asyncio.ensure_future(work)
    await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_prompts_survive_timeouts_at_any_point(session):
    prompts, seen, chance = [str(n) for n in range(60)], [], random.Random(1)
    for prompt in prompts:
        await session.queue(prompt)
    async with session.lock() as writer:
        while len(seen) < len(prompts):
            with suppress(TimeoutError):
                async with asyncio.timeout(chance.random() * 0.003):
                    turn = await writer.begin_next()
                seen.append(turn.prompt)
                await turn.end()
    assert seen == prompts


async def test_a_turn_that_nobody_saw_goes_first_to_the_next_writer(session):
    first = await session.queue("First")
    await session.queue("Second")
    async with session.lock() as writer:
        await cancel_in_flight(writer.begin_next())
    async with session.lock() as writer, await writer.begin_next() as turn:
        assert (turn.id, turn.prompt, writer.interrupted) == (first, "First", None)


@pytest.mark.parametrize("steps", [1, 2, 3])
async def test_a_turn_that_nobody_saw_survives_more_cancellations_and_a_close(location, steps):
    async with Store(location) as store:
        first = await store.session("s").queue("First")
        lock = store.session("s").lock()
        writer = await lock.__aenter__()
        await cancel_in_flight(writer.begin_next())
        for work in [writer.resume, writer.begin_next][: steps - 1]:
            await cancel_in_flight(work())
        await cancel_in_flight(lock.__aexit__(None, None, None))
    async with Store(location) as store, store.session("s").lock() as writer:
        assert (await writer.begin_next()).id == first


async def test_a_turn_that_nobody_saw_survives_refused_events(session):
    first = await session.queue("First")
    with refused("invalid"):
        async with session.lock() as writer:
            await cancel_in_flight(writer.begin_next())
            await writer.record({"type": "no_such_type"})
    async with session.lock() as writer:
        assert (await writer.begin_next()).id == first


async def test_a_turn_that_nobody_saw_survives_one_that_jumps_the_queue(session):
    await session.queue("Queued")
    async with session.lock() as writer:
        await cancel_in_flight(writer.begin_next())
        async with writer.begin("Urgent"):
            pass
        async with await writer.begin_next() as turn:
            assert turn.prompt == "Queued"


async def test_a_cancelled_begin_ends_as_cancelled(session, cli):
    async with session.lock() as writer:
        await cancel_in_flight(writer.begin("Never mind").__aenter__())
    assert [status for status, _ in cli.turns("s")] == ["cancelled"]


async def test_a_cancelled_wait_for_the_lock_does_not_keep_it(session):
    # First it is granted at once, and then it has to wait.
    await cancel_in_flight(session.lock().__aenter__())
    async with session.lock(timeout=20):
        await cancel_in_flight(session.lock().__aenter__())
    async with session.lock(timeout=20) as writer:
        assert writer.interrupted is None


async def test_steering_survives(session):
    async with session.lock() as writer, writer.begin("Go") as turn:
        await session.steer("Left")
        await cancel_in_flight(turn.steering())
        assert await turn.steering() == ["Left"]


async def test_a_host_that_stops_leaves_a_resumable_request_waiting(session):
    asked = asyncio.Future()

    async def host():
        async with session.lock() as writer, writer.begin("Go") as turn:
            item = {"id": "may", "kind": "approval", "text": "rm"}
            asked.set_result(await turn.request(item, resumable=True))
            await turn.reply(asked.result())

    task = asyncio.create_task(host())
    request = await asked
    task.cancel()
    await asyncio.wait([task])
    await session.decide(request, "approved", by="ada")
    async with session.lock(timeout=0) as writer, await writer.resume() as turn:
        assert turn.requests == [request]
        assert (await turn.reply(request))["status"] == "completed"


def is_alive(pid):
    with suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    return False


@pytest.mark.parametrize("command", ["setup", "teardown"])
@pytest.mark.parametrize("way", ["cancel", "close"])
async def test_running_commands_are_killed(store, session, tmp_path, command, way):
    pid = tmp_path / "pid"
    slow = {command: f"echo $$ > {pid}.new; mv {pid}.new {pid}; exec sleep 600"}
    repository = {"slug": "acme/app", "url": str(make_repository(tmp_path / "origin")), **slow}

    async def host():
        async with session.lock() as writer:
            await writer.prepare(tmp_path / "work", {"repositories": [repository]})
            await writer.tear_down(tmp_path / "work")

    async with asyncio.timeout(30):
        task = asyncio.create_task(host())
        while not pid.exists():
            await asyncio.sleep(0.01)
        task.cancel() if way == "cancel" else await store.close()
        [error] = await asyncio.gather(task, return_exceptions=True)
        assert isinstance(error, asyncio.CancelledError if way == "cancel" else TurnsealError)
        while is_alive(pid.read_text().strip()):
            await asyncio.sleep(0.01)
