"""The part of `snowpea setup` that chooses the default backend of the project here."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from snowpea.cli.exits import UsageError
from snowpea.cli.inputs import absolute_directory
from snowpea.cli.setup.wizard import Wizard, unsaved_on
from snowpea.cli.subcommands.calling import call, call_with_keys

KINDS = {
    "local": "this machine, with nothing isolated",
    "docker": "a container for each session, with the directory mounted",
    "ssh": "another host",
}


@dataclass
class BackendSection:
    backend: Annotated[
        str | None,
        Parameter(help="this project's default: local, docker or ssh, then JSON as in /backend"),
    ] = None

    def run(self, wizard: Wizard) -> None:
        from snowpea.config.integrations.backends import parse_choice, typed_choice

        given = _ask(wizard) if self.backend is None else typed_choice(self.backend)
        choice = parse_choice(given)
        if choice.password and not wizard.tests:
            raise UsageError("a password is stored only once it has worked; drop --no-test")
        if wizard.tests:
            _try(wizard, given)
        where = {"scope": "project", "workdir": absolute_directory(".")}
        old = call(wizard.home, "settings.get", **where)["settings"]["backend"]
        # A patch merges, so the keys of the old choice are removed by name.
        patch = dict.fromkeys(old if isinstance(old, dict) else ()) | choice.document
        call(wizard.home, "settings.set", patch={"backend": patch}, **where)
        wizard.report.append(f"Backend of this project: {choice.name}")


def _ask(wizard: Wizard) -> dict[str, Any]:
    from snowpea.config.integrations.backends import DockerConfig

    given = {"kind": wizard.choose("Backend of this project", KINDS, "local")}
    if given["kind"] == "docker":
        given["image"] = wizard.ask("Image", DockerConfig().image)
    elif given["kind"] == "ssh":
        given["host"] = wizard.ask("Host, or an alias from ~/.ssh/config")
        given["user"] = wizard.ask("User (Enter: as ssh would)")
        given["port"] = wizard.ask("Port (Enter: as ssh would)")
        given["key"] = wizard.ask("Private key (Enter: the usual ones, or the agent)")
        if not given["key"]:
            given["password"] = wizard.ask_secret("Password (not shown; Enter for none)")
        given["cwd"] = wizard.ask("Directory there", "~")
    return {key: value for key, value in given.items() if value}


def _try(wizard: Wizard, given: dict[str, Any]) -> None:
    wizard.tell("Opening the backend…")
    with unsaved_on("backend_failed"):
        call_with_keys(
            wizard.home,
            "backend.check",
            backend=given,
            workdir=absolute_directory("."),
            remember=True,
        )
