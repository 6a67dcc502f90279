from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from cyclopts import Parameter

from snowpea.cli.exits import UsageError
from snowpea.cli.inputs import absolute_directory
from snowpea.cli.subcommands.calling import call
from snowpea.cli.subcommands.common import Command, HomeOption, JsonOption, Workdir, report
from snowpea.cli.terminal import print_json, stdout
from snowpea.config.home import Home
from snowpea.rpc.methods.team import TeamList, TeamStatus


@Parameter(name="*")
@dataclass(frozen=True)
class Place:
    workdir: Workdir = "."
    json: JsonOption = False
    home: HomeOption = None

    def show(self, method: str, **params: Any) -> None:
        """Every call answers with the teams as they now are."""
        listed = call(Home(self.home), method, workdir=absolute_directory(self.workdir), **params)
        if self.json:
            print_json(listed)
        else:
            rows = msgspec.convert(listed, TeamList).describe()
            stdout.table([("  TEAM", "FROM", "AGENTS"), *rows])


HERE = Place()


def list_teams(*, place: Place = HERE) -> None:
    """List the global teams and the project's; * marks the active one."""
    place.show("team.list")


def create(
    name: str,
    /,
    *agents: str,
    use: Annotated[bool, Parameter(help="make it active, even if another team is")] = False,
    place: Place = HERE,
) -> None:
    """Add a team to the project, or replace it. It becomes active if none is."""
    if not agents:
        raise UsageError("name at least one agent; `snowpea agents` lists them")
    place.show("team.create", name=name, agents=agents, use=use)


def use(name: str, /, *, place: Place = HERE) -> None:
    """Make a team the project's active one, or with `none`, no team."""
    place.show("team.use", name=name)


def delete(name: str, /, *, place: Place = HERE) -> None:
    """Remove one of the project's teams."""
    place.show("team.delete", name=name)


def status(team_id: str = "", /, *, json: JsonOption = False, home: HomeOption = None) -> None:
    """Show the task board of a run of /workers, by default the latest."""
    board = call(Home(home), "team.status", teamId=team_id)
    report(board, msgspec.convert(board, TeamStatus).describe(), json)


COMMANDS: dict[str, Command] = {
    "list": list_teams,
    "create": create,
    "use": use,
    "delete": delete,
    "status": status,
}
