"""What a wire format must provide, and the rules and encodings that the formats share."""

import base64
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec

from snowpea.scripted.answer import Answer
from snowpea.scripted.request import Image, Request
from snowpea.scripted.rules import Rules
from snowpea.scripted.steps import Failure

Json = dict[str, Any]
T = TypeVar("T")

PAGE_SIZE = 2  # small, so that clients must follow the pages
IMAGE_MAGIC = {
    "image/png": b"\x89PNG",
    "image/jpeg": b"\xff\xd8",
    "image/gif": b"GIF8",
    "image/webp": b"RIFF",
}


class Catalogue(NamedTuple):
    """A request for the list of models, and what there is to list."""

    query: Mapping[str, str]
    names: Sequence[str]
    context_window: int | None
    rules: Rules

    def page(self, after: str | None) -> tuple[Sequence[str], bool]:
        """The next names, and whether more follow."""
        start = self.names.index(after) + 1 if after in self.names else 0
        return self.names[start : start + PAGE_SIZE], start + PAGE_SIZE < len(self.names)


class Wire(Protocol):
    """Each format is a module with these names."""

    NAME: str
    OVERFLOW: str  # these three are its words for each refusal
    OVER_LIMIT: str
    WRONG_KEY: str

    def key_in(self, headers: Mapping[str, str]) -> str: ...

    def read(self, request: Request) -> None:
        """Fills in the request's conversation, or raises Refusal."""

    def stream(self, answer: Answer) -> Iterator[bytes]: ...

    def whole(self, answer: Answer) -> Json: ...

    def models(self, catalogue: Catalogue) -> Json: ...

    def error(self, failure: Failure) -> Json: ...


class Refusal(Exception):
    """The real vendor would not accept this request."""

    def __init__(self, message: str, status: int = 400, code: str | None = None) -> None:
        super().__init__(message)
        self.failure = Failure(status, message, code)


class Strict(msgspec.Struct, forbid_unknown_fields=True):
    """A part of a request in which the vendor refuses unknown fields."""


def parse(value: object, shape: type[T]) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise Refusal(str(error)) from None


def refuse_unknown_fields(body: Json, known: str) -> None:
    if unknown := body.keys() - known.split():
        raise Refusal(f"Unrecognized request argument supplied: {', '.join(sorted(unknown))}")


def refuse_repeats(values: Iterable[str], what: str) -> None:
    if repeated := [value for value, count in Counter(values).items() if count > 1]:
        raise Refusal(f"{what} must be unique: {', '.join(repeated)}")


def check_tool_schema(name: str, schema: Json, banned: Iterable[str]) -> None:
    if schema.get("type") != "object":
        raise Refusal(f"Invalid schema for tool '{name}': the top level must have type 'object'")
    for keyword in banned:
        if keyword in schema:
            raise Refusal(f"Invalid schema for tool '{name}': no {keyword} at the top level")


def check_effort(request: Request, field: str, effort: object, known: str) -> None:
    if effort is not None:
        if effort not in known.split():
            raise Refusal(f"Unsupported value: '{field}' does not support '{effort}'.")
        request.effort = str(effort)


def read_image(request: Request, mime_type: str, data: str) -> None:
    try:
        content = base64.b64decode(data, validate=True)
    except ValueError:
        raise Refusal("The image is not valid base64.") from None
    if mime_type not in IMAGE_MAGIC or not content.startswith(IMAGE_MAGIC[mime_type]):
        raise Refusal(f"Could not process image: its data is not of the type {mime_type}.")
    request.images.append(Image(mime_type, data))


def read_image_url(request: Request, url: str) -> None:
    if not (found := re.fullmatch(r"data:([^;]+);base64,(.*)", url)):
        raise Refusal("Invalid image URL: expected a base64-encoded data URL.")
    read_image(request, found[1], found[2])


class OpenCalls:
    """Tool calls that still wait for their result."""

    def __init__(self) -> None:
        self._ids: set[str] = set()

    def open(self, call_id: str) -> None:
        if call_id in self._ids:
            raise Refusal(f"Tool call ids must be unique: {call_id}")
        self._ids.add(call_id)

    def answer(self, call_id: str) -> None:
        if call_id not in self._ids:
            raise Refusal(f"The tool result for {call_id} answers no open tool call")
        self._ids.remove(call_id)

    def require_answered(self) -> None:
        if self._ids:
            ids = ", ".join(sorted(self._ids))
            raise Refusal(f"Tool calls must be followed at once by their results: {ids}")


def data_event(data: Json) -> bytes:
    return b"data: %b\n\n" % msgspec.json.encode(data)


def named_event(name: str, /, **fields: object) -> bytes:
    data = msgspec.json.encode({"type": name, **fields})
    return b"event: %b\ndata: %b\n\n" % (name.encode(), data)
