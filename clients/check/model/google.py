"""Google's Gemini API."""

import re
from collections.abc import Iterator

from .api import REASONING_TOKENS, Call, Json, Reply, Request, text_of

ROUTE = re.compile(r"/models/([^:]+):(?:streamG|g)enerateContent$")


class GenerateContent:
    """`POST /v1beta/models/MODEL:generateContent`, and its streaming twin."""

    bills_cache_writes = False

    def read(self, path: str, body: Json) -> Request | None:
        route = ROUTE.search(path)
        if route is None:
            return None
        told = (text_of(turn["parts"]) for turn in body["contents"] if turn["role"] == "user")
        tools = frozenset(
            function["name"]
            for tool in body.get("tools", [])
            for function in tool.get("functionDeclarations", [])
        )
        return Request(route[1], tools, "\n".join(told))

    def events(self, reply: Reply) -> Iterator[Json]:
        yield self.whole(reply)

    def whole(self, reply: Reply) -> Json:
        part: Json
        if isinstance(call := reply.content, Call):
            part = {"functionCall": {"name": call.tool, "args": call.input}}
        else:
            part = {"text": reply.content}
        tokens = reply.tokens
        given = tokens.input + tokens.cache_read
        content = {"role": "model", "parts": [part]}
        return {
            "responseId": reply.id,
            "modelVersion": reply.model,
            "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": given,
                "cachedContentTokenCount": tokens.cache_read,
                "candidatesTokenCount": tokens.output - REASONING_TOKENS,
                "thoughtsTokenCount": REASONING_TOKENS,
                "totalTokenCount": given + tokens.output,
            },
        }
