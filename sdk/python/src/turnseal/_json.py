"""JSON for the wire, and JSON as text within it."""

import json
import re

_SURROGATE = re.compile("[\ud800-\udfff]")

# It writes ASCII, so half of a surrogate pair travels as an escape.
encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def as_text(value: object) -> str:
    """JSON that can be searched in any script, and that the store gives back unchanged."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    return _SURROGATE.sub(lambda half: f"\\u{ord(half[0]):04x}", text)
