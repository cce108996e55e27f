"""What LangGraph's serializer writes, as JSON in which text stays text.

The serializer writes MessagePack. What JSON lacks becomes an object with one key that starts with
`$`, so loading still goes through the serializer and its list of allowed types.
"""

import math
from base64 import b64decode, b64encode
from typing import Any

import ormsgpack

Typed = tuple[str, bytes]

_OPTIONS = ormsgpack.OPT_NON_STR_KEYS


def to_json(typed: Typed) -> Any:
    kind, data = typed
    if kind == "msgpack":
        return _unpack(data)
    return None if kind == "null" else {"$typed": [kind, _spell(data)]}


def from_json(tree: Any) -> Typed:
    match tree:
        case None:
            return "null", b""
        case {"$typed": [kind, data]}:
            return kind, _restore(data)
    return "msgpack", _pack(tree)


class _Extension:
    def __init__(self, code: int, data: bytes) -> None:
        self.code = code
        self.data = data


def _unpack(data: bytes) -> Any:
    return _spell(ormsgpack.unpackb(data, ext_hook=_Extension, option=_OPTIONS))


def _pack(tree: Any) -> bytes:
    return ormsgpack.packb(_restore(tree), option=_OPTIONS)


def _spell(value: object) -> Any:
    match value:
        case dict() if all(isinstance(key, str) and key[:1] != "$" for key in value):
            return {key: _spell(member) for key, member in value.items()}
        case dict():
            return {"$map": [[_spell(key), _spell(member)] for key, member in value.items()]}
        case list() | tuple():
            return [_spell(member) for member in value]
        case _Extension():
            return {"$ext": [value.code, _unpack(value.data)]}
        case float() if not math.isfinite(value):
            return {"$float": str(value)}
        case bytes() | bytearray():
            try:
                return {"$utf8": value.decode()}
            except UnicodeDecodeError:
                return {"$base64": b64encode(value).decode()}
    return value


def _restore(tree: Any) -> Any:
    if isinstance(tree, list):
        return [_restore(member) for member in tree]
    if not isinstance(tree, dict):
        return tree
    match next(iter(tree.items()), None):
        case "$map", pairs:
            return {_as_key(_restore(key)): _restore(member) for key, member in pairs}
        case "$ext", [code, inner]:
            return ormsgpack.Ext(code, _pack(inner))
        case "$float", text:
            return float(text)
        case "$utf8", text:
            return text.encode()
        case "$base64", text:
            return b64decode(text)
    return {key: _restore(member) for key, member in tree.items()}


def _as_key(value: object) -> object:
    return tuple(map(_as_key, value)) if isinstance(value, list) else value
