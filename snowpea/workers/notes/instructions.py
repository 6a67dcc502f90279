"""Gives the model the instruction files, such as AGENTS.md, and those that they import."""

import os
import re
from typing import TYPE_CHECKING

from snowpea.config.paths import is_within
from snowpea.config.projects.folders import claude_home
from snowpea.rpc.events import Warned
from snowpea.workers.permissions.access import Access
from snowpea.workers.records import BYTES_IN_A_TOKEN, characters_in
from snowpea.workers.state import SessionState

if TYPE_CHECKING:
    from snowpea.workers.notes.rule_files import RuleFile

# Of each group, a folder's first file counts.
INSTRUCTION_FILES = (
    ("AGENTS.override.md", "AGENTS.md", "Agents.md", "agents.md", "AGENTS.MD"),
    ("CLAUDE.md", "Claude.md", "claude.md", "CLAUDE.MD"),
    (".claude/CLAUDE.md",),
    ("CLAUDE.local.md",),
)
_TOP_NAMES = {name.partition("/")[0] for names in INSTRUCTION_FILES for name in names}
MAX_HOPS = 4
MAX_IMPORTS = 100  # tried for one file, with all that it leads to

_CODE = r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`"
_IMPORT = r"(?<!\S)@((?:\\ |[^\s\"'])+)"


def imports_in(text: str) -> list[str]:
    """Each `@path` outside code, without the punctuation of its sentence."""
    paths = re.findall(_IMPORT, re.sub(_CODE, " ", text)) if "@" in text else []
    return [path.replace("\\ ", " ").partition("#")[0].rstrip(".,;:!?)") for path in paths]


class Instructions:
    def __init__(self, state: SessionState, window: int | None) -> None:
        self._state = state
        self._max_chars = state.order.settings.agent.context_file_max_chars
        self._max_tokens = window // 4 if window else self._max_chars
        self._claude_home = claude_home(state.workspace.home, state.user_home)
        self._visited: set[tuple[str, str]] = set()  # sites, and folders or resolved files
        self._waiting: list[RuleFile] = []  # for a path of theirs to be touched

    def forget(self) -> None:
        self._visited.clear()
        self._waiting.clear()

    async def tell_personal(self) -> None:
        if self._claude_home and self._is_new("", self._claude_home):
            path = f"{self._claude_home}/CLAUDE.md"
            if text := await self._read(path, is_personal=True):
                self._state.tell(path, f"The user's instructions for all projects:\n\n{text}")
                await self._tell_imports(path, text, is_personal=True)
            root = self._state.policy.roots[0]
            await self._find_rules(f"{self._claude_home}/rules", root, is_personal=True)

    async def tell_of(self, folder: str) -> None:
        if not self._is_new(self._state.sites.name, folder):
            return
        present = await self._present_in(folder)
        found: dict[str, str] = {}
        for names in INSTRUCTION_FILES:
            for name in (each for each in names if each.partition("/")[0] in present):
                path = os.path.join(folder, name)
                if (text := await self._read(path)) is None:
                    continue
                if text and text not in found.values():  # one is often a copy of the other
                    found[path] = text
                    heading = f"Instructions for work in {folder}, from {name}"
                    self._state.tell(path, f"{heading}:\n\n{text}")
                break
        for path, text in found.items():
            await self._tell_imports(path, text, is_personal=False)
        if ".claude" in present:
            await self._find_rules(f"{folder}/.claude/rules", folder, is_personal=False)

    def tell_rules(self, touched: list[str]) -> None:
        for rule in [rule for rule in self._waiting if rule.is_due(touched)]:
            self._waiting.remove(rule)
            self._state.tell(rule.path, f"Instructions from {rule.path}:\n\n{rule.body}")

    async def _find_rules(self, folder: str, base: str, *, is_personal: bool) -> None:
        """Those that always hold may together be as long as one file."""
        from snowpea.workers.notes.rule_files import RuleFile, rule_paths

        state, room = self._state, min(self._max_chars, self._max_tokens * BYTES_IN_A_TOKEN)
        backend = state.sites.local if is_personal else state.workspace.backend
        for path in await rule_paths(backend, folder):
            if text := await self._read(path, is_personal=is_personal, importer=folder):
                rule = RuleFile.parse(path, text, base)
                if rule.globs or (room := room - len(rule.body)) >= 0:
                    self._waiting.append(rule)
        if room < 0:
            self._warn(f"{folder} holds too much, so its last files without `paths` are skipped.")

    async def _tell_imports(self, first: str, text: str, *, is_personal: bool) -> None:
        """Together they may be as long as one file."""
        room = min(self._max_chars, characters_in(text, self._max_tokens))
        queue = [(first, name, 1) for name in imports_in(text)]
        for tried, (importer, name, hops) in enumerate(queue):
            if room <= 0 or tried == MAX_IMPORTS:
                return self._warn(f"{first} imports too much; the rest, from @{name}, is skipped.")
            path = name if name[:2] == "~/" else os.path.join(os.path.dirname(importer), name)
            if body := await self._read(path, room, is_personal=is_personal, importer=importer):
                room -= len(body)
                self._state.tell(path, f"{name}, which {importer} imports:\n\n{body}")
                queue += [(path, each, hops + 1) for each in imports_in(body) if hops < MAX_HOPS]

    async def _present_in(self, folder: str) -> set[str]:
        """The names worth trying to read. `folder` may also be a file that a tool has touched."""
        if not self._state.sites.place:
            return {name for name in _TOP_NAMES if os.access(f"{folder}/{name}", os.F_OK)}
        try:  # far away, one listing is quicker than asking for each name
            return {each.name for each in await self._state.workspace.backend.entries(folder)}
        except (FileNotFoundError, NotADirectoryError):
            return set()
        except OSError:  # a folder that cannot be listed may still hold readable files
            return _TOP_NAMES

    async def _fetch(self, path: str, limit: int, is_personal: bool) -> tuple[bytes, str]:
        """A file's start, and where it really is."""
        state = self._state
        backend = state.sites.local if is_personal else state.workspace.backend
        if path.startswith("~/"):
            path = await backend.resolve(path, "/")
        if is_personal or state.sites.place or not state.sites.wanted:
            return await backend.read(path, 0, limit), await backend.resolve(path, "/")
        from snowpea.workers.backends.mirror import read_without_links

        # The host stands in for a container that is yet to open, and must show no more than it.
        target = await backend.resolve(path, "/")
        root, home = state.policy.roots[0], state.workspace.home.path
        if not is_within(target, root) or is_within(target, home):
            raise FileNotFoundError(path)
        return read_without_links(target, limit), target

    async def _read(
        self, path: str, limit: int = 0, *, is_personal: bool = False, importer: str = ""
    ) -> str | None:
        """None if there is no such file, and empty if it has been told already."""
        limit = limit or self._max_chars
        try:
            data, target = await self._fetch(path, 4 * limit + 8, is_personal)
        except OSError:
            return None
        if importer and not (is_personal or self._may_import(target)):
            self._warn(f"{importer} imports {target}, which is skipped: it is outside the project.")
            return None
        access = Access(reads=(target,), named=(path,) if path.startswith("/") else ())
        action = (await self._state.gate.judge("instructions", "read", access)).action
        if action == "deny" or (action == "ask" and not is_personal):
            return None  # a link in a cloned project must not fetch what a tool could not
        if not self._is_new("" if is_personal else self._state.sites.name, target):
            return ""
        if b"\0" in data:
            self._warn(f"{path} was skipped; save it as UTF-8.")
            return None
        text = self._state.safe(data.decode("utf-8-sig", errors="replace"))
        text = text.replace("\r\n", "\n").strip()
        limit = min(limit, characters_in(text, self._max_tokens))
        return text if len(text) <= limit else f"{text[:limit]}\n[cut here; read {path} for more]"

    def _may_import(self, target: str) -> bool:
        """A cloned project must not put the user's other files into the prompt."""
        is_note = self._claude_home == os.path.dirname(target) and target.endswith(".md")
        return is_note or is_within(target, *self._state.policy.roots)

    def _is_new(self, site: str, path: str) -> bool:
        is_new = (site, path) not in self._visited
        self._visited.add((site, path))
        return is_new

    def _warn(self, message: str) -> None:
        self._state.emit(Warned("unreadable", self._state.safe(message)))
