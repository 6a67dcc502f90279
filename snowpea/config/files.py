"""Reading and writing the JSON files that users also edit by hand."""

import contextlib
import json
import os
import stat
from typing import Any

import msgspec

from snowpea.config.errors import ConfigError

MAX_FILE_BYTES = 2**20
MAX_DEPTH = 32

Document = dict[str, Any]


def read_document(path: str) -> Document:
    """The object in a JSON file. A missing or blank file holds an empty one."""
    try:
        text = read_text(path)
        document = json.loads(text, object_pairs_hook=_unique_keys) if text.strip() else {}
        check_document(document)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ConfigError(f"{path}: {place}: not valid JSON: {error.msg}") from None
    except UnicodeError:
        raise ConfigError(f"{path}: not valid UTF-8; save it as UTF-8") from None
    except RecursionError:
        raise ConfigError(f"{path}: nested deeper than {MAX_DEPTH} levels") from None
    except ValueError as error:
        raise ConfigError(f"{path}: {error}") from None
    return dict(document)


def read_text(path: str) -> str:
    """Raises OSError and UnicodeError too."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise ConfigError(f"{path}: not a regular file")
    if status.st_size > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: larger than {MAX_FILE_BYTES} bytes")
    with open(path, encoding="utf-8-sig") as file:
        return file.read()


def check_document(document: object) -> None:
    """Raise ValueError unless this could be written and read again."""
    if not isinstance(document, dict):
        raise ValueError("the top level must be an object")
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH):
        nested = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for items in nested for item in items if isinstance(item, dict | list)]
    if level:
        raise ValueError(f"nested deeper than {MAX_DEPTH} levels")
    if len(_text(document).encode()) > MAX_FILE_BYTES:
        raise ValueError(f"larger than {MAX_FILE_BYTES} bytes")


def check_savable(place: str, document: Document) -> None:
    try:
        check_document(document)
    except ValueError as error:
        raise ConfigError(f"{place} would be invalid: {error}") from None


def write_document(path: str, document: Document, mode: int = 0o600, *, sync: bool = True) -> None:
    check_savable(path, document)
    write_atomically(path, _text(document), mode, sync=sync)


def write_atomically(path: str, text: str, mode: int = 0o600, *, sync: bool = True) -> None:
    """Replace a file, or the target of a link, so that readers see all of it or none."""
    target = os.path.realpath(path)
    temporary = f"{target}.{os.getpid()}.tmp"
    with contextlib.suppress(OSError):
        mode &= os.stat(target).st_mode | stat.S_IRWXU  # what was kept from others stays so
    try:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, mode)
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            if sync:
                os.fsync(descriptor)
        os.replace(temporary, target)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise ConfigError(f"cannot write {path}: {error.strerror}") from None


def object_at(document: Document, *keys: str) -> Document:
    """Empty where a file that is not yet validated has none, or has something else."""
    for key in keys:
        document = found if isinstance(found := document.get(key), dict) else {}
    return document


def merged(document: Document, patch: Document) -> Document:
    """Objects merge, null deletes, and anything else replaces."""
    result = dict(document)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            old = result.get(key)
            result[key] = merged(old if isinstance(old, dict) else {}, value)
        else:
            result[key] = value
    return result


def _text(document: Document) -> str:
    compact = json.dumps(document, ensure_ascii=False, allow_nan=False)
    return msgspec.json.format(compact, indent=2) + "\n"  # json's own indenting is not in C


def _unique_keys(pairs: list[tuple[str, Any]]) -> Document:
    document: Document = {}
    for key, value in pairs:
        if key in document:
            raise ValueError(f"the key {key!r} appears twice in one object")
        document[key] = value
    return document
