"""The servers that `claude mcp add` wrote to `~/.claude.json`, among Claude Code's other state."""

import functools
import json
import os
from typing import Any

import msgspec
from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document, check_document
from snowpea.config.projects.trust import identity_of


class _Scope(Struct, rename="camel"):
    mcp_servers: dict[str, Any] | None = None
    disabled_mcp_servers: list[str] | None = None


class _State(_Scope):
    projects: dict[str, Any] = {}


def claude_entries(path: str, root: str | None) -> tuple[Document, Document]:
    """By name, and not yet checked: those for every project, and those for this one."""
    if not os.path.isfile(path):
        return {}, {}
    try:
        return _entries(path, os.stat(path).st_ctime_ns, (identity_of(root), root) if root else ())
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}") from None


@functools.lru_cache(maxsize=64)
def _entries(path: str, changed_at: int, roots: tuple[str, ...]) -> tuple[Document, Document]:
    """The rest of the file may be megabytes of old prompts, so only the servers are checked."""
    with open(path, "rb") as file:
        state = msgspec.convert(json.loads(file.read().strip() or "{}"), _State)
    here = [msgspec.convert(state.projects.get(root) or {}, _Scope) for root in roots]
    disabled = {name for each in here for name in each.disabled_mcp_servers or ()}

    def entries(*scopes: _Scope) -> Document:
        found = {name: each for x in scopes for name, each in (x.mcp_servers or {}).items()}
        check_document(found)
        off = (name for name in disabled if isinstance(found.get(name), dict))
        return found | {name: found[name] | {"disabled": True} for name in off}

    return entries(state), entries(*here)
