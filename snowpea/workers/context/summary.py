"""What stands in for the older part of a conversation. Sizes are in tokens."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from snowpea.workers.conversation import AssistantMessage, Message, ToolMessage, UserMessage
from snowpea.workers.model import Model
from snowpea.workers.prompts import prompt
from snowpea.workers.providers.base import ProviderError
from snowpea.workers.records import Memory, characters_in, shortened

# Shares of the room.
SUMMARY = 0.12
EACH_OTHER_SECTION = 0.06
ONE_TRANSCRIPT_PART = 0.5

MAX_SUMMARY = 4000
MAX_TRANSCRIPT_PARTS = 12
MAX_OVERFLOWS = 3
MAX_LISTED_FILES = 200


class NoSummary(ProviderError):
    pass


class _Written(msgspec.Struct):
    path: str


def size_in(room: int) -> int:
    return min(int(room * SUMMARY), MAX_SUMMARY)


async def summarise(model: Model, messages: list[Message], room: int, instructions: str) -> str:
    """From a plain-text copy, part by part if that does not fit one request."""
    system = prompt("compact").format(words=size_in(room) // 2)
    if instructions:
        system += f"\n\nThe user adds: {instructions}"
    part = int(room * ONE_TRANSCRIPT_PART)
    text = shortened("\n\n".join(_transcript(messages)), part * MAX_TRANSCRIPT_PARTS)
    summary, overflows = "", 0
    while text:
        so_far = f"Your summary of what came before:\n{summary}\n\n" if summary else ""
        end = characters_in(text, part)
        try:
            reply, answer = await model.aside(system, f"{so_far}Transcript:\n{text[:end]}")
        except ProviderError as error:
            if error.kind != "overflow":
                raise
            if (overflows := overflows + 1) == MAX_OVERFLOWS:
                message = f"{error} Even a request for a summary does not fit."
                raise ProviderError(message, code="context_overflow") from None
            part //= 2
            continue
        if reply.truncated or not answer:
            advice = "; raise agent.max_tokens or lower the effort" if reply.truncated else ""
            raise NoSummary(f"The model finished no summary, so nothing was compacted{advice}.")
        text, summary = text[end:], shortened(answer, size_in(room))
    return summary


def with_changed_files(memory: Memory, messages: list[Message]) -> Memory:
    files = [*memory.changed_files, *_changed_files(messages)]
    latest = list(dict.fromkeys(reversed(files)))[:MAX_LISTED_FILES]
    return replace(memory, changed_files=latest[::-1])


def recap(summary: str, memory: Memory, room: int) -> str:
    is_first = memory.last_prompt == memory.first_prompt
    sections = {
        "The user's first message": memory.first_prompt,
        "The user's latest request": "" if is_first else memory.last_prompt,
        "What the user has added since": "\n\n".join(memory.steering),
        "Files that you have written": "\n".join(memory.changed_files),
        "Your task list": "\n".join(f"{task.status}: {task.text}" for task in memory.tasks),
    }
    size = int(room * EACH_OTHER_SECTION)
    parts = (f"{title}:\n{shortened(text, size)}" for title, text in sections.items() if text)
    return "\n\n".join(
        ("This stands in for the earlier conversation.", *parts, f"Summary:\n{summary}")
    )


def _transcript(messages: list[Message]) -> Iterator[str]:
    for message in messages:
        match message:
            case UserMessage():
                yield f"USER: {message.text}"
            case ToolMessage():
                yield f"RESULT of {message.call.name}: {shortened(message.text, 150)}"
            case AssistantMessage():
                if message.text.strip():
                    yield f"AGENT: {message.text}"
                for call in message.calls:
                    yield f"AGENT CALLS {call.name} {shortened(call.arguments, 100)}"


def _changed_files(messages: list[Message]) -> Iterator[str]:
    for message in messages:
        match message:
            case ToolMessage(call, ok=True) if call.name in ("write_file", "edit_file"):
                yield msgspec.json.decode(call.arguments, type=_Written).path
