"""/skill create and /skill learn: the model writes a skill, and we save it."""

import re

import msgspec
from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.front_matter import parse_page
from snowpea.config.files import write_atomically
from snowpea.config.paths import is_within
from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import MessageDone
from snowpea.rpc.methods.skill import ReloadSkills
from snowpea.rpc.pipe import Workflow
from snowpea.rpc.wire import TurnReason
from snowpea.workers.context.summary import summarise
from snowpea.workers.conversation import AssistantMessage
from snowpea.workers.model import Model
from snowpea.workers.permissions.access import Access
from snowpea.workers.prompts import prompt
from snowpea.workers.state import SessionState

USUAL_WINDOW = 100_000

_NAME = r"[a-z][a-z0-9_-]{0,63}"
_FLAG = r"(?<!\S)--(global|force)(?!\S)"
_KEEP = "Keep the exact steps and commands that worked, and what failed and why."


class Wish(Struct, frozen=True):
    name: str  # empty for the model to choose
    text: str  # empty to learn from the conversation
    flags: list[str]

    @classmethod
    def parse(cls, typed: str) -> "Wish":
        verb, name, text = [*re.sub(_FLAG, "", typed).split(None, 2), "", ""][:3]
        if (verb.lower() == "create") != bool(text := text.strip().strip('"')):
            raise ConfigError('usage: /skill create NAME "TEXT", or /skill learn [NAME]')
        return cls(name.lower(), text, re.findall(_FLAG, typed))


async def write_skill(state: SessionState, model: Model, job: Workflow) -> TurnReason:
    if state.policy.mode == "plan":
        raise RpcError("mode_denied", "plan mode writes nothing; switch with /accept")
    try:
        wish = Wish.parse(job.prompt.text)
        if wish.name:
            await _free_path(state, wish, wish.name)
        name, text = await _draft(state, model, wish)
        write_atomically(path := await _free_path(state, wish, name), text, 0o644)
    except ConfigError as error:
        raise RpcError("invalid_params", str(error)) from None
    await state.link.call(ReloadSkills())
    state.emit(MessageDone(state.order.turn_id, f"Saved /{name} in {path}:\n\n````\n{text}````"))
    return "complete"


async def _draft(state: SessionState, model: Model, wish: Wish) -> tuple[str, str]:
    """Its name and its file, which grants nothing whatever the model wrote."""
    question = f"Write a skill for this: {wish.text}"
    if not wish.text:
        messages = [each for each in state.history.messages if not state.history.is_standing(each)]
        if not any(isinstance(each, AssistantMessage) for each in messages):
            raise ConfigError("this conversation has nothing to learn from yet")
        summary = await summarise(model, messages, model.window or USUAL_WINDOW, _KEEP)
        question = f"Write a skill that repeats the method of this work:\n\n{summary}"
    reply, answer = await model.aside(prompt("skill"), question)
    fenced = re.fullmatch(r"(?s)```+\w*\n(.*)\n```+", answer)
    page = parse_page("the model's skill", state.safe(fenced[1] if fenced else answer))
    if reply.truncated or not (page.text("description") and page.body):
        raise ConfigError("the model did not write a whole skill, so nothing is saved; try again")
    name = wish.name or "-".join(page.text("name").lower().split())
    fields = {"name": name} | {key: page.text(key) for key in ("description", "argument-hint")}
    lines = [f"{key}: {msgspec.json.encode(text).decode()}" for key, text in fields.items() if text]
    return name, "\n".join(["---", *lines, "---", "", page.body, ""])


async def _free_path(state: SessionState, wish: Wish, name: str) -> str:
    from snowpea.workers.commands.registry import COMMANDS

    if not re.fullmatch(_NAME, name):
        raise ConfigError(f"a skill's name is letters, digits and hyphens, not {name[:80]!r}")
    if name in COMMANDS:
        raise ConfigError(f"/{name} is a built-in command; choose another name")
    root, is_global = state.sites.host_places[0], "global" in wish.flags
    folder = state.workspace.home.path if is_global else f"{root}/.snowpea"
    path = await state.sites.local.resolve(f"{folder}/skills/{name}/SKILL.md", "/")
    if not (is_global or is_within(path, root)):
        raise ConfigError(f"{folder}/skills leads out of the project, to {path}")
    verdict = await state.gate.judge("write_file", "write", Access(writes=(path,)))
    if verdict.action == "deny":
        raise RpcError("mode_denied", verdict.reason)
    if await state.sites.local.stat(path) and "force" not in wish.flags:
        raise ConfigError(f"{path} exists; --force replaces it")
    return path
