"""The part of `snowpea setup` that switches categories of tools on and off."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from snowpea.cli.exits import UsageError
from snowpea.cli.setup.wizard import Wizard
from snowpea.cli.subcommands.calling import call
from snowpea.cli.terminal import YELLOW, stderr
from snowpea.config.text import one_line


@dataclass
class ToolsSection:
    tools: Annotated[
        str | None,
        Parameter(help="categories to switch on, or off: file,-git", allow_leading_hyphen=True),
    ] = None

    def run(self, wizard: Wizard) -> None:
        from snowpea.config.settings.schema import ALWAYS_ENABLED

        entries = call(wizard.home, "setup.catalog")["tools"]
        states = {entry["id"]: entry["active"] for entry in entries}
        if self.tools is None:
            stderr.line()
            stderr.table(
                [
                    (f"  [{'x' if e['active'] else ' '}]", e["id"], one_line(e["description"], 60))
                    for e in entries
                ]
            )
        states = _ask(wizard, states) if self.tools is None else _switched(states, self.tools)
        enabled = [name for name, is_on in states.items() if is_on]
        # An empty list means all, those of later versions too.
        listed = None if all(states.values()) else enabled or [ALWAYS_ENABLED]
        wizard.patch["tools"] = {"enabled_categories": listed}
        wizard.report.append(f"Tools: {', '.join(enabled) or 'none'}")


def _ask(wizard: Wizard, states: dict[str, bool]) -> dict[str, bool]:
    while True:
        answer = wizard.ask("Tools to switch, such as -git or +git (Enter keeps these)")
        try:
            return _switched(states, answer)
        except UsageError as error:
            wizard.tell(str(error), YELLOW)


def _switched(states: dict[str, bool], switches: str) -> dict[str, bool]:
    words = switches.lower().replace(",", " ").split()
    changes = {word.lstrip("+-"): not word.startswith("-") for word in words}
    if unknown := [name for name in changes if name not in states]:
        raise UsageError(f"there are no {unknown[0]!r} tools; choose from {', '.join(states)}")
    return states | changes
