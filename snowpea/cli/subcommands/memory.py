from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from snowpea.cli.exits import UsageError
from snowpea.cli.inputs import absolute_directory
from snowpea.cli.subcommands.calling import call
from snowpea.cli.subcommands.common import (
    ANY_CASE,
    Command,
    HomeOption,
    JsonOption,
    Workdir,
    not_empty,
    report,
)
from snowpea.cli.terminal import print_json, stdout
from snowpea.config.home import Home
from snowpea.config.text import one_line

SHOWN_CHARS = 200


@Parameter(name="*")
@dataclass(frozen=True)
class Whose:
    """By default, what a session here sees: this project's memories and the global ones."""

    project: Annotated[bool, Parameter(help="only this project's")] = False
    is_global: Annotated[bool, Parameter(name="--global", help="only the global ones")] = False
    agent: Annotated[str | None, Parameter(help="only this named agent's", validator=not_empty)] = (
        None
    )
    scope: Annotated[
        Literal["project", "global", "agent", "all"] | None,
        ANY_CASE,
        Parameter(help="`all` is every project's and agent's, and `agent` every agent's"),
    ] = None
    workdir: Workdir = "."
    json: JsonOption = False
    home: HomeOption = None

    @property
    def chosen(self) -> str | None:
        flags = {"agent": self.agent, "global": self.is_global, "project": self.project}
        given = {name for name, is_set in flags.items() if is_set or name == self.scope}
        if len(given) > 1:
            raise UsageError("give only one of --project, --global and --agent")
        return self.scope or next(iter(given), None)

    def call(self, method: str, **params: Any) -> Any:
        return call(Home(self.home), method, **params)

    def show(self, query: str | None, limit: int) -> None:
        project = None if self.chosen in ("all", "agent") else absolute_directory(self.workdir)
        where = {"scope": self.chosen or "all", "project": project, "agent": self.agent}
        entries = self.call("memory.list", query=query, limit=limit, **where)["entries"]
        if self.json:
            print_json(entries)
        elif entries:
            stdout.table([("ID", "DATE", "WHOSE", "TEXT"), *map(self._cells, entries)])
        else:
            stdout.line("No memories.")

    def _cells(self, entry: dict[str, Any]) -> tuple[str, ...]:
        whose = entry["agent"] or (self.scope == "all" and entry["project"]) or entry["scope"]
        return entry["id"], entry["createdAt"][:10], whose, one_line(entry["text"], SHOWN_CHARS)


HERE = Whose()


def list_memories(*, limit: int = 100, whose: Whose = HERE) -> None:
    """List memories, the newest first."""
    whose.show(None, limit)


def search(word: str, /, *words: str, limit: int = 100, whose: Whose = HERE) -> None:
    """Search memories, the best match first."""
    whose.show(" ".join((word, *words)), limit)


def add(word: str, /, *words: str, tag: list[str] | None = None, whose: Whose = HERE) -> None:
    """Remember something for this project, or with --global for all."""
    if whose.chosen == "all":
        raise UsageError("a memory has one scope; with --global, every project sees it")
    namespace = {"global": "default", "agent": f"agent:{whose.agent or ''}"}.get(
        whose.chosen or "", f"project:{absolute_directory(whose.workdir)}"
    )
    text = " ".join((word, *words))
    written = whose.call("memory.write", text=text, tags=tag or [], namespace=namespace)
    report(written, f"Remembered as {written['id']}.", whose.json)


def forget(memory_id: str, /, *, json: JsonOption = False, home: HomeOption = None) -> None:
    """Forget one memory."""
    result = call(Home(home), "memory.delete", id=memory_id)
    report(result, "Forgotten.", json)


def history(word: str, /, *words: str, limit: int = 10, whose: Whose = HERE) -> None:
    """Search the past conversations of this project, or of an agent."""
    where = {"project": absolute_directory(whose.workdir), "agent": whose.agent}
    query = " ".join((word, *words))
    found = whose.call("memory.searchConversations", query=query, limit=limit, **where)["passages"]
    if whose.json:
        return print_json(found)
    for each in found:
        stdout.line(f"{each['sessionId']}  {each['ts'][:10]}  {each['role']}")
        stdout.line(f"    {' '.join(each['text'].split())}")
    if not found:
        stdout.line("No conversation matches.")


COMMANDS: dict[str, Command] = {"list": list_memories} | {
    command.__name__: command for command in (search, add, forget, history)
}
