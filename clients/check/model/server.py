"""Serving the model on loopback."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from .api import Api, Json, Reply, Request


@contextmanager
def serve(api: Api, answer: Callable[[Request], Reply], log: Path) -> Iterator[str]:
    """Gives the URL of a server that lasts as long as the block, and logs each request."""
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            url = urlsplit(self.path)
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with lock, log.open("a") as file:
                print(json.dumps({"path": self.path, "body": body}), file=file)
                request = api.read(url.path, body)
                reply = answer(request) if request else None
            if reply is None:
                self.send_error(HTTPStatus.NOT_FOUND)
            elif body.get("stream") or "alt=sse" in url.query:
                self.send("text/event-stream", "".join(map(_frame, api.events(reply))))
            else:
                self.send("application/json", json.dumps(api.whole(reply)))

        def send(self, content_type: str, text: str) -> None:
            data = text.encode()
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, format: str, *args: object) -> None:
            """Requests are in the log."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _frame(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
