from snowpea.cli.inputs import absolute_directory
from snowpea.cli.subcommands.calling import call
from snowpea.cli.subcommands.common import HomeOption, JsonOption, Workdir
from snowpea.cli.terminal import YELLOW, complain, print_json, stdout
from snowpea.config.home import Home
from snowpea.config.text import one_line

ABOUT_CHARS = 80


def agents(*, workdir: Workdir = ".", json: JsonOption = False, home: HomeOption = None) -> None:
    """List the agents' definitions, the teams, and the subagents at work."""
    listed = call(Home(home), "agent.list", workdir=absolute_directory(workdir))
    for notice in listed["notices"]:
        complain(notice, YELLOW)
    if json:
        print_json(listed["agents"])
        return
    rows = [
        (
            row["name"],
            row["kind"],
            row["status"] or row["source"],
            one_line(row["description"], ABOUT_CHARS),
        )
        for row in listed["agents"]
    ]
    stdout.table([("NAME", "KIND", "FROM", "DESCRIPTION"), *rows])
