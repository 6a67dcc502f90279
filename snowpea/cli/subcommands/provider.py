from typing import Annotated, Any

from cyclopts import Parameter

from snowpea.cli.setup.provider import Key, NoTest
from snowpea.cli.setup.wizard import Wizard
from snowpea.cli.subcommands.calling import call, call_with_keys
from snowpea.cli.subcommands.common import Command, HomeOption, JsonOption, report
from snowpea.cli.terminal import YELLOW, complain, print_json, stdout
from snowpea.config.home import Home


def list_providers(*, json: JsonOption = False, home: HomeOption = None) -> None:
    """List the vendors and local servers; * marks the default."""
    rows = _rows(Home(home))
    if json:
        print_json(list(rows.values()))
    else:
        stdout.table([("  VENDOR", "KEY", "MODEL", "URL"), *map(_cells, rows.values())])


def models(
    vendor: str | None = None, /, *, json: JsonOption = False, home: HomeOption = None
) -> None:
    """List a vendor's models; * marks the one in use."""
    listed = call_with_keys(Home(home), "provider.models", vendor=vendor)
    if json:
        print_json(listed)
        return
    if listed["source"] != "live":
        complain(f"this list is not the server's: {listed['detail']}", YELLOW)
    elif not listed["models"]:
        complain(f"{listed['detail']} has no models yet", YELLOW)
    for name in listed["models"]:
        stdout.line(f"{'*' if name == listed['current'] else ' '} {name}")


def add_local(
    name: str,
    /,
    *,
    url: Annotated[str, Parameter(help="the base URL, such as http://host:8000/v1")],
    key: Key = None,
    type: Annotated[
        str | None, Parameter(help="ollama, vllm, lmstudio, llamacpp or generic")
    ] = None,
    model: Annotated[str | None, Parameter(help="if not the first that it lists")] = None,
    label: Annotated[str | None, Parameter(help="a longer name, for lists")] = None,
    vision: Annotated[
        bool | None, Parameter(negative="--no-vision", help="whether its models take images")
    ] = None,
    no_test: NoTest = False,
    json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """Add an OpenAI-compatible server, whose name then acts as a vendor's."""
    from snowpea.cli.setup.draft import Draft

    wizard = Wizard(Home(home), tests=not no_test)
    given = {"preset": "local", "variant": type, "label": label, "vision": vision}
    draft = Draft(wizard, name, {k: value for k, value in given.items() if value is not None})
    draft.complete(url, model, key)
    call(wizard.home, "provider.configure", vendor=name, config=draft.config)
    row = _rows(wizard.home)[draft.vendor.id]
    if json:
        print_json(row)
        wizard.report.clear()
    else:
        use = "it is the default" if row["default"] else f"use it with --provider {row['vendor']}"
        stdout.line(f"Added {row['vendor']}: {draft.model} at {draft.url}; {use}")
    wizard.show_outcome()


def remove(name: str, /, *, json: JsonOption = False, home: HomeOption = None) -> None:
    """Forget a vendor's settings, its stored key and its profiles."""
    result = call(Home(home), "provider.remove", vendor=name)
    report(result, f"Removed the settings, stored key and profiles of {name}.", json)


def _rows(home: Home) -> dict[str, dict[str, Any]]:
    return {row["vendor"]: row for row in call_with_keys(home, "provider.list")["providers"]}


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    name = f"{'*' if row['default'] else ' '} {row['vendor']}"
    if not row["configured"]:
        return name, "not set up", "", ""
    return name, row["keySource"] or "none", row["defaultModel"], row["baseUrl"] or "invalid"


COMMANDS: dict[str, Command] = {
    "list": list_providers,
    "models": models,
    "add-local": add_local,
    "remove": remove,
}
