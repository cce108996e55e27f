"""The two ways to reach the engine: a child process, and an upgraded HTTP connection."""

import asyncio
import logging
import socket
import ssl
from collections import deque
from contextlib import suppress
from typing import Protocol
from urllib.parse import urlsplit

from ._errors import TurnsealError

# An answer can hold a whole context, which has no limit of its own.
_LINE_BYTES_MAX = 1 << 40
_CONNECT_SECONDS = 30
_EXIT_SECONDS = 5
# With those of these that the system has, a vanished server is noticed within about a minute.
_TCP_OPTIONS = {
    "TCP_KEEPIDLE": 20,
    "TCP_KEEPALIVE": 20,
    "TCP_KEEPINTVL": 10,
    "TCP_KEEPCNT": 4,
    "TCP_USER_TIMEOUT": 60_000,
}

_log = logging.getLogger("turnseal")


class Link(Protocol):
    async def open(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]: ...

    async def close(self) -> str:
        """Ends an open link, and says what became of the other side."""


class Child:
    """`turnseal rpc`, which ends when its input does."""

    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self._command = command
        self._environment = environment
        self._last_words: deque[str] = deque(maxlen=10)

    async def open(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        pipe = asyncio.subprocess.PIPE
        try:
            # In a session of its own, it outlasts a Ctrl-C and records how the host winds down.
            self._process = process = await asyncio.create_subprocess_exec(
                *self._command,
                env=self._environment,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                limit=_LINE_BYTES_MAX,
                start_new_session=True,
            )
        except OSError as error:
            hint = "put turnseal on PATH, set TURNSEAL_BIN, or pass binary="
            message = f"cannot start {self._command[0]}: {error.strerror}; {hint}"
            raise TurnsealError("disconnected", message) from error
        assert process.stdin and process.stdout and process.stderr
        self._input = process.stdin
        self._warnings = asyncio.create_task(self._pass_on(process.stderr))
        return process.stdout, process.stdin

    async def close(self) -> str:
        self._input.close()
        try:
            async with asyncio.timeout(_EXIT_SECONDS):
                await self._process.wait()
                await self._warnings
        except TimeoutError:
            # A fork of this process may hold the pipe open.
            with suppress(ProcessLookupError):
                self._process.kill()
        status = self._process.returncode
        if status is None:
            how = "stopped answering"
        else:
            how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
        return "\n".join([f"turnseal {how}", *self._last_words])

    async def _pass_on(self, errors: asyncio.StreamReader) -> None:
        async for line in errors:
            self._last_words.append(line.decode(errors="replace").rstrip())
            _log.warning("%s", self._last_words[-1])


class Server:
    """A server's `/api/host`."""

    def __init__(self, url: str, token: str | None, tls: ssl.SSLContext | None) -> None:
        self._url = parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise ValueError("a server's URL is http[s]://HOST[:PORT][/PATH]")
        if token is not None and not (token.isascii() and token.isprintable()):
            raise ValueError("a token is one line of ASCII")
        self._token = token
        self._tls = (tls or ssl.create_default_context()) if parts.scheme == "https" else None
        self._port = parts.port or (443 if self._tls else 80)

    async def open(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                reader, self._output = await asyncio.open_connection(
                    self._url.hostname, self._port, ssl=self._tls, limit=_LINE_BYTES_MAX
                )
                try:
                    _keep_alive(self._output.get_extra_info("socket"))
                    await self._upgrade(reader)
                except BaseException:
                    self._output.close()
                    raise
        except (OSError, EOFError) as error:
            message = f"cannot reach {self._url.netloc}: {str(error) or 'it does not answer'}"
            raise TurnsealError("disconnected", message) from error
        return reader, self._output

    async def close(self) -> str:
        self._output.close()
        with suppress(OSError):
            await self._output.wait_closed()
        return f"the connection to {self._url.netloc} ended"

    async def _upgrade(self, reader: asyncio.StreamReader) -> None:
        head = [
            f"GET {self._url.path.rstrip('/')}/api/host HTTP/1.1",
            f"Host: {self._url.netloc}",
            "Connection: Upgrade",
            "Upgrade: turnseal-rpc",
        ]
        if self._token is not None:
            head.append(f"Authorization: Bearer {self._token}")
        self._output.write("\r\n".join([*head, "", ""]).encode())
        answer = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
        status = answer.splitlines()[0].partition(" ")[2]
        if status.startswith(("401", "403")):
            message = f"{self._url.netloc} answered {status}; it takes an admin's token"
            raise TurnsealError("forbidden", message)
        if not status.startswith("101"):
            message = f"{self._url.netloc} answered {status}; a proxy must pass the upgrade on"
            raise TurnsealError("disconnected", message)


def _keep_alive(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _TCP_OPTIONS.items():
        with suppress(AttributeError, OSError):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
