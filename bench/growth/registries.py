"""What the product says that it has, and which of that no figure is about."""

import json

from bench.figures import Figure
from bench.growth.callers import CALLERS
from snowpea.cli.subcommands.app import build_app
from snowpea.rpc.methods.table import public_methods
from snowpea.workers.commands.registry import COMMANDS
from snowpea.workers.tools.kits import KIT_OF
from snowpea.workers.tools.registry import TOOLS

EXCUSED = {"snowpea desktop": "it runs until it is closed; see bench.desktop"}


def untimed(results):
    """By the file of results, so that the parts of the benchmark can be run one at a time."""
    parts = json.loads(results.read_text()) if results.exists() else {}
    parts.pop("untimed", None)
    timed = [
        figure["name"].replace(",", " ") for part in parts.values() for figure in part["figures"]
    ]
    missing = [
        name for name in _registered() if not any(each.startswith(f"{name} ") for each in timed)
    ]
    return [
        Figure("registered", len(_registered())),
        *(Figure(f"{name}: {EXCUSED[name]}", 1) for name in missing if name in EXCUSED),
        *(Figure(name, 1, limit=0) for name in missing if name not in EXCUSED),
    ]


def _registered():
    methods = sorted({each.method for each in public_methods().values()})  # without aliases
    return [
        *(f"{caller} {method}" for caller in CALLERS for method in methods),
        *_subcommands("snowpea", build_app()),
        "snowpea init",
        *(f"tool {name}" for name in (*TOOLS, *KIT_OF)),
        *(f"command /{name}" for name in COMMANDS),
    ]


def _subcommands(words, app):
    if not (names := [name for name in app if not name.startswith("-")]):
        yield words
    for name in names:
        yield from _subcommands(f"{words} {name}", app[name])
