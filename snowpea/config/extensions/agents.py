"""Agent definitions: Markdown files whose body is the agent's prompt."""

from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.front_matter import Page, read_page
from snowpea.config.extensions.places import Place, load_all
from snowpea.config.extensions.template import with_variables
from snowpea.config.permissions.rules import Mode

# Our modes, and Claude Code's. Its others ask or refuse as the parent does.
_MODES: dict[str, Mode | None] = {
    **dict.fromkeys(("plan", "read", "readonly", "read-only"), "plan"),
    **dict.fromkeys(("accept", "acceptedits"), "accept"),
    **dict.fromkeys(("auto", "bypasspermissions"), "auto"),
    **dict.fromkeys(("", "inherit", "default", "manual", "dontask"), None),
}


class AgentDefinition(Struct, frozen=True):
    name: str
    description: str
    prompt: str
    place: Place
    path: str
    model: str | None = None  # as written, so perhaps `sonnet`; None to inherit
    tools: tuple[str, ...] | None = None  # as written; None for all
    disallowed_tools: tuple[str, ...] = ()
    mode: Mode | None = None  # what it asks for, which may be looser than it may have
    max_rounds: int | None = None
    thinking: str | None = None
    effort: str | None = None
    skills: tuple[str, ...] = ()  # to load at its start
    isolation: str | None = None
    hooks: object = None  # as written

    @property
    def source(self) -> str:
        return self.place.source


def load_agents(places: list[Place], notices: list[str]) -> dict[str, AgentDefinition]:
    """By name in lower case; `look_up` finds one."""
    return load_all(places, ["agents"], _read_agent, notices)


def _read_agent(place: Place, path: str, file_name: str) -> AgentDefinition:
    page = read_page(path)
    if not page.fields:
        raise ConfigError(f"{path}: an agent needs front matter, with a name and a description")
    *folders, stem = file_name.split(":")
    name = ":".join([*(folders if place.plugin else ()), page.text("name") or stem])
    model, tools = page.text("model"), page.words("tools")
    return AgentDefinition(
        name=place.full_name(name, path),
        description=page.text("description"),
        prompt=with_variables(page.body, place.plugin.variables if place.plugin else {}),
        place=place,
        path=path,
        model=None if model.lower() in ("", "inherit") else model,
        tools=None if tools == ("*",) else tools,
        disallowed_tools=page.words("disallowedTools") or (),
        mode=_mode(page),
        max_rounds=page.number("tool_rounds") or page.number("max_turns"),
        thinking=page.text("thinking").lower() or None,
        effort=page.text("effort").lower() or None,
        skills=page.words("skills") or (),
        isolation=page.text("isolation").lower() or None,
        hooks=None if place.plugin else page.value("hooks"),  # as in Claude Code
    )


def _mode(page: Page) -> Mode | None:
    word = page.text("permissionMode") or page.text("permission")
    if word.lower() not in _MODES:
        raise ConfigError(f"{page.path}: the permission {word[:40]!r} is not plan, accept or auto")
    return _MODES[word.lower()]
