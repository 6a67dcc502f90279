"""What a hook is given: Claude Code's JSON, its transcript file and its file of variables."""

import os
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from snowpea.config.errors import ConfigError
from snowpea.config.files import write_atomically
from snowpea.config.permissions.tool_names import claude_input, claude_names
from snowpea.workers.conversation import AssistantMessage, Message, ToolCall, ToolMessage
from snowpea.workers.hooks.ruling import GENERAL_AGENT, Use
from snowpea.workers.state import SessionState

_MODES = {"plan": "plan", "accept": "acceptEdits", "auto": "bypassPermissions"}


class Transcribed(NamedTuple):
    """What the transcript file holds."""

    messages: list[Message]  # a history only appends to its list, or takes a new one
    length: int
    file_size: int


def describe(state: SessionState, event: str, about: Use | str | None) -> dict[str, Any]:
    transcript, child = _write_transcript(state), state.order.child
    fields: dict[str, Any] = {
        "session_id": _top_session(state),
        "transcript_path": transcript,
        "cwd": state.workspace.workdir,
        "permission_mode": _MODES[state.policy.mode],
        "hook_event_name": event,
    }
    if site := state.sites.wanted:
        fields["backend"] = site.name
    if child:
        fields["agent_id"], fields["agent_type"] = child.agent_id, child.agent or GENERAL_AGENT
        fields["agent_transcript_path"] = transcript
    if isinstance(about, Use):
        given = _input(state, about.tool, about.args)
        fields |= {"tool_name": claude_names(about.tool)[0], "tool_use_id": about.id}
        fields["tool_input"] = given
        if about.outcome:
            fields["tool_response"] = _response(state.safe(about.outcome.output), given)
    return fields


def env_file(state: SessionState) -> str:
    return f"{state.workspace.home.outputs(_top_session(state))}/hooks.env"


def apply_env_file(state: SessionState) -> None:
    """Each bash on this machine then reads what the SessionStart hooks have exported."""
    if os.path.isfile(path := env_file(state)):
        state.sites.local.env = state.sites.local.env | {"BASH_ENV": path}


def _top_session(state: SessionState) -> str:
    child = state.order.child
    return child.top_session_id if child else state.workspace.session_id


def _input(state: SessionState, tool: str, args: dict[str, Any]) -> dict[str, Any]:
    place = state.sites.place
    user_home = place.user_home if place else state.user_home
    return claude_input(tool, args, state.workspace.workdir, user_home)


def _response(output: str, given: dict[str, Any]) -> dict[str, Any]:
    if "command" in given:
        return {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
    path = {"filePath": given["file_path"]} if "file_path" in given else {}
    return {"success": True, "content": output, **path}


def _write_transcript(state: SessionState) -> str:
    workspace = state.workspace
    path = f"{workspace.home.outputs(workspace.session_id)}/transcript.jsonl"
    messages, before = state.history.messages, state.transcribed
    state.transcribed = None
    with suppress(ConfigError, OSError):  # a full disk must not keep a guard from running
        if before and before.messages is messages and before.file_size == _size_of(path):
            with open(path, "ab") as file:
                file.write(_transcript_lines(state, messages[before.length :]))
        else:
            write_atomically(path, _transcript_lines(state, messages).decode(), sync=False)
        state.transcribed = Transcribed(messages, len(messages), os.path.getsize(path))
    return path


def _size_of(path: str) -> int | None:
    return os.path.getsize(path) if os.path.isfile(path) else None


def _transcript_lines(state: SessionState, messages: list[Message]) -> bytes:
    return msgspec.json.Encoder().encode_lines(_transcript_line(state, each) for each in messages)


def _transcript_line(state: SessionState, message: Message) -> dict[str, Any]:
    role = "user"
    content: str | list[dict[str, Any]] = message.text
    if isinstance(message, AssistantMessage):
        text = [{"type": "text", "text": message.text}] if message.text else []
        role, content = "assistant", [*text, *(_use(state, call) for call in message.calls)]
    elif isinstance(message, ToolMessage):
        result = {"tool_use_id": message.call.id, "is_error": not message.ok}
        content = [{"type": "tool_result", "content": message.text, **result}]
    return {"type": role, "message": {"role": role, "content": content}}


def _use(state: SessionState, call: ToolCall) -> dict[str, Any]:
    try:
        given = _input(state, call.name, msgspec.json.decode(call.arguments, type=dict[str, Any]))
    except (msgspec.DecodeError, RecursionError):
        given = {}
    return {"type": "tool_use", "id": call.id, "name": claude_names(call.name)[0], "input": given}
