"""OpenAI's Chat Completions API, which most other providers offer too."""

import json
from collections.abc import Iterator

from .api import REASONING_TOKENS, Call, Json, Reply, Request, text_of


class ChatCompletions:
    """`POST /v1/chat/completions`."""

    bills_cache_writes = False

    def read(self, path: str, body: Json) -> Request | None:
        if not path.endswith("/chat/completions"):
            return None
        told = (text_of(turn["content"]) for turn in body["messages"] if turn["role"] == "user")
        tools = frozenset(tool["function"]["name"] for tool in body.get("tools", []))
        return Request(body["model"], tools, "\n".join(told))

    def events(self, reply: Reply) -> Iterator[Json]:
        completion = self.whole(reply)
        [choice] = completion["choices"]
        chunk = {"id": completion["id"], "object": "chat.completion.chunk", "model": reply.model}
        yield chunk | {"choices": [{"index": 0, "delta": choice["message"]}]}
        ending = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        yield chunk | {"choices": [ending]}
        yield chunk | {"choices": [], "usage": completion["usage"]}

    def whole(self, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "content": reply.content}
        reason = "stop"
        if isinstance(call := reply.content, Call):
            function = {"name": call.tool, "arguments": json.dumps(call.input)}
            entry = {"index": 0, "id": f"call_{reply.id}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [entry]}
            reason = "tool_calls"
        tokens = reply.tokens
        given = tokens.input + tokens.cache_read
        return {
            "id": f"chatcmpl-{reply.id}",
            "object": "chat.completion",
            "model": reply.model,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": given,
                "prompt_tokens_details": {"cached_tokens": tokens.cache_read},
                "completion_tokens": tokens.output,
                "completion_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
                "total_tokens": given + tokens.output,
            },
        }
