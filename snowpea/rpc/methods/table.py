"""Every method by name. A module is loaded when one of its methods is first called."""

import functools
import importlib
import os
from typing import Any

from snowpea.rpc.methods.base import Method

_FIRST = ("system", "sessions")  # all that a plain turn calls
# Each of these holds several families, so they are loaded together. Any other is named for its own.
MIXED = ("models", "permissions", "catalog", "settings", "backends")
_FAMILY_ALIASES = {"schedule": "job"}

Table = dict[str, type[Method[Any]]]


def find(name: str) -> type[Method[Any]] | None:
    if found := _table(_FIRST).get(name):
        return found
    family = name.partition(".")[0]
    family = _FAMILY_ALIASES.get(family, family)
    modules = tuple(each for each in _others() if each.partition("_")[0] == family)
    return _table(modules).get(name) or _table(MIXED).get(name)


def public_methods() -> Table:
    every = _table((*_FIRST, *MIXED, *_others()))
    return {name: each for name, each in every.items() if each.callers in ("clients", "both")}


@functools.cache
def _others() -> list[str]:
    names = {name[:-3] for name in os.listdir(os.path.dirname(__file__)) if name.endswith(".py")}
    return sorted(names - {"__init__", "base", "table", *_FIRST, *MIXED})


@functools.cache
def _table(modules: tuple[str, ...]) -> Table:
    return {
        name: value
        for module in modules
        for value in vars(importlib.import_module(f"{__package__}.{module}")).values()
        if isinstance(value, type) and hasattr(value, "method")
        for name in (value.method, value.alias)  # type: ignore[attr-defined]
        if name
    }
