"""Turns a hand-written document into typed settings, forgiving letter case."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec import inspect, structs

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document
from snowpea.config.permissions.rules import Rule

T = TypeVar("T")

# Only the fields that a document holds are described: all of them would delay the daemon's start.
_describe: Callable[[Any], inspect.Type] = functools.cache(inspect.type_info)


def validate(path: str, document: Document, schema: type[T], notices: list[str]) -> T:
    """Unknown keys are left alone, but those that look like typing mistakes join `notices`."""
    if not document:
        return schema()
    found: list[str] = []
    try:
        return msgspec.convert(_tidy_fields(document, schema, "", found), schema, strict=False)
    except (msgspec.ValidationError, ConfigError) as error:
        raise ConfigError(f"{path}: {str(error).replace('`$.', '`')}") from None
    finally:
        notices += [f"{path}: {notice}" for notice in found]


def spelled_as_known(document: Document, schema: type) -> Document:
    """The document with each known key in its proper spelling, so that a patch replaces it."""
    if not document:
        return {}
    return _tidy_fields(document, schema, "", None)


def _tidy(value: Any, kind: inspect.Type, place: str, notices: list[str] | None) -> Any:
    match kind, value:
        case inspect.UnionType(), _:
            for member in kind.types:
                value = _tidy(value, member, place, notices)
        case inspect.LiteralType(), str():
            if (word := value.strip().lower()) not in kind.values and notices is not None:
                choices = ", ".join(map(str, kind.values))
                raise ConfigError(f"{value[:100]!r} is not one of {choices} - at `{place[1:]}`")
            return word
        case inspect.ListType(), list():
            return [
                _tidy(item, kind.item_type, f"{place}[{index}]", notices)
                for index, item in enumerate(value)
            ]
        case inspect.DictType(), dict():
            return {
                key.lower() if place == ".providers" else key: _tidy(
                    item, kind.value_type, f"{place}.{key}", notices
                )
                for key, item in value.items()
                if item is not None or notices is None  # null is as good as absent
            }
        case inspect.StructType(), dict():
            value = _tidy_fields(value, kind.cls, place, notices)
            if notices is not None:
                _check_here(value, kind.cls, place)
        case inspect.StructType(), str() if kind.cls is Rule and notices is not None:
            try:
                return Rule.parse(value)
            except ConfigError as error:
                raise ConfigError(f"{error} - at `{place[1:]}`") from None
    return value


def _check_here(document: Document, schema: type, place: str) -> None:
    """From further up, msgspec would show each key of a mapping as `[...]`."""
    try:
        msgspec.convert(document, schema, strict=False)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `$")
        raise ConfigError(f"{cause} - at `{place[1:]}{path or '`'}") from None


def _tidy_fields(
    document: Document, schema: type, place: str, notices: list[str] | None
) -> Document:
    fields = _fields_of(schema)
    tidy: Document = {}
    for key, value in document.items():
        field = fields.get(folded(key))
        if field and field.encode_name in tidy:
            raise ConfigError(f"`{f'{place}.{field.encode_name}'[1:]}` is given twice")
        if field:
            name = field.encode_name
            tidy[name] = _tidy(value, _describe(field.type), f"{place}.{name}", notices)
            continue
        tidy[key] = value
        if notices is not None and (near := _nearest(folded(key), list(fields))):
            unknown = f"{place}.{key}"[1:]
            notices.append(f"unknown key `{unknown}`; did you mean `{fields[near].encode_name}`?")
    return tidy


@functools.cache
def _fields_of(schema: type) -> dict[str, structs.FieldInfo]:
    return {folded(field.encode_name): field for field in structs.fields(schema)}


def folded(key: str) -> str:
    return key.strip().lower().replace("_", "").replace("-", "")


def _nearest(key: str, known: list[str]) -> str | None:
    import difflib

    shortened = [
        name for name in known if len(key) > 3 and key in (name[: len(key)], name[-len(key) :])
    ]
    return next(
        iter(difflib.get_close_matches(key[:100], known, n=1, cutoff=0.8) or shortened), None
    )
