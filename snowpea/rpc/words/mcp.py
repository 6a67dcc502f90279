"""Carries out a verb by the methods of `mcp.*`, and puts the result in words."""

import shlex
from argparse import Namespace
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from snowpea.config.errors import ConfigError
from snowpea.config.text import in_columns, one_line
from snowpea.rpc.words.mcp_grammar import VERBS, Grammar

Json = dict[str, Any]
Send = Callable[[str, Json], Awaitable[Any]]

_brief = partial(one_line, width=70)


class Report(NamedTuple):
    text: str
    result: object = None
    ok: bool = True


async def carry_out(program: str, words: list[str], send: Send) -> Report:
    verb = words[0].lower()
    if verb in ("help", "--help", "-h"):
        return Report(_table([(f"{program} {v} {o}", text) for v, (o, text) in VERBS.items()]))
    if verb not in VERBS:
        raise ConfigError(f"{program} takes one of: {', '.join(VERBS)}")
    grammar = Grammar(program, verb)
    options = grammar.parse(words[1:])
    return Report(grammar.format_help()) if options.help else await run(verb, options, send)


async def run(verb: str, options: Namespace, send: Send) -> Report:
    named = {"name": getattr(options, "name", None), "scope": options.scope}
    match verb:
        case "list":
            listed = await send("mcp.list", {})
            return Report(_listing(listed["servers"], listed["warnings"]), listed)
        case "get":
            return await _get(options, send)
        case "add" | "add-json":
            return await _add(options, send)
        case "remove":
            return Report(f"Removed {options.name}.", await send("mcp.remove", named))
        case "test":
            return await _test(options, send)
        case "configure" if not options.entry:
            return await _get(options, send)
        case "configure":
            change = {"patch": options.entry, "force": options.force}
            return Report(f"Changed {options.name}.", await send("mcp.update", named | change))
        case "enable" | "disable":
            patch = {"disabled": verb == "disable" or None}
            result = await send("mcp.update", named | {"patch": patch})
            return Report(f"{options.name} is {verb}d.", result)
        case "reload":
            result = await send("mcp.reload", {"name": options.name})
            rows = (await send("mcp.list", {}))["servers"]
            reloaded = [row for row in rows if options.name in (None, row["name"])]
            return Report(_listing(reloaded, []), result, result["ok"])
    presets = await send("mcp.catalog", {})
    cells = [(each["id"], each["description"], *each["needs"][:1]) for each in presets["entries"]]
    return Report(_table([("PRESET", "WHAT IT DOES", "NEEDS"), *cells]), presets)


async def _add(options: Namespace, send: Send) -> Report:
    params = options.entry | {"name": options.name, "scope": options.scope, "force": options.force}
    params |= {"test": not options.no_test, "preset": getattr(options, "preset", None)}
    added = await send("mcp.add", params)
    tools = f", with {_count(added['tools'])}" if added["state"] == "ready" else ""
    lines = [f"Added {options.name} to {added['path']}{tools}.", added["error"], *added["warnings"]]
    return Report("\n".join(filter(None, lines)), added)


async def _get(options: Namespace, send: Send) -> Report:
    listed = await send("mcp.list", {})
    rows = [row for row in listed["servers"] if row["name"] == options.name]
    row = next((row for row in rows if options.scope in (None, row["scope"])), None)
    if row is None:
        raise ConfigError(
            "; ".join([f"there is no MCP server {options.name!r}", *listed["warnings"]])
        )
    facts = {
        "name": row["name"],
        "file": f"{row['path']} ({row['scope']})",
        row["transport"]: _target(row),
        "cwd": row["cwd"],
        "env": ", ".join(row["envKeys"]),
        "headers": ", ".join(row["headerKeys"]),
        "state": _state(row),
        "error": row["error"],
        "warnings": "; ".join(row["warnings"]),
        "permission": row["permission"],
        "only": ", ".join(row["toolsInclude"]),
        "never": ", ".join(row["toolsExclude"]),
    }
    commands = [each | {"name": f"/{each['name']}"} for each in row["prompts"]]
    sections = [_table([fact for fact in facts.items() if fact[1]])]
    sections += map(_offered, filter(None, (row["tools"], commands)))
    return Report("\n\n".join(sections), row)


async def _test(options: Namespace, send: Send) -> Report:
    params = options.entry | {
        "name": options.name,
        "scope": options.scope,
        "preset": options.preset,
    }
    if options.name or options.entry or options.preset:
        tested = await send("mcp.test", params)
        text = f"{_verdict(options.name or 'It', tested)}\n{_offered(tested['tools'])}"
        return Report(text.strip(), tested, tested["ok"])
    results = []
    for row in (await send("mcp.list", {}))["servers"]:
        if not row["disabled"] and options.scope in (None, row["scope"]):
            named = {"name": row["name"], "scope": row["scope"]}
            results.append(named | await send("mcp.test", named))
    text = "\n".join(_verdict(each["name"], each) for each in results) or _listing([], [])
    return Report(text, {"servers": results}, all(each["ok"] for each in results))


def _verdict(name: str, tested: Json) -> str:
    return (
        tested["error"]
        or f"{name} answered in {tested['elapsedMs']} ms, with {_count(tested['tools'])}."
    )


def _listing(rows: list[Json], warnings: list[str]) -> str:
    cells = [
        (row["name"], row["scope"], _state(row), str(row["toolCount"] or "-"), _brief(_target(row)))
        for row in rows
    ]
    remarks = [
        f"{row['name']}: {remark}"
        for row in rows
        for remark in filter(None, [row["error"], *row["warnings"]])
    ]
    table = _table([("NAME", "SCOPE", "STATE", "TOOLS", "SERVER"), *cells])
    none = "There are no MCP servers. Add one with: snowpea mcp add NAME -- COMMAND"
    return "\n".join([table if rows else none, *remarks, *warnings])


def _state(row: Json) -> str:
    return "disabled" if row["disabled"] else str(row["state"])


def _target(row: Json) -> str:
    if row["transport"] != "stdio":
        return str(row["url"])
    return shlex.join([row["command"], *row["args"]]) if row["command"] else ""


def _offered(items: list[Json]) -> str:
    return _table([(f"  {each['name']}", _brief(each["description"])) for each in items])


def _count(tools: list[Json]) -> str:
    return f"{len(tools)} tool{'' if len(tools) == 1 else 's'}"


def _table(rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(in_columns(rows))
