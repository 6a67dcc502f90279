from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from snowpea.cli.exits import UsageError
from snowpea.cli.inputs import absolute_directory
from snowpea.cli.subcommands.calling import call
from snowpea.cli.subcommands.common import Command, HomeOption, JsonOption, Workdir
from snowpea.cli.terminal import YELLOW, complain, print_json, stdout
from snowpea.config.home import Home


@Parameter(name="*")
@dataclass(frozen=True)
class Place:
    """The settings file that a command changes."""

    project: Annotated[bool, Parameter(help="the project's settings, not the home's")] = False
    workdir: Workdir = "."
    json: JsonOption = False
    home: HomeOption = None

    def change(self, done: str, method: str, **params: Any) -> None:
        scope, workdir = "project" if self.project else "global", absolute_directory(self.workdir)
        call(Home(self.home), method, scope=scope, workdir=workdir, **params)
        if self.json:
            print_json(call(Home(self.home), "model.profiles", workdir=workdir))
        else:
            stdout.line(f"{done}{' in this project' if self.project else ''}.")


HOME_SETTINGS = Place()


def profiles(*, workdir: Workdir = ".", json: JsonOption = False, home: HomeOption = None) -> None:
    """List the profiles and the agents that use them; * marks the default."""
    listed = call(Home(home), "model.profiles", workdir=absolute_directory(workdir))
    if json:
        print_json(listed)
    elif listed["profiles"]:
        header = ("  PROFILE", "VENDOR", "MODEL", "FALLBACK", "FROM", "AGENTS")
        stdout.table([header, *(_cells(listed, name) for name in listed["profiles"])])
    else:
        stdout.line("No profiles. Add one with: snowpea model add NAME VENDOR:MODEL")


def add(
    name: str,
    model: Annotated[str, Parameter(help="VENDOR:MODEL, or VENDOR for its usual model")],
    /,
    *,
    fallback: Annotated[
        str | None, Parameter(help="the profile to use in an outage, or when the quota is spent")
    ] = None,
    place: Place = HOME_SETTINGS,
) -> None:
    """Add a profile, or replace it."""
    if name.split() != [name] or name.lower() in ("inherit", "default"):
        raise UsageError(f"{name!r} cannot name a profile, since /model could not choose it")
    vendor, _, model_name = model.partition(":")
    profile = {"provider": vendor.lower(), "model": model_name or None, "fallback": fallback}
    patch = {"models": {"profiles": {name: profile}}}
    place.change(f"The profile {name} is now {model}", "settings.set", patch=patch)


def remove(name: str, /, *, place: Place = HOME_SETTINGS) -> None:
    """Remove a profile, with the default, fallbacks and assignments that name it."""
    place.change(f"Removed the profile {name}", "model.removeProfile", name=name)


def default(profile: str | None = None, /, *, place: Place = HOME_SETTINGS) -> None:
    """Set the default profile. With none given, clear it."""
    done = f"The default profile is now {profile}" if profile else "Cleared the default profile"
    place.change(done, "settings.set", patch={"models": {"default": profile}})


def assign(agent: str, profile: str | None = None, /, *, place: Place = HOME_SETTINGS) -> None:
    """Give an agent its own profile. With none given, clear that."""
    outer, inner = ("models", "agents") if place.project else ("agents", "models")
    done = f"{agent} now uses {profile}" if profile else f"{agent} has no profile of its own"
    place.change(done, "settings.set", patch={outer: {inner: {agent: profile}}})
    # Not refused, since the agent may be another project's, or be written next.
    if profile and agent.lower() not in _agent_names(place):
        complain(f"no agent here is called {agent!r}; `snowpea agents` lists them", YELLOW)


def _agent_names(place: Place) -> set[str]:
    listed = call(Home(place.home), "agent.list", workdir=absolute_directory(place.workdir))
    return {row["name"].lower() for row in listed["agents"] if row["kind"] == "definition"}


def _cells(listed: dict[str, Any], name: str) -> tuple[str, ...]:
    profile = listed["profiles"][name]
    return (
        f"{'*' if name == listed['default'] else ' '} {name}",
        profile["provider"],
        profile["model"] or "-",
        profile["fallback"] or "-",
        "project" if name in listed["project"]["profiles"] else "home",
        ", ".join(agent for agent, its in listed["agents"].items() if its == name) or "-",
    )


COMMANDS: dict[str, Command] = {
    "profiles": profiles,
    "add": add,
    "remove": remove,
    "default": default,
    "assign": assign,
}
