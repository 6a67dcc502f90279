import os
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from snowpea.cli import exits
from snowpea.cli.inputs import absolute_directory
from snowpea.cli.keyboard import confirm
from snowpea.cli.subcommands.calling import connected
from snowpea.cli.subcommands.common import Command, HomeOption, JsonOption, report
from snowpea.cli.terminal import YELLOW, complain, print_json, stderr, stdout
from snowpea.client.connection import DaemonError
from snowpea.config.home import Home
from snowpea.config.text import one_line
from snowpea.rpc.methods.skill import FETCH_PATIENCE_SEC

SUMMARY_WIDTH = 60

Json = dict[str, Any]
YesOption = Annotated[bool, Parameter(name=("--yes", "-y"), help="do not ask about what it runs")]
RegistryOption = Annotated[str | None, Parameter(help="in place of SNOWPEA_REGISTRY_URL")]


def list_skills(*, json: JsonOption = False, home: HomeOption = None) -> None:
    """List skills, commands, agents and plugins, and any that are broken."""
    listed = _call(home, "list")
    if json:
        return print_json(listed)
    rows = [(row["name"], row["kind"], row["source"], _summary(row)) for row in listed["skills"]]
    stdout.table([("NAME", "KIND", "SOURCE", "DESCRIPTION"), *rows])
    _warn(listed["problems"])


def search(
    *words: str,
    source: Annotated[list[str] | None, Parameter(help="only this marketplace")] = None,
    registry: RegistryOption = None,
    json: JsonOption = False,
    home: HomeOption = None,
) -> int:
    """Search the marketplaces and the registry."""
    found = _call(home, "search", registry, query=" ".join(words), sources=source or [])
    if json:
        print_json(found)
    elif found["skills"]:
        stdout.table(
            [
                (row["installSpec"], "installed" * row["installed"], _summary(row))
                for row in found["skills"]
            ]
        )
    else:
        stdout.line("Nothing matches. `snowpea skill sources add` adds a marketplace.")
    _warn([] if json else found["unavailable"])
    return exits.FAILED if found["unavailable"] and not found["skills"] else exits.OK


def install(
    source: Annotated[
        str,
        Parameter(help="a path, a git or archive URL, github:OWNER/REPO, or MARKETPLACE/PLUGIN"),
    ],
    /,
    *,
    yes: YesOption = False,
    registry: RegistryOption = None,
    json: JsonOption = False,
    home: HomeOption = None,
) -> int:
    """Install a plugin or a skill, showing what it will run."""
    result = _with_consent(home, "install", yes or json, registry=registry, source=source)
    if json:
        print_json(result)
    else:
        _show(result, "Installed")
    return exits.OK if result["ok"] else exits.FAILED


def update(
    *names: str, yes: YesOption = False, json: JsonOption = False, home: HomeOption = None
) -> int:
    """Install these plugins, or all, again from their sources."""
    wanted = names or [row["name"] for row in _call(home, "list")["skills"] if row["installSpec"]]
    results = []
    for name in wanted:
        try:
            results.append(_with_consent(home, "update", yes or json, name=name))
        except DaemonError as error:
            complain(f"{name}: {error}")
            continue
        if not json:
            _show(results[-1], "Updated")
    if json:
        print_json(results)
    elif not wanted:
        stdout.line("No plugin is installed.")
    return exits.OK if sum(result["ok"] for result in results) == len(wanted) else exits.FAILED


def remove(name: str, /, *, json: JsonOption = False, home: HomeOption = None) -> None:
    """Remove a plugin."""
    result = _call(home, "remove", name=name)
    report(result, f"Removed {name}.", json)


def sources(
    verb: Literal["list", "add", "remove"] = "list",
    source: Annotated[
        str, Parameter(help="a path, URL or OWNER/REPO to add; a name to remove")
    ] = "",
    /,
    *,
    name: Annotated[str | None, Parameter(help="what to call one that is added")] = None,
    json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """List, add or remove marketplaces."""
    if (verb == "list") == bool(source):
        raise exits.UsageError("usage: snowpea skill sources [add SOURCE | remove NAME]")
    if verb == "add":
        result = _call(home, "addSource", source=source, name=name)
    else:
        result = _call(home, "removeSource", name=source) if source else _call(home, "sources")
    if json:
        return print_json(result)
    stdout.table(list(result["sources"].items()) or [("There is no marketplace.",)])


def _call(home: str | None, verb: str, /, registry: str | None = None, **params: Any) -> Any:
    env = os.environ | ({} if registry is None else {"SNOWPEA_REGISTRY_URL": registry})
    with connected(Home(home), FETCH_PATIENCE_SEC + 10) as connection:
        return connection.call(f"skill.{verb}", workdir=absolute_directory("."), env=env, **params)


def _with_consent(home: str | None, verb: str, agreed: bool, **params: Any) -> Any:
    asks = not agreed and os.isatty(0)
    result = _call(home, verb, approvedRuns=[] if asks else None, **params)
    while not result["ok"]:
        stderr.line(f"{result['name']} will run or allow, without asking:", YELLOW)
        for line in result["runs"]:
            stderr.line(f"  {line}")
        if not confirm("Go on?"):
            break
        result = _call(home, verb, approvedRuns=result["runs"], **params)
    return result


def _show(result: Json, done: str) -> None:
    if not result["ok"]:
        return stdout.line(f"{result['name']} was not {done.lower()}.")
    stdout.line(f"{done} {' '.join(filter(None, (result['name'], result['version'])))}.")
    stdout.table([(f"  {row['kind']}", row["name"], _summary(row)) for row in result["contents"]])
    stdout.line("It runs or allows:" if result["runs"] else "It runs no hook, server or command.")
    for line in result["runs"]:
        stdout.line(f"  {line}")
    _warn(result["problems"])


def _summary(row: Json) -> str:
    return one_line(row["summary"], SUMMARY_WIDTH)


def _warn(problems: list[str]) -> None:
    stdout.flush()
    for problem in problems:
        complain(problem, YELLOW)


COMMANDS: dict[str, Command] = {
    "list": list_skills,
    "search": search,
    "install": install,
    "update": update,
    "remove": remove,
    "sources": sources,
}
