"""The tools that are in every request. The others are in kits."""

from functools import lru_cache

from snowpea.config.settings.schema import Settings
from snowpea.rpc.pipe import Role
from snowpea.workers.conversation import ToolSpec
from snowpea.workers.tools.asking import AskUser
from snowpea.workers.tools.base import Tool
from snowpea.workers.tools.delegating import DelegateTask
from snowpea.workers.tools.finding import ToolSearch, ToolUse
from snowpea.workers.tools.git import GitCommit, GitDiff, GitLog, GitStatus
from snowpea.workers.tools.offers import offer_of
from snowpea.workers.tools.processes import ProcessKill, ProcessList, ProcessOutput
from snowpea.workers.tools.reading import ListDir, ReadFile
from snowpea.workers.tools.searching import Glob, Grep
from snowpea.workers.tools.shell import Shell
from snowpea.workers.tools.tasks import TodoWrite
from snowpea.workers.tools.writing import EditFile, WriteFile

_IN_ORDER: tuple[type[Tool], ...] = (
    *(ReadFile, WriteFile, EditFile, ListDir, Glob, Grep),
    *(Shell, ProcessList, ProcessOutput, ProcessKill),
    *(GitStatus, GitDiff, GitLog, GitCommit),
    *(AskUser, TodoWrite, DelegateTask, ToolSearch, ToolUse),
)
TOOLS: dict[str, type[Tool]] = {tool.name: tool for tool in _IN_ORDER}
_CATEGORIES = {tool.category for tool in _IN_ORDER}
LOOKING = ("read_file", "list_dir", "glob", "grep", "git_status", "git_diff", "git_log")


def specs() -> list[ToolSpec]:
    return [offer_of(tool).spec for tool in _IN_ORDER]


def specs_for(settings: Settings, role: Role) -> list[ToolSpec]:
    """Of those that a session may use."""
    return _specs_in(frozenset(filter(settings.tools.enables, _CATEGORIES)), role)


@lru_cache(maxsize=1)  # the template's, which spares most workers a copy of each tool's pages
def _specs_in(categories: frozenset[str], role: Role) -> list[ToolSpec]:
    has_others = role.only is None or any(name not in TOOLS for name in role.only)
    return [
        spec
        for tool, spec in zip(_IN_ORDER, specs(), strict=True)
        if tool.category in categories
        and (has_others if tool in (ToolSearch, ToolUse) else role.allows(tool.name))
    ]
