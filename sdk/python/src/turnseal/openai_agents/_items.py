"""Items of the Responses API, as the events that reports read."""

from collections.abc import Mapping
from typing import Any
from uuid import uuid4

from .. import protocol as p
from .._adapting.calls import tool_call, usage

AGENT = "openai-agents"

Item = Mapping[str, Any]

# The provider runs these, and gives the result with the call.
_HOSTED = {
    "code_interpreter_call",
    "file_search_call",
    "image_generation_call",
    "mcp_call",
    "web_search_call",
}
# By default, this is all that the SDK's history shows of a refusal and of an exception.
_DECLINED = "Tool execution was not approved."
_RAISED = "An error occurred while running the tool."


def kind_of(item: Item) -> str:
    """The item's type, or for a message its role."""
    kind: str = item.get("type") or "message"
    return str(item.get("role")) if kind == "message" else kind


def is_local_call(item: Item) -> bool:
    """Whether it is a call whose result is an item of its own."""
    return kind_of(item).endswith("_call") and kind_of(item) not in _HOSTED


def is_result(item: Item) -> bool:
    return kind_of(item).endswith("_call_output")


def text_of(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, Mapping):
        return str(content.get("text") or content.get("refusal") or "")
    return "" if content is None else str(content)


def describe(item: Item) -> list[p.EventInput]:
    """The events for anything but a prompt, which starts a turn."""
    id = uuid4().hex
    if kind_of(item).endswith("_call"):
        return _call(item)
    if is_result(item):
        return [_result(item)]
    match kind_of(item):
        case "assistant" if text := text_of(item.get("content")):
            return [{"type": "item", "id": id, "kind": "assistant_message", "text": text}]
        case "reasoning" if text := text_of(item.get("summary") or item.get("content")):
            return [{"type": "item", "id": id, "kind": "reasoning", "text": text}]
        case "compaction":
            return [{"type": "item", "id": id, "kind": "compaction"}]
    return []


def from_chat(message: Item) -> list[Item]:
    """The items for a message of the Chat Completions API, or for a whole response."""
    if "output" in message:
        return list(message["output"])
    if message.get("role") == "tool":
        result = {"call_id": message.get("tool_call_id"), "output": message.get("content")}
        return [{"type": "function_call_output", **result}]
    calls = [
        {"type": "function_call", "call_id": call.get("id"), **(call.get("function") or {})}
        for call in message.get("tool_calls") or []
    ]
    return [message, *calls]


def tokens(response: str, model: str | None, counts: Mapping[str, Any]) -> p.EventInput:
    details = dict(counts.get("input_tokens_details") or {})
    return usage(
        response,
        model,
        prompt=counts.get("input_tokens") or 0,
        output=counts.get("output_tokens") or 0,
        cache_read=details.get("cached_tokens") or 0,
        cache_write=details.get("cache_write_tokens") or 0,
    )


def _call(item: Item) -> list[p.EventInput]:
    id = item.get("call_id") or item.get("id") or uuid4().hex
    fields = ("arguments", "action", "operation", "input", "queries", "code")
    arguments = next((item[field] for field in fields if item.get(field) is not None), None)
    call = tool_call(id, item.get("name") or kind_of(item).removesuffix("_call"), arguments)
    return [call, _result({**item, "call_id": id})] if kind_of(item) in _HOSTED else [call]


def _result(item: Item) -> p.EventInput:
    output, exit_code = item.get("output"), None
    if kind_of(item) == "shell_call_output" and isinstance(output, list):
        codes = [(ran.get("outcome") or {}).get("exit_code") for ran in output]
        exit_code = next(filter(None, codes), codes[-1] if codes else None)
        output = [ran.get(stream) for ran in output for stream in ("stdout", "stderr")]
    text = text_of(output)
    status: p.ItemStatus = "completed"
    if text.startswith(_DECLINED):
        status, exit_code = "declined", None
    elif exit_code or text.startswith(_RAISED) or item.get("status") in ("failed", "incomplete"):
        status = "failed"
    return {
        "type": "item_updated",
        "id": item.get("call_id") or item.get("id") or "",
        "status": status,
        "output": text,
        "exit_code": exit_code,
    }
