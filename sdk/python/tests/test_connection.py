"""Children, servers, and the ends of connections."""

import asyncio
import json
import os
import signal
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import trustme
from support import refused

import turnseal
from turnseal import Store


@contextmanager
def serve(location, *flags):
    command = [os.environ["TURNSEAL_BIN"], "--store", location, "serve", "--listen", "0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = urlsplit(server.stdout.readline().strip())
            yield server, f"{url.scheme}://{url.netloc}", url.query.removeprefix("token=")
        finally:
            server.kill()


async def test_a_server_takes_a_host_with_its_token(location, cli):
    with serve(location) as (server, url, token):
        with refused("forbidden"):
            await Store(url=url, token="wrong").__aenter__()
        async with Store(url=url, token=token) as store:
            async with store.session("s").lock() as writer, writer.begin("Hi") as turn:
                await turn.text("Hello")
            waiting = asyncio.ensure_future(store.session("s").events(99, timeout=None))
            server.kill()
            with refused("disconnected"):
                await waiting
    assert cli.turns("s")[0][1][1][2] == "Hello"


async def test_a_quiet_server_is_probed(location):
    with serve(location) as (_, url, token):
        async with Store(url=url, token=token) as store:
            option = store._connection._output.get_extra_info("socket").getsockopt
            names = (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT)
            idle, interval, count = (option(socket.IPPROTO_TCP, name) for name in names)
            assert option(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
            assert idle + interval * count <= 60


async def test_a_long_wait_is_many_short_ones(store, session, monkeypatch):
    monkeypatch.setattr("turnseal._connection._WAIT_SECONDS_MAX", 0.02)
    await session.create()
    sent, send = [], store._connection.send
    monkeypatch.setattr(store._connection, "send", lambda call: sent.append(call) or send(call))
    start = time.monotonic()
    assert (await session.events(99, timeout=0.5))["entries"] == []
    assert time.monotonic() - start >= 0.49
    assert max(json.loads(call.line)["params"]["wait_ms"] for call in sent) <= 20


async def test_the_location_which_can_hold_a_password_is_no_argument(tmp_path):
    binary, location = tmp_path / "binary", "postgres://ada:dummy@localhost/sessions"
    binary.write_text('#!/bin/sh\necho "arguments: $*; store: $TURNSEAL_STORE" >&2\n')
    binary.chmod(0o755)
    with refused("disconnected") as ended:
        await Store(location, binary=binary).__aenter__()
    assert f"arguments: rpc; store: {location}" in str(ended.value)


async def test_a_server_with_tls_must_be_trusted(location, cli, tmp_path):
    authority, pem, tls = trustme.CA(), tmp_path / "server.pem", ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.configure_trust(tls)
    token = cli("token", "create", "host", "--role", "admin")[0]["token"]
    with serve(location, "--tls-cert", pem, "--tls-key", pem) as (_, url, _):
        with refused("disconnected") as untrusted:
            await Store(url=url, token=token).__aenter__()
        async with Store(url=url, token=token, tls=tls) as store:
            await store.kv.put("k", "1")
            assert (await store.kv.get("k"))["json"] == "1"
    assert "CERTIFICATE_VERIFY_FAILED" in str(untrusted.value)


async def test_a_binary_that_cannot_start_says_why(tmp_path):
    with refused("disconnected") as missing:
        await Store(tmp_path / "store", binary=tmp_path / "absent").__aenter__()
    assert "TURNSEAL_BIN" in str(missing.value)
    (tmp_path / "file").touch()
    with refused("disconnected") as unusable:
        await Store(tmp_path / "file").__aenter__()
    assert "exited with 2" in str(unusable.value)
    assert str(tmp_path / "file") in str(unusable.value)


async def test_a_dead_child_fails_waits_batches_and_later_calls(location, tmp_path):
    wrapper, pid = tmp_path / "wrapper", tmp_path / "pid"
    wrapper.write_text(f'#!/bin/sh\necho $$ > {pid}\nexec "$TURNSEAL_BIN" "$@"\n')
    wrapper.chmod(0o755)
    async with Store(location, binary=wrapper) as store:
        with refused("disconnected"):
            async with store.session("s").lock() as writer, writer.begin("Hi") as turn:
                waiting = asyncio.ensure_future(turn.signals())
                os.kill(int(pid.read_text()), signal.SIGKILL)
                with refused("disconnected") as death:
                    await waiting
                await turn.text("Lost")
    assert str(death.value) == "turnseal was killed by signal 9"


async def test_closing_ends_waits_and_raises_an_unreported_failure(location):
    store = Store(location)
    lock = store.session("s").lock()
    writer = await lock.__aenter__()
    waiting = asyncio.ensure_future(writer.wait_for_prompt())
    await writer.record({"type": "no_such_type"})
    with refused("invalid"):
        await store.close()
    with refused("disconnected"):
        await waiting
    await lock.__aexit__(None, None, None)


def test_a_script_that_never_closes_exits_with_its_events_stored(location, cli):
    script = """if True:
        import asyncio, sys, turnseal
        store = turnseal.Store(sys.argv[1])
        lock = store.session("s").lock()
        async def main():
            await store.session("s").queue("Hi")
            turn = await (await lock.__aenter__()).begin_next()
            for _ in range(5000):
                await turn.text("x")
        store.run(main())
    """
    done = subprocess.run([sys.executable, "-c", script, location], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    assert cli.turns("s")[0][1][1][2] == "x" * 5000


def test_one_store_serves_threads_and_event_loops(store, session):
    with ThreadPoolExecutor(4) as pool:
        ways = [store.run, asyncio.run] * 10
        queued = set(pool.map(lambda run: run(session.queue("Hi")), ways))
    assert {turn["turn"] for turn in store.run(session.state())["queued"]} == queued
    assert len(queued) == 20


def test_blocking_within_a_blocking_call_is_refused(store):
    async def nested():
        store.run(store.hello())

    with pytest.raises(RuntimeError, match="cannot make blocking calls"):
        store.run(nested())


def test_every_method_of_the_protocol_is_called_somewhere():
    source = "".join(path.read_text() for path in Path(turnseal.__file__).parent.glob("_*.py"))
    schema = subprocess.check_output([os.environ["TURNSEAL_BIN"], "rpc", "--schema"])
    methods = json.loads(schema)["methods"]
    assert [name for name in methods if f'"{name}"' not in source] == []
