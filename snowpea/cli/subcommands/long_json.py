"""Megabytes of JSON, which `print_json` would decode, encode and indent in Python."""

import codecs
import json
from typing import Any, TypedDict

import msgspec


class _Message(TypedDict, total=False):
    id: Any
    method: str
    error: Any
    result: dict[str, msgspec.Raw]


# For a connection whose results are only printed: their members stay as the daemon wrote them.
decode_shallowly = msgspec.json.Decoder(_Message).decode


def indented(value: object) -> str:
    """In ASCII, like all other JSON that we print."""
    codecs.register_error("json", _escaped)
    plain = msgspec.json.encode(value).decode().encode("ascii", "json")
    return msgspec.json.format(plain.replace(b"\x7f", rb"\u007f")).decode()


def _escaped(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end
