"""Where skills, commands and agent definitions are looked for."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, Protocol, TypeVar, get_args

from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.claude_plugins import active_plugins
from snowpea.config.extensions.plugins import Plugin, visible_names
from snowpea.config.home import Home
from snowpea.config.paths import is_within
from snowpea.config.projects.folders import folders_down, personal_folders

BUILT_IN = f"{os.path.dirname(__file__)}/built_in"
SKILL_FILES = ("SKILL.md", "skill.md", "Skill.md", "SKILL.MD")
MAX_DEPTH = 4
MAX_NAME_CHARS = 100
CACHED_FILES = 4096

Kind = Literal["skills", "commands", "agents"]
SKILL_KINDS: tuple[Kind, ...] = ("commands", "skills")  # in one place, a skill wins


class Place(Struct, frozen=True):
    """A folder that may hold `skills/`, `commands/` and `agents/`."""

    folder: str
    source: str  # builtin, global, project or plugin:NAME
    plugin: Plugin | None = None
    project: str | None = None  # the root of the project that it is in

    def __hash__(self) -> int:
        return hash(self.folder)  # a plugin's manifest has none

    @classmethod
    def of(cls, plugin: Plugin) -> "Place":
        return cls(plugin.root, f"plugin:{plugin.name}", plugin)

    def files(self, kind: Kind, like: str = "") -> Iterator[tuple[str, str]]:
        """Each definition's path and the name that this gives it, if that name holds `like`."""
        default = f"{self.folder}/{kind}"
        named = self.plugin.paths(kind) if self.plugin else []
        if kind != "skills":
            for path in named or [default]:
                yield from (each for each in _markdown_files(path) if _holds(each[1], like))
            return
        if self.plugin and not (named or os.path.isdir(default)) and skill_file(self.folder):
            yield skill_file(self.folder), self.plugin.name
        is_listed = self.plugin and self.plugin.has_only_listed_skills
        for folder in named if is_listed else dict.fromkeys([default, *named]):
            if own := folder != default and skill_file(folder):
                yield own, os.path.basename(folder)
                continue
            for name in visible_names(folder):
                if _holds(name, like) and (path := skill_file(f"{folder}/{name}")):
                    yield path, name

    def check_link(self, path: str) -> None:
        """A project may link to shared definitions, but not to the user's other documents."""
        if self.project and not is_within(target := os.path.realpath(path), self.project):
            *folders, name = target.split("/")
            # All that lies beside a skill can be read, so its link must lead to a real one.
            opens_folder = os.path.basename(path) in SKILL_FILES
            is_among_definitions = not set(folders).isdisjoint(get_args(Kind))
            if name not in SKILL_FILES and (opens_folder or not is_among_definitions):
                raise ConfigError(f"{path}: a link that leads out of the project, to {target}")

    def full_name(self, name: str, path: str) -> str:
        """What a plugin brings is called `plugin:name`."""
        name = "-".join(name.split())
        is_plain = all(each.isalnum() or each in "_-:." for each in name)
        if not (is_plain and 0 < len(name) <= MAX_NAME_CHARS):
            raise ConfigError(
                f"{path}: the name {name[:MAX_NAME_CHARS]!r} must be up to {MAX_NAME_CHARS}"
                " letters, digits, dots, hyphens and underscores"
            )
        prefix = f"{self.plugin.name}:" if self.plugin else ""
        return prefix + name.removeprefix(prefix)


def search_order(
    home: Home, user_home: str, root: str | None, workdir: str | None, notices: list[str]
) -> list[Place]:
    """A later place wins. With no `workdir` there is no project."""
    return [
        Place(BUILT_IN, "builtin"),
        *(Place(folder, "global") for folder in personal_folders(home, user_home)),
        *map(Place.of, active_plugins(home, user_home, root, notices)),
        *(project_places(home, user_home, root, workdir) if root and workdir else ()),
    ]


def project_places(home: Home, user_home: str, root: str, workdir: str) -> list[Place]:
    names = (".claude", ".snowpea")
    folders = [f"{folder}/{name}" for folder in folders_down(root, workdir) for name in names]
    return [
        Place(folder, "project", project=root)
        for folder in filter(os.path.isdir, folders)
        if os.path.realpath(folder) not in personal_folders(home, user_home)
    ]


class Named(Protocol):
    @property
    def name(self) -> str: ...


T = TypeVar("T", bound=Named)


def located(
    places: Iterable[Place], kinds: Iterable[Kind], notices: list[str], like: str = ""
) -> Iterator[tuple[Place, str, str]]:
    """Every file of these kinds, weakest first: its place, its path and its name."""
    for place in places:
        for kind in kinds:
            try:
                yield from ((place, path, name) for path, name in place.files(kind, like))
            except ConfigError as error:
                notices.append(f"The {kind} of {place.source} are skipped: {error}")


def load_all(
    places: Iterable[Place],
    kinds: Iterable[Kind],
    read: Callable[[Place, str, str], T],
    notices: list[str],
    like: str = "",
) -> dict[str, T]:
    """By name in lower case. A broken file joins `notices`, and the rest still load."""
    loaded = {}
    for place, path, name in located(places, kinds, notices, like):
        try:
            definition: T = _read_once(read, place, path, name, stamp_of(path))
            loaded[definition.name.lower()] = definition
        except ConfigError as error:
            notices.append(f"Skipped {error}")
    return loaded


@functools.lru_cache(maxsize=CACHED_FILES)
def _read_once(read: Callable[..., Any], place: Place, path: str, name: str, stamp: object) -> Any:
    if path.encode(errors="replace").decode() != path:
        raise ConfigError(f"{path}: its name is not valid UTF-8")
    place.check_link(path)
    return read(place, path, name)


def stamp_of(path: str) -> tuple[int, int, int] | None:
    """Changes when the file does."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


def look_up(loaded: dict[str, T], name: str) -> T | None:
    """In any letter case, and by the end of a name, as `review` for `plugin:review`, if unique."""
    key = name.strip().lower()
    endings = [value for full, value in loaded.items() if full.endswith(f":{key}")]
    return loaded.get(key) or (endings[0] if len(endings) == 1 else None)


def skill_file(folder: str) -> str:
    for name in SKILL_FILES:
        if os.access(path := f"{folder}/{name}", os.F_OK):
            return path
    return ""


def _holds(name: str, like: str) -> bool:
    return not like or like in "-".join(name.lower().split())


def _markdown_files(path: str, parents: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    name = path.rpartition("/")[2]
    if name[-3:].lower() == ".md":
        if name.lower() != "readme.md":
            yield path, ":".join((*parents[1:], name[:-3]))
    elif len(parents) < MAX_DEPTH and not (len(parents) > 1 and os.path.islink(path)):
        for entry in visible_names(path):
            yield from _markdown_files(f"{path}/{entry}", (*parents, name))
