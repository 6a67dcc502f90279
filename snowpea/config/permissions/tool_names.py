"""Claude Code's names for our tools and their arguments, and its way of writing a tool's rule."""

import posixpath
import re
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.home import expand_home

MCP_PREFIX = "mcp__"
COMMIT_TOOL = "git_commit"  # Claude Code commits by Bash, so that is what its guards watch
SKILL_TOOL = "skill_view"
NAMED_BY_PLUGINS = (SKILL_TOOL, "delegate_task")  # their subjects may be `plugin:name`


class Counterpart(Struct, frozen=True):
    names: tuple[str, ...]  # the first is the one that hooks are given
    fields: dict[str, str] = {}  # ours: theirs, where they differ
    subject: str = ""  # our argument that a rule's brackets speak of, if no path or command


_FILE = {"path": "file_path"}
_EDIT = {"old": "old_string", "new": "new_string", "replaceAll": "replace_all"}
COUNTERPARTS = {
    "shell": Counterpart(("Bash",), {"background": "run_in_background"}),
    "process_output": Counterpart(("BashOutput", "TaskOutput"), {"id": "bash_id"}),
    "process_kill": Counterpart(("KillShell", "KillBash", "TaskStop"), {"id": "shell_id"}),
    "read_file": Counterpart(("Read",), _FILE),
    "write_file": Counterpart(("Write",), _FILE),
    "edit_file": Counterpart(("Edit", "MultiEdit"), _FILE | _EDIT),
    "list_dir": Counterpart(("LS",)),
    "glob": Counterpart(("Glob",)),
    "grep": Counterpart(("Grep",), {"ignoreCase": "-i", "limit": "head_limit"}),
    "ask_user": Counterpart(("AskUserQuestion",)),
    "todo_write": Counterpart(("TodoWrite",), {"tasks": "todos"}),
    "web_extract": Counterpart(("WebFetch",), subject="url"),
    "web_search": Counterpart(("WebSearch",), subject="query"),
    "delegate_task": Counterpart(
        ("Task", "Agent"),
        {"task": "prompt", "agent": "subagent_type", "title": "description"},
        "agent",
    ),
    SKILL_TOOL: Counterpart(("Skill", "SlashCommand"), {"name": "skill"}, "name"),
}
_WITHOUT_COUNTERPART = (
    *("NotebookEdit", "NotebookRead", "TodoRead", "EnterPlanMode", "ExitPlanMode", "LSP"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "EnterWorktree", "PowerShell"),
)
_OURS: dict[str, str | None] = {
    **{name.lower(): None for name in _WITHOUT_COUNTERPART},
    **{name.lower(): ours for ours, theirs in COUNTERPARTS.items() for name in theirs.names},
}


class ToolRule(NamedTuple):
    """`Bash(git add:*)` is ToolRule("shell", "git add:*")."""

    tool: str | None  # as `our_name` gives it
    specifier: str = ""  # empty for every call

    @classmethod
    def parse(cls, text: str) -> "ToolRule":
        if not (rule := re.fullmatch(r"([\w.*-]+)\s*(?:\((.*)\))?", text.strip(), re.DOTALL)):
            raise ConfigError(f"{text[:100]!r} is not of the form Tool or Tool(specifier)")
        specifier = (rule[2] or "").strip()
        return cls(our_name(rule[1]), "" if specifier == "*" else specifier)

    def covers(self, tool: str) -> bool:
        return self.tool is not None and names_tool(self.tool, tool)


def our_name(name: str) -> str | None:
    """In lower case, and perhaps with `*`. None for a tool of Claude Code's that we lack."""
    return _OURS.get(name.lower(), name.lower())


def claude_names(tool: str) -> tuple[str, ...]:
    tool = "shell" if tool == COMMIT_TOOL else tool
    return COUNTERPARTS[tool].names if tool in COUNTERPARTS else (tool,)


def names_tool(pattern: str, tool: str) -> bool:
    """For a pattern from `our_name`. `mcp__SERVER` stands for all the tools of that server."""
    tool = tool.lower()
    is_server = pattern.startswith(MCP_PREFIX) and pattern.count("__") == 1
    return fnmatchcase(tool, pattern) or (is_server and tool.startswith(f"{pattern}__"))


def subject_of(tool: str, args: dict[str, Any]) -> str:
    """What `Task(reviewer)` or `WebFetch(domain:example.com)` is compared with."""
    if tool == COMMIT_TOOL:
        import shlex

        return f"git commit -m {shlex.quote(str(args.get('message')))}"
    field = COUNTERPARTS[tool].subject if tool in COUNTERPARTS else ""
    subject = str(args.get(field) or "").strip()
    if field != "url":
        return subject
    from unicodedata import normalize
    from urllib.parse import urlsplit

    has_scheme = re.match(r"[A-Za-z][\w+.-]*://", subject)
    try:
        host = urlsplit(subject if has_scheme else f"//{subject}").hostname
    except ValueError:
        host = None
    # Clients read wide letters and dots as plain ones.
    plain = normalize("NFKC", host or "").replace("\N{IDEOGRAPHIC FULL STOP}", ".")
    return f"domain:{plain.lower().rstrip('.')}"


def claude_input(tool: str, args: dict[str, Any], cwd: str, user_home: str) -> dict[str, Any]:
    """A call's arguments as Claude Code has them: paths absolute, and time in milliseconds."""
    if tool not in COUNTERPARTS:
        return {"command": subject_of(tool, args)} if tool == COMMIT_TOOL else args
    fields = COUNTERPARTS[tool].fields
    theirs = {fields.get(name, name): value for name, value in args.items() if value is not None}
    for name in theirs.keys() & {"file_path", "path"}:
        path = expand_home(str(theirs[name]), user_home)
        theirs[name] = posixpath.normpath(posixpath.join(cwd, path))
    if tool == "shell" and isinstance(theirs.get("timeout"), int | float):
        theirs["timeout"] = round(theirs["timeout"] * 1000)
    return theirs


def our_input(tool: str, theirs: dict[str, Any]) -> dict[str, Any]:
    if tool not in COUNTERPARTS:
        return {} if tool == COMMIT_TOOL else theirs
    fields = {their: our for our, their in COUNTERPARTS[tool].fields.items()}
    args = {fields.get(name, name): value for name, value in theirs.items()}
    if tool == "shell":
        args.pop("description", None)
        if isinstance(args.get("timeout"), int | float):
            args["timeout"] /= 1000
    return args
