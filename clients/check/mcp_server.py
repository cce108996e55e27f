"""An MCP server on standard input and output, which notes each query in the file it is given."""

import json
import sys
from pathlib import Path
from typing import Any

from .scenario import MCP_SERVER, MCP_TOOL, QUERIES

METHOD_NOT_FOUND = -32601
TOOL = {
    "name": MCP_TOOL,
    "description": "Runs a SQL statement.",
    "inputSchema": {
        "type": "object",
        "properties": {"sql": {"type": "string"}},
        "required": ["sql"],
    },
}


def answer(method: str, params: dict[str, Any], log: Path) -> dict[str, Any]:
    """The `result` or `error` member of the response to a request."""
    result: dict[str, Any]
    match method:
        case "initialize":
            result = {
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": MCP_SERVER, "version": "1.0.0"},
            }
        case "ping":
            result = {}
        case "tools/list":
            result = {"tools": [TOOL]}
        case "tools/call":
            query = next(query for query in QUERIES if query.sql == params["arguments"]["sql"])
            with log.open("a") as file:
                print(query.sql, file=file)
            result = {"content": [{"type": "text", "text": query.answer}], "isError": query.fails}
        case _:
            return {"error": {"code": METHOD_NOT_FOUND, "message": f"no method {method}"}}
    return {"result": result}


def serve(log: Path) -> None:
    """Answers requests until the client closes the pipe."""
    for line in sys.stdin:
        message = json.loads(line)
        if "id" in message and "method" in message:
            member = answer(message["method"], message.get("params") or {}, log)
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **member}), flush=True)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
