"""Notices of keys that do nothing in the file that holds them, though they would in another."""

from snowpea.config.files import Document
from snowpea.config.settings.schema import ProjectSettings, Settings
from snowpea.config.settings.validation import folded

_OF_CLAUDE_CODE = {
    "permissions": "counts only in .claude/settings.json; here use `allowlist` and `denylist`",
    "mcpservers": "counts only in .mcp.json",
}
_HOMES = set(map(folded, Settings.__struct_fields__))
_PROJECTS = set(map(folded, ProjectSettings.__struct_fields__))


def misplaced_in_home(path: str, document: Document) -> list[str]:
    return _notices(path, document, _PROJECTS - _HOMES, "counts only in a project's settings")


def misplaced_in_project(path: str, document: Document) -> list[str]:
    remark = "is ignored; only the home's settings may set it"
    return _notices(path, document, _HOMES - _PROJECTS, remark)


def _notices(path: str, document: Document, foreign: set[str], remark: str) -> list[str]:
    remarks = _OF_CLAUDE_CODE | dict.fromkeys(foreign, remark)
    return [f"{path}: `{key}` {remarks[folded(key)]}" for key in document if folded(key) in remarks]
