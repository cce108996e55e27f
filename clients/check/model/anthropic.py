"""Anthropic's Messages API."""

import json
from collections.abc import Iterator

from .api import Call, Json, Reply, Request, text_of


class Messages:
    """`POST /v1/messages`."""

    bills_cache_writes = True

    def read(self, path: str, body: Json) -> Request | None:
        if not path.endswith("/messages"):
            return None
        told = (text_of(turn["content"]) for turn in body["messages"] if turn["role"] == "user")
        tools = frozenset(tool["name"] for tool in body.get("tools", []))
        return Request(body["model"], tools, "\n".join(told))

    def events(self, reply: Reply) -> Iterator[Json]:
        message = self.whole(reply)
        [block] = message["content"]
        if isinstance(reply.content, Call):
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            empty = block | {"text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        # As with the real API, only the last event has the true count of output.
        usage = message["usage"] | {"output_tokens": 1}
        opening: Json = message | {"content": [], "stop_reason": None, "usage": usage}
        yield {"type": "message_start", "message": opening}
        yield {"type": "content_block_start", "index": 0, "content_block": empty}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
            "usage": message["usage"],
        }
        yield {"type": "message_stop"}

    def whole(self, reply: Reply) -> Json:
        block: Json
        if isinstance(call := reply.content, Call):
            call_id = f"toolu_{reply.id}"
            block = {"type": "tool_use", "id": call_id, "name": call.tool, "input": call.input}
        else:
            block = {"type": "text", "text": reply.content}
        return {
            "id": f"msg_{reply.id}",
            "type": "message",
            "role": "assistant",
            "model": reply.model,
            "content": [block],
            "stop_reason": "tool_use" if isinstance(call, Call) else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": reply.tokens.input,
                "output_tokens": reply.tokens.output,
                "cache_read_input_tokens": reply.tokens.cache_read,
                "cache_creation_input_tokens": reply.tokens.cache_write,
            },
        }
