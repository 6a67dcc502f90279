"""A turn for people to read: the answer on standard output, and progress on standard error."""

from __future__ import annotations

from snowpea.cli.terminal import BOLD, CYAN, DIM, GREEN, RED, YELLOW, Output, stderr, stdout
from snowpea.config.text import one_line, subject_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from snowpea.client.connection import Json

WIDTH = 100
DIFF_LINES = 40
OUTPUT_LINES = 6

_MARKS = {"pending": "[ ]", "in_progress": "[>]", "done": "[x]"}


class Prose:
    """A terminal gets text as it streams. A pipe gets the final answer, which no retry undoes."""

    def __init__(self) -> None:
        self._streams = stdout.is_terminal
        self._text = ""  # of the reply so far
        self._live_calls: set[str] = set()
        self._subagents: dict[str, str] = {}  # how each one's lines begin
        self._failures: tuple[str, ...] = ()  # of subagents, which their calls then repeat

    def show(self, kind: str, payload: Json) -> None:
        if kind == "message.delta":
            self._text += payload["text"]
            if self._streams:
                stderr.end_line()
                stderr.flush()
                stdout.write(payload["text"])
        elif kind == "message.done":
            self._show_answer(payload)
        elif kind == "message.reset":
            self._show_reset(payload)
        elif kind.startswith("subagent."):
            self._show_subagent(kind, payload)
        elif kind == "tool.call" and payload["name"] != "delegate_task":
            self._end_remark()
            show_call(stderr, payload["name"], payload["args"])
        elif kind == "tool.progress" and stderr.is_terminal:
            self._live_calls.add(payload["callId"])
            stderr.write(payload["chunk"].replace("\r\n", "\n").replace("\r", "\n"), DIM)
        elif kind == "tool.result":
            self._show_result(payload)
        elif kind == "diff" and stderr.is_terminal:
            show_diff(payload["patch"], DIFF_LINES)
        elif kind == "message.reasoning" and stderr.is_terminal:
            stdout.flush()
            stderr.write(payload["text"], DIM)
        elif note := describe(kind, payload):
            self._end_remark()
            stderr.line(note, YELLOW if kind in ("warning", "model.changed") else DIM)

    def finish(self) -> None:
        self._end_remark()
        stderr.flush()

    def _show_answer(self, payload: Json) -> None:
        stderr.flush()
        if not (self._streams and self._text):
            stdout.write(payload["text"])
        self._text = ""
        self._end_remark()
        if payload["truncated"]:
            stderr.line("The answer stops at the output limit (agent.max_tokens).", YELLOW)

    def _show_subagent(self, kind: str, payload: Json) -> None:
        """Many run at once, so each line names its own by a number."""
        if payload["agentId"] not in self._subagents:
            above = self._subagents.get(payload.get("parentId") or "", "")
            indent = " " * (above.index("[") + 2) if above else ""
            label = f"[{len(self._subagents) + 1} {payload['name'] or 'subagent'}]"
            self._subagents[payload["agentId"]] = indent + label
        if kind == "subagent.spawn":
            text, style = payload["title"], BOLD
        elif kind == "subagent.update":
            text, style = payload["text"] and f"• {payload['text']}", DIM
        elif payload["ok"]:
            text, style = "✓ done", GREEN
        else:
            text, style = f"✗ {payload['error']}", RED
            self._failures += (f"did not finish: {payload['error']}",)
        if text:
            self._end_remark()
            stderr.line(f"{self._subagents[payload['agentId']]} {one_line(text, 2 * WIDTH)}", style)

    def _show_reset(self, payload: Json) -> None:
        shown, self._text = self._streams and self._text, ""
        self._end_remark()
        if shown:
            stderr.line("That reply broke off, and does not count.", YELLOW)
        if payload["retryInSec"] is not None:
            stderr.line(
                f"Trying again in {payload['retryInSec']:.1f} s: {payload['reason']}", YELLOW
            )

    def _show_result(self, payload: Json) -> None:
        self._end_remark()
        was_live = payload["callId"] in self._live_calls
        if payload["name"] == "shell" and stderr.is_terminal and not was_live:
            for line in payload["output"].splitlines()[-OUTPUT_LINES:]:
                stderr.line(f"  {line[: 2 * WIDTH]}", DIM)
        if payload["error"] and not payload["error"].endswith(self._failures):
            stderr.line(f"  ✗ {payload['name']}: {one_line(payload['error'], 2 * WIDTH)}", RED)

    def _end_remark(self) -> None:
        """Text that precedes a call is progress, not the answer."""
        stderr.end_line()
        if self._text.strip() and not self._streams:
            stderr.line(self._text.strip())
        self._text = ""
        stdout.end_line()
        stdout.flush()


def describe(kind: str, payload: Json) -> str | None:
    """The events that are one remark."""
    if kind == "turn.queued":
        return f"Waiting for a {payload['waitingFor']} (place {payload['position']})"
    if kind == "warning":
        return str(payload["message"])
    if kind == "backend.progress":
        return str(payload["text"])
    if kind == "compaction" and payload["auto"]:
        return f"Compacted from about {payload['before']} tokens to {payload['after']}"
    if kind == "model.changed" and payload["fallbackReason"]:
        return (
            f"Falling back to {payload['provider']}:{payload['model']}. {payload['fallbackReason']}"
        )
    if kind == "error" and payload["agentId"]:
        return f"  ✗ {payload['tool']}: {one_line(payload['message'], 2 * WIDTH)}"
    if kind == "team.task.update" and payload["status"] in ("conflict", "merged", "failed"):
        return f"Task {payload['taskId']} ({payload['title']}): {payload['status']}"
    if kind == "tasks.changed":
        return "\n".join(f"  {_MARKS[task['status']]} {task['text']}" for task in payload["tasks"])
    return None


def show_diff(patch: str, most: int | None = None) -> None:
    lines = patch.removesuffix("\n").split("\n")
    for line in lines[:most]:
        style = {"+": GREEN, "-": RED, "@": CYAN}.get(line[:1], DIM)
        stderr.line(f"  {line.removesuffix(chr(13))}", style)
    if most and len(lines) > most:
        stderr.line(f"  … {len(lines) - most} more lines", DIM)


def show_call(output: Output, name: str, args: Json) -> None:
    output.write(f"• {name} ", BOLD)
    output.line(one_line(subject_of(args), WIDTH), CYAN)
