"""Skills, and commands, which are skills of a single file."""

import os

from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.front_matter import one_line, read_page
from snowpea.config.extensions.places import SKILL_FILES, SKILL_KINDS, Place, load_all, look_up
from snowpea.config.extensions.template import Command, pieces

MAX_DESCRIPTION_CHARS = 1536


class Skill(Struct, frozen=True):
    name: str
    description: str
    body: str
    place: Place
    path: str
    argument_hint: str
    argument_names: tuple[str, ...]
    allowed_tools: tuple[str, ...]  # in the syntax of Claude Code's permissions
    disallowed_tools: tuple[str, ...]
    for_user: bool
    for_model: bool
    fork_agent: str | None  # set if it should run in a subagent; "" for any
    model: str
    effort: str
    hooks: object  # as written

    @property
    def has_folder(self) -> bool:
        return os.path.basename(self.path) in SKILL_FILES

    @property
    def wants(self) -> list[str]:
        """What it runs or allows unasked, but for its hooks."""
        commands = [each.text for each in pieces(self.body) if isinstance(each, Command)]
        return [
            *(f"/{self.name} allows {rule}" for rule in self.allowed_tools),
            *(f"/{self.name} runs {command}" for command in commands),
        ]

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)


def load_skills(places: list[Place], notices: list[str]) -> dict[str, Skill]:
    """By name in lower case; `look_up` finds one."""
    return load_all(places, SKILL_KINDS, _read_skill, notices)


def load_skill(places: list[Place], name: str, notices: list[str]) -> Skill | None:
    """Tries the files of that name first. Only a plugin's can have another than their skill's."""
    key = name.strip().lower()
    named = load_all(places, SKILL_KINDS, _read_skill, [], like=key.rpartition(":")[2])
    return named.get(key) or look_up(load_skills(places, notices), name)


def _read_skill(place: Place, path: str, file_name: str) -> Skill:
    page = read_page(path)
    if not (page.fields or page.body):
        raise ConfigError(f"{path}: the file is empty")
    is_renamed = place.plugin and os.path.basename(path) in SKILL_FILES and page.text("name")
    first_line = one_line(page.body.partition("\n")[0][:MAX_DESCRIPTION_CHARS]).lstrip("# ")
    description = f"{page.text('description') or first_line} {page.text('when_to_use')}"
    return Skill(
        name=place.full_name(page.text("name") if is_renamed else file_name, path),
        description=description.strip()[:MAX_DESCRIPTION_CHARS],
        body=page.body,
        place=place,
        path=path,
        argument_hint=page.text("argument-hint"),
        argument_names=page.words("arguments") or (),
        allowed_tools=page.words("allowed-tools") or (),
        disallowed_tools=page.words("disallowed-tools") or (),
        for_user=page.flag("user-invocable", True),
        for_model=not page.flag("disable-model-invocation", False),
        fork_agent=page.text("agent") if page.text("context").lower() == "fork" else None,
        model=page.text("model"),
        effort=page.text("effort").lower(),
        hooks=page.value("hooks"),
    )
