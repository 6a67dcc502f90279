"""A saved session's transcript, for the terminal and as Markdown."""

import json
import re
from collections.abc import Iterator
from typing import Any

from snowpea.cli.prose import show_call
from snowpea.cli.terminal import BOLD, DIM, RED, stdout
from snowpea.client.decoding import from_envelope
from snowpea.client.transcript import (
    Answer,
    Compaction,
    Entry,
    Notice,
    Output,
    Prompt,
    Subagent,
    ToolCall,
    Transcript,
)

Json = dict[str, Any]


def show(events: list[Json]) -> None:
    for entry in _entries(events):
        match entry:
            case Prompt():
                stdout.line(f"\n> {_prompt(entry)}", BOLD)
            case ToolCall(name, args, state, error=error):
                show_call(stdout, name, args)
                if state == "refused":
                    stdout.line(f"✗ {error}", RED)
            case Subagent():
                stdout.line("\n".join(_tree(entry)))
            case Answer() | Output():
                stdout.line(entry.text.strip())
            case Notice("error"):
                stdout.line(_remark(entry), RED)
            case Notice() | Compaction():
                stdout.line(_remark(entry), DIM)


def markdown(session: Json, events: list[Json]) -> str:
    facts = f"{session['createdAt']}, {session['provider']}:{session['model']}"
    blocks = [f"# Session {session['sessionId']}", _fenced(f"{session['workdir']}\n{facts}")]
    blocks += [block for entry in _entries(events) for block in _blocks(entry)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _entries(events: list[Json]) -> list[Entry]:
    return Transcript(map(from_envelope, events)).entries


def _blocks(entry: Entry) -> Iterator[str]:
    match entry:
        case Prompt():
            yield from ("## User", _prompt(entry), "## Agent")
        case ToolCall(name, args):
            yield f"**{name}**"
            yield _fenced(json.dumps(args, indent=2, ensure_ascii=False), "json")
            yield _fenced("\n".join(filter(None, (entry.output, entry.error))))
            yield from (_fenced(diff.patch, "diff") for diff in entry.diffs)
        case Subagent():
            yield "**Subagent**"
            yield _fenced("\n".join([*_tree(entry), "", entry.report]))
        case Answer() | Output():
            yield entry.text.strip()
        case Notice() | Compaction():
            yield "> " + _remark(entry).replace("\n", "\n> ")


def _tree(child: Subagent) -> Iterator[str]:
    facts = ", ".join(filter(None, (child.error or child.state, child.session_id)))
    yield f"{'  ' * child.depth}• {child.name or 'subagent'}: {child.title} ({facts})"
    for each in child.children:
        yield from _tree(each)


def _prompt(prompt: Prompt) -> str:
    notes = [f"[Attached {each.kind}: {each.name}]" for each in prompt.attachments]
    return "\n".join([prompt.text, *notes, *["(undone)"] * prompt.undone])


def _remark(entry: Notice | Compaction) -> str:
    if isinstance(entry, Notice):
        return f"✗ {entry.text}" if entry.level == "error" else entry.text
    if entry.after is None:
        return "A compaction began, and has not finished."
    return f"Compacted the conversation from about {entry.before} tokens to {entry.after}"


def _fenced(text: str, language: str = "") -> str:
    """With a fence that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
