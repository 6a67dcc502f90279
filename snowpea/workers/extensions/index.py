"""Tells the model which skills there are, from an index that is made anew only after a change."""

import os
import zlib
from collections.abc import Callable, Iterable

from msgspec import Struct

from snowpea import __version__
from snowpea.config.extensions.places import (
    SKILL_KINDS,
    Kind,
    Place,
    located,
    search_order,
    stamp_of,
)
from snowpea.config.permissions.tool_names import SKILL_TOOL
from snowpea.rpc.events import Warned
from snowpea.workers.extensions.presence import SKILL_PROBLEMS, SKILLS_TOPIC
from snowpea.workers.notes.cache import keep, recall
from snowpea.workers.records import Learned
from snowpea.workers.state import SessionState

MAX_INDEX_BYTES = 8000
MAX_WARNINGS = 10
CACHE_SLOTS = 128

OPENING = (
    "These skills hold instructions for particular tasks. When one fits, load it first: call"
    ' tool_use with tool "skill_view" and arguments {"name": "…"}. skill_list has them in full.'
)


class Index(Struct):
    stamp: str  # of the files that it was made from
    listing: str
    problems: list[str]


def places_of(state: SessionState, problems: list[str]) -> list[Place]:
    return search_order(state.workspace.home, state.user_home, *state.sites.host_places, problems)


def tell_skills(state: SessionState) -> None:
    problems: list[str] = []
    places = [place for place in places_of(state, problems) if place.source != "builtin"]
    _offer_programs(state, places)
    index = index_of(state, SKILL_KINDS, _describe_skills, places, problems)
    settings, facts = state.order.settings, state.history.memory.facts
    if index.listing and _can_load(state) and settings.skills.index_in_prompt:
        state.tell(SKILLS_TOPIC, f"{OPENING}\n{index.listing}")
    elif SKILLS_TOPIC in state.history.told:
        state.tell(SKILLS_TOPIC, "The skills that were listed are not available now.")
    if (mark := zlib.crc32("".join(index.problems).encode())) != facts.get(SKILL_PROBLEMS, 0):
        state.emit(Learned(SKILL_PROBLEMS, mark))
        for problem in index.problems:
            state.emit(Warned("broken_skill", problem))


def _can_load(state: SessionState) -> bool:
    return state.order.settings.tools.enables("skills") and state.toolbox.allows(SKILL_TOOL)


def _offer_programs(state: SessionState, places: list[Place]) -> None:
    """A plugin's `bin/` goes last on the PATH, so that it replaces no program."""
    local = state.sites.local
    folders = [f"{place.folder}/bin" for place in places if place.plugin]
    if found := list(filter(os.path.isdir, folders)):
        search_path = [state.order.env.get("PATH", os.defpath), *found]
        local.env = local.env | {"PATH": os.pathsep.join(search_path)}


def _describe_skills(places: list[Place], problems: list[str]) -> dict[str, str]:
    from snowpea.config.extensions.skills import load_skills

    skills = reversed(load_skills(places, problems).values())
    return {skill.name: skill.description for skill in skills if skill.for_model}


def index_of(
    state: SessionState,
    kinds: Iterable[Kind],
    describe: Callable[[list[Place], list[str]], dict[str, str]],
    places: list[Place],
    problems: list[str],
) -> Index:
    """Kept on disk, since each session has a new worker and parsing takes longer than a turn."""
    found = located(places, kinds, problems)
    files = [(place.source, name, path, stamp_of(path)) for place, path, name in found]
    if not (files or problems):
        return Index("", "", [])
    seen = repr((__version__, kinds, files, problems)).encode(errors="replace")
    stamp = f"{zlib.crc32(seen):x}{zlib.adler32(seen):x}"
    cache = f"{state.workspace.home.path}/cache/indexes/{zlib.crc32(seen) % CACHE_SLOTS}.json"
    if (kept := recall(cache, Index)) and kept.stamp == stamp:
        return kept
    text = listing(describe(places, problems))
    shown = [state.safe(problem) for problem in dict.fromkeys(problems)]
    if len(shown) > MAX_WARNINGS:
        shown[MAX_WARNINGS:] = ["More were skipped; `snowpea skill list` names them all."]
    index = Index(stamp, text, shown)
    keep(cache, index)
    return index


def listing(descriptions: dict[str, str]) -> str:
    """The longest descriptions are cut until all fit, and then the last names are left out."""
    lines: dict[str, bytes] = {}
    room = MAX_INDEX_BYTES
    for name, description in descriptions.items():
        if (room := room - len(f"- {name}: …\n".encode())) < 0:
            break
        lines[name] = description.encode(errors="replace")
    for done, name in enumerate(sorted(lines, key=lambda name: len(lines[name]))):
        share = max(room, 0) // (len(lines) - done)
        room -= min(share, len(lines[name]))
        if len(lines[name]) > share:
            lines[name] = f"{lines[name][:share].decode(errors='ignore').rstrip()}…".encode()
    more = [f"and {left} more"] if (left := len(descriptions) - len(lines)) else []
    return "\n".join([f"- {name}: {text.decode()}" for name, text in lines.items()] + more)
