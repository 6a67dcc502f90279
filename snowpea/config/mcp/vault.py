"""Keeps an entry's secrets in `credentials.json`, and only `${NAME}` in its file."""

import os
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from snowpea.config.files import Document, merged
from snowpea.config.mcp.entry import Entry, as_text
from snowpea.config.mcp.launch import Origin
from snowpea.config.mcp.secrets import replaced, secret_in, secrets_in_arguments, secrets_in_url
from snowpea.config.projects.trust import identity_of
from snowpea.config.settings.credentials import Credential

Credentials = Mapping[str, Credential]


def owner(origin: Origin, root: str | None) -> str:
    """How the names of a server's credentials begin. Worktrees share them."""
    place = origin.scope
    if root and origin.scope == "project":
        place = os.path.join(identity_of(root), os.path.relpath(origin.path, root))
    return f"mcp:{place}:{origin.name}:"


def variables(credentials: Credentials, owner: str, entry: Entry) -> dict[str, str]:
    """A stored secret goes only to the URL or the command that it was stored with."""
    return {
        name.removeprefix(owner): credential.token
        for name, credential in credentials.items()
        if name.startswith(owner) and credential.base_url == target_of(entry)
    }


def target_of(entry: Entry) -> str:
    return entry.command if entry.transport == "stdio" else entry.url


def take_secrets(server: str, written: Document, entry: Entry) -> tuple[Document, dict[str, str]]:
    """The entry with a variable in place of each secret, and the values of those."""
    taken: dict[str, str] = {}

    def reference(label: str, secret: str) -> str:
        name = re.sub(r"\W", "_", f"MCP_{server}_{label}", flags=re.ASCII).upper()
        while f"${{{name}}}" in str(written) or taken.setdefault(name, secret) != secret:
            name += "_"
        return f"${{{name}}}"

    def without(label: str, value: Any, secrets: list[str]) -> Any:
        text = replaced(as_text(value), secrets, partial(reference, label))
        return value if text == as_text(value) else text

    in_arguments = secrets_in_arguments([as_text(each) for each in entry.args])
    fields: Document = {
        key: {k: without(k, v, [secret_in(k, as_text(v))]) for k, v in values.items()}
        for key, values in (("env", entry.env), ("headers", entry.headers))
    }
    fields["args"] = [without("KEY", each, in_arguments) for each in entry.args]
    fields["url"] = without("KEY", entry.url, secrets_in_url(entry.url))
    return written | {key: value for key, value in fields.items() if value}, taken


def with_secrets_of_settings(credentials: Credentials, server: str, written: Any) -> Any:
    """Put back what was moved out of `mcp.servers`, as out of all settings."""
    prefix = f"mcp.servers.{server}."
    for name, credential in credentials.items():
        field, _, key = name.removeprefix(prefix).partition(".")
        if name.startswith(prefix) and key and isinstance(written, dict):
            written = merged(written, {field: {key: credential.token}})
    return written
