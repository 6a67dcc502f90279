"""The words and figures in which a UI describes a session."""

import os
from datetime import UTC, datetime

from snowpea.client.transcript import Answer, Compaction, ToolCall, Transcript

NEARLY_FULL = 0.8  # of the context window

_AGES = (("d", 86400), ("h", 3600), ("min", 60))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rounded(tokens: int) -> str:
    if tokens < 1000:
        return str(tokens)
    return f"{round(tokens / 1e3, 1):.3g}k" if tokens < 999_500 else f"{tokens / 1e6:.3g}M"


def dollars(cost: float) -> str:
    return f"${cost:.{2 if cost >= 0.1 else 3}f}"


def short_path(path: str) -> str:
    home = os.path.expanduser("~")
    return "~" + path[len(home) :] if f"{path}/".startswith(f"{home}/") else path


def age(moment: str) -> str:
    seconds = int((datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds())
    ages = (f"{seconds // size} {unit} ago" for unit, size in _AGES if seconds >= size)
    return next(ages, "just now")


def output_of(call: ToolCall) -> str:
    """Each state of a progress bar gets a line."""
    return call.output.rstrip().replace("\r\n", "\n").replace("\r", "\n")


def compaction_text(entry: Compaction) -> str:
    if entry.running:
        return "Compacting the conversation…"
    if entry.after is None:
        return "The conversation was not compacted."
    return f"Compacted the conversation from {entry.before:,} tokens to {entry.after:,}."


def offers_plan(transcript: Transcript) -> bool:
    status, last = transcript.status, transcript.entries[-1:]
    is_answered = bool(last) and isinstance(last[0], Answer) and not last[0].undone
    return status.mode == "plan" and is_answered and not status.running
