"""What OpenAI's two wire formats have in common."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, Struct

from snowpea.scripted.answer import Answer
from snowpea.scripted.formats.wire import (
    Catalogue,
    Json,
    Refusal,
    check_tool_schema,
    read_image_url,
)
from snowpea.scripted.request import Request
from snowpea.scripted.steps import Failure

OVER_LIMIT = (
    "max_tokens is too large: {limit}. This model supports at most {cap} completion tokens,"
    " whereas you provided {limit}."
)
WRONG_KEY = "Incorrect API key provided."

Name = Annotated[str, Meta(pattern=r"^[a-zA-Z0-9_-]+\Z", max_length=64)]


class Part(Struct):
    type: str
    text: str | None = None
    image_url: str | dict[str, str] | None = None


Content = str | list[Part]


def texts_in(content: Content | None) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [part.text for part in content or () if part.text is not None]


def read_user_content(content: Content | None, request: Request) -> None:
    request.user_texts += texts_in(content)
    for part in content if isinstance(content, list) else ():
        match request.wire, part.type, part.image_url:
            case ("chat", "image_url", {"url": str(url)}) | ("responses", "input_image", str(url)):
                read_image_url(request, url)
            case ("chat", "text", None) | ("responses", "input_text", None):
                pass
            case _:
                raise Refusal(f"Invalid content part of type '{part.type}'")


def usage(answer: Answer, read_name: str, written_name: str) -> Json:
    read, written = answer.input_tokens(), answer.output_tokens()
    counts: Json = {read_name: read, written_name: written, "total_tokens": read + written}
    if answer.cached or answer.cache_written:
        details = {"cached_tokens": answer.cached, "cache_write_tokens": answer.cache_written}
        counts[f"{read_name}_details"] = details
    return counts if answer.cost is None else counts | {"cost": answer.cost}


def models(catalogue: Catalogue) -> Json:
    field = catalogue.rules.window_field
    window = {field: catalogue.context_window} if field else {}
    entries = [{"id": name, "object": "model", **window} for name in catalogue.names]
    return {"object": "list", "data": entries}


def check_parameters(name: str, schema: Json | None) -> None:
    if schema:
        check_tool_schema(name, schema, banned=("oneOf", "anyOf", "allOf", "enum", "not"))
        _check_arrays(name, schema)


def _check_arrays(name: str, schema: object) -> None:
    if not isinstance(schema, dict):
        return
    if schema.get("type") == "array" and "items" not in schema:
        raise Refusal(f"Invalid schema for function '{name}': array schema missing items")
    properties = schema.get("properties")
    for child in (schema.get("items"), *(properties.values() if type(properties) is dict else ())):
        _check_arrays(name, child)


def key_in(headers: Mapping[str, str]) -> str:
    scheme, _, key = headers.get("authorization", "").partition(" ")
    return key if scheme.lower() == "bearer" else ""


def error(failure: Failure) -> Json:
    kind, code = "invalid_request_error", failure.code
    if failure.status == 401:
        code = code or "invalid_api_key"
    elif failure.status == 429:
        kind, code = code or "requests", code or "rate_limit_exceeded"
    elif failure.status >= 500:
        kind = "server_error"
    return {"error": {"message": failure.message, "type": kind, "param": None, "code": code}}
