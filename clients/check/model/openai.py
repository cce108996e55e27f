"""OpenAI's Responses API."""

import json
from collections.abc import Iterator

from .api import REASONING_TOKENS, Call, Json, Reply, Request


class Responses:
    """`POST /v1/responses`."""

    bills_cache_writes = True

    def read(self, path: str, body: Json) -> Request | None:
        if not path.endswith("/responses"):
            return None
        items = body["input"]
        # A subagent's task is not in a part of text, but in one that is nominally encrypted.
        told = (
            json.dumps(item["content"])
            for item in items
            if item.get("role") == "user" or item.get("type") == "agent_message"
        )
        tools = frozenset(name for holder in [body, *items] for name in _tools(holder))
        return Request(body["model"], tools, "\n".join(told))

    def events(self, reply: Reply) -> Iterator[Json]:
        response = self.whole(reply)
        [item] = response["output"]
        yield {"type": "response.created", "response": {"id": response["id"]}}
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
        yield {"type": "response.completed", "response": response}

    def whole(self, reply: Reply) -> Json:
        tokens = reply.tokens
        given = tokens.input + tokens.cache_read + tokens.cache_write
        return {
            "id": f"resp_{reply.id}",
            "model": reply.model,
            "status": "completed",
            "output": [_item(reply)],
            "usage": {
                "input_tokens": given,
                "input_tokens_details": {
                    "cached_tokens": tokens.cache_read,
                    "cache_write_tokens": tokens.cache_write,
                },
                "output_tokens": tokens.output,
                "output_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
                "total_tokens": given + tokens.output,
            },
        }


def _tools(holder: Json) -> Iterator[str]:
    """Tools are offered by the request, by its items, and within namespaces."""
    for tool in holder.get("tools") or []:
        yield tool.get("name", tool["type"])
        yield from _tools(tool)


def _item(reply: Reply) -> Json:
    call = reply.content
    if not isinstance(call, Call):
        content = [{"type": "output_text", "text": call}]
        return {"type": "message", "id": f"msg_{reply.id}", "role": "assistant", "content": content}
    item = {"call_id": f"call_{reply.id}", "name": call.tool, "status": "completed"}
    if call.namespace:
        item["namespace"] = call.namespace
    if isinstance(call.input, str):
        return item | {"type": "custom_tool_call", "id": f"ctc_{reply.id}", "input": call.input}
    arguments = json.dumps(call.input)
    return item | {"type": "function_call", "id": f"fc_{reply.id}", "arguments": arguments}
