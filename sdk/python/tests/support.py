"""What several test files need."""

import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from json import loads

import pytest

from turnseal import TurnsealError

# The audit reports this, though it only ever reaches a stand-in for the shell.
RISKY = "git push --force origin main"
SECRET = "ghp_" + "q7Lm2Xv9Rt4Kp8Zs1Nw6Bd3Hj5Fy0GcUaEi7"


def refused(*kinds):
    return pytest.raises(TurnsealError, check=lambda error: error.kind in kinds)


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


def make_repository(folder):
    folder.mkdir()
    (folder / "notes.txt").write_text("first")
    git(folder, "init", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "First")
    return folder


@contextmanager
def mock_model(answer):
    """Serves `answer(path, request)`, a media type and a body, on loopback. Gives the URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = loads(self.rfile.read(int(self.headers["content-length"])))
            media_type, body = answer(self.path, request)
            self.send_response(200)
            self.send_header("content-type", media_type)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
