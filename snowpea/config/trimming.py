"""Imports libraries without the parts that a daemon's first turn does not use.

Others can still import what is left out.
"""

import importlib
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any


def import_msgspec() -> None:
    _import("msgspec", {"typing_extensions": None})


def import_httpcore() -> None:
    """It then runs on trio alone, so neither does httpx work under asyncio in this process."""
    _import("httpcore", dict.fromkeys(("anyio", "h2", "socksio")))


def import_trio() -> None:
    """It then has no DTLS, and its threads have no names in the kernel."""
    import ctypes.util

    # The real one would run `ldconfig`, for the sake of those names.
    real, ctypes.util.find_library = ctypes.util.find_library, lambda name: None
    try:
        later = {name: _Deferred(name) for name in ("ssl", "idna")}
        _import("trio", {"trio._dtls": _Hollow("trio._dtls"), **later})
    finally:
        ctypes.util.find_library = real


def _import(library: str, stand_ins: Mapping[str, ModuleType | None]) -> None:
    """None stands for a package that is not installed."""
    for name, stand_in in stand_ins.items():
        sys.modules.setdefault(name, stand_in)  # type: ignore[arg-type]
    try:
        importlib.import_module(library)
    finally:
        for name, stand_in in stand_ins.items():
            _withdraw(name, stand_in)


def _withdraw(name: str, stand_in: ModuleType | None) -> None:
    if name in sys.modules and sys.modules[name] is stand_in:
        del sys.modules[name]


class _Hollow(ModuleType):
    def __getattr__(self, name: str) -> None:
        return None


class _Deferred(ModuleType):
    """Loads on first use. With importlib's LazyLoader, `import` itself would count as one."""

    def __getattr__(self, name: str) -> Any:
        _withdraw(self.__name__, self)
        return getattr(importlib.import_module(self.__name__), name)
