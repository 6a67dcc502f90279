"""Imports libraries without the parts that no process of the daemon uses, for a quicker start."""

import importlib
import sys
from types import ModuleType

# Each library runs without these, which it would load only because they are installed.
_OPTIONAL = {"msgspec": ("typing_extensions",), "httpcore": ("anyio", "h2", "socksio")}


def import_trimmed(library: str) -> None:
    """Others can still import what is left out, but the library itself stays without it.

    So in the supervisor trio has no DTLS, and in a forked worker httpx cannot run under asyncio.
    """
    stand_ins: dict[str, ModuleType | None] = dict.fromkeys(_OPTIONAL.get(library, ()))
    if library == "trio":
        stand_ins["trio._dtls"] = _Hollow("trio._dtls")  # TLS over UDP
    absent = stand_ins.keys() - sys.modules.keys()
    sys.modules.update({name: stand_ins[name] for name in absent})  # type: ignore[misc]
    try:
        importlib.import_module(library)
    finally:
        for name in absent:
            del sys.modules[name]


class _Hollow(ModuleType):
    def __getattr__(self, name: str) -> None:
        return None
