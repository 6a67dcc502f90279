"""What a headless run reads from its surroundings, and sends to the daemon."""

from __future__ import annotations

import json
import os

from snowpea.cli.exits import UsageError
from snowpea.cli.terminal import YELLOW, complain
from snowpea.config.limits import MAX_ATTACHED_BYTES, MAX_PROMPT_CHARS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace

    from snowpea.client.connection import Connection, Json

MAX_SCHEMA_BYTES = 2**20


def environment() -> dict[str, str]:
    env = dict(os.environ)
    for name in [name for name in env if not _is_text(name + env[name])]:
        complain(f"{name} is not valid UTF-8, so commands do not get it", YELLOW)
        del env[name]
    return env


def terms(options: Namespace, can_ask: bool) -> Json:
    umask = os.umask(0)
    os.umask(umask)
    return {
        "env": environment(),
        "umask": umask,
        "headless": True,
        "canAsk": can_ask,
        "trust": options.trust,
        "backend": options.backend,
        "allow": options.allow,
        "deny": options.deny,
        "addDirs": [absolute_directory(path) for path in options.add_dir],
    }


def prompt_params(options: Namespace) -> Json:
    if [options.prompt, options.output_schema, *options.attach].count("-") > 1:
        raise UsageError("standard input can be read only once")
    text = options.prompt
    if text == "-":
        text = _read("-", 4 * MAX_PROMPT_CHARS).decode("utf-8-sig", "replace").replace("\r\n", "\n")
    if len(text) > MAX_PROMPT_CHARS:
        raise UsageError(f"the prompt is longer than {MAX_PROMPT_CHARS} characters")
    return {
        "text": text,
        "attachments": _attachments(options.attach),
        "steer": options.steer,
        "maxRounds": options.max_rounds,
        "maxTokens": options.max_tokens,
        "maxCost": options.max_cost,
        "outputSchema": None if options.output_schema is None else _schema(options.output_schema),
    }


def absolute_directory(path: str) -> str:
    if not path:
        raise UsageError("the directory's name is empty")
    try:
        full = os.path.realpath(os.path.expanduser(path))
    except OSError:
        raise UsageError("the current directory no longer exists") from None
    if not _is_text(full):
        raise UsageError(f"the path {full!r} is not valid UTF-8")
    return full


def _attachments(paths: list[str]) -> list[Json]:
    """Sent as data, so that a pipe such as `<(git diff)` works too."""
    attachments, room = [], MAX_ATTACHED_BYTES
    for path in paths:
        import binascii

        data = _read(path, MAX_ATTACHED_BYTES)
        if (room := room - len(data)) < 0:
            raise UsageError(f"the attachments are over {MAX_ATTACHED_BYTES >> 20} MiB")
        name = "stdin" if path == "-" else os.path.basename(path)[-200:]
        attachments.append({"name": name, "data": binascii.b2a_base64(data).decode()})
    return attachments


def _schema(path: str) -> object:
    try:
        schema = json.loads(_read(path, MAX_SCHEMA_BYTES))
        json.dumps(schema, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(schema, dict):
        raise UsageError(f"{path} must hold a JSON Schema, which is an object")
    return schema


def _read(path: str, limit: int) -> bytes:
    name = "standard input" if path == "-" else path
    try:
        with open(
            0 if path == "-" else os.path.expanduser(path), "rb", closefd=path != "-"
        ) as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
    if len(data) > limit:
        raise UsageError(f"{name} is larger than the limit of {limit} bytes")
    return data


def _is_text(value: str) -> bool:
    return value.isascii() or value.encode(errors="replace").decode() == value


def latest_session(connection: Connection, directory: str) -> str:
    workdir = absolute_directory(directory)
    listed = connection.call("session.list", includeClosed=True, workdir=workdir, latest=True)
    if not listed["sessions"]:
        raise UsageError(f"there is no session in {workdir} to continue")
    return str(listed["sessions"][0]["sessionId"])
