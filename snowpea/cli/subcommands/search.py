from typing import Annotated

from cyclopts import Parameter

from snowpea.cli import exits
from snowpea.cli.subcommands.calling import call_with_keys
from snowpea.cli.subcommands.common import Command, HomeOption, JsonOption
from snowpea.cli.terminal import BOLD, complain, print_json, stdout
from snowpea.client.connection import DaemonError
from snowpea.config.home import Home
from snowpea.config.text import one_line


def test(
    word: str,
    /,
    *words: str,
    provider: Annotated[str | None, Parameter(help="in place of search.provider")] = None,
    limit: int = 5,
    json: JsonOption = False,
    home: HomeOption = None,
) -> int:
    """Search as the model would. Exits 2 if the provider does not answer."""
    if not (query := " ".join((word, *words)).strip()):
        raise exits.UsageError("give some words to search for")
    try:
        found = call_with_keys(
            Home(home), "search.query", query=query, limit=limit, provider=provider
        )
    except DaemonError as error:
        complain(str(error))
        return exits.USAGE
    if json:
        print_json(found)
        return exits.OK
    for hit in found["hits"]:
        stdout.line(hit["title"], BOLD)
        stdout.line(f"  {hit['url']}\n  {one_line(hit['snippet'], 160)}")
    stdout.line(f"Results from {found['provider']}: {len(found['hits'])}.")
    return exits.OK


COMMANDS: dict[str, Command] = {"test": test}
