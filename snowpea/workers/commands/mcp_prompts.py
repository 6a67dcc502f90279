"""The prompts of MCP servers, as `/mcp__SERVER__PROMPT`."""

import shlex

import trio

from snowpea.config.home import Home
from snowpea.config.mcp.catalogue import ListedPrompt
from snowpea.config.mcp.names import prefix_of
from snowpea.rpc.errors import RpcError
from snowpea.rpc.link import Link
from snowpea.rpc.methods.catalog import CommandRow
from snowpea.rpc.methods.mcp import Usable
from snowpea.rpc.pipe import CommandOutcome, Converse, ExecuteCommand, UserInput
from snowpea.rpc.services.mcp import GetPrompt
from snowpea.workers.commands.mcp import PATIENCE_SEC
from snowpea.workers.mcp import as_text, catalogue_of


async def prompt_rows(home: Home, link: Link, whose: Usable) -> list[CommandRow]:
    """Of the servers whose catalogues are known. Starts none."""
    rows = []
    for server in await link.call(whose):
        for name, prompt in server.prompts(server.known_catalogue(home)).items():
            schema = {"type": "string", "description": _usage(prompt)}
            summary = prompt.description.partition("\n")[0]
            rows.append(CommandRow(name, summary, schema, f"mcp:{server.name}"))
    return rows


async def run_prompt(home: Home, link: Link, request: ExecuteCommand) -> CommandOutcome | None:
    """None if there is no such prompt."""
    with trio.move_on_after(PATIENCE_SEC):
        return await _run(home, link, request)
    raise RpcError("service_failed", f"the server did not answer within {PATIENCE_SEC} s")


async def _run(home: Home, link: Link, request: ExecuteCommand) -> CommandOutcome | None:
    wanted = request.name.lower()
    for server in await link.call(Usable(session_id=request.session_id)):
        if not wanted.startswith(prefix_of(server.name).lower()):
            continue
        for name, prompt in server.prompts(await catalogue_of(home, link, server)).items():
            if name.lower() == wanted and server.launch:
                arguments = _arguments(name, prompt, request.args)
                reply = await link.use(GetPrompt(server.launch, prompt.name, arguments))
                if not (text := await as_text(home, request.session_id, reply)):
                    raise RpcError("service_failed", f"{server.name} gave an empty prompt")
                return CommandOutcome(job=Converse(UserInput(text)))
    return None


def _arguments(command: str, prompt: ListedPrompt, typed: str) -> dict[str, str]:
    """In order or as NAME=VALUE. The last takes all the words that are left."""
    try:
        words = shlex.split(typed)
    except ValueError:  # an apostrophe, most likely
        words = typed.split()
    names, given, rest = [each.name for each in prompt.arguments], {}, []
    for word in words:
        name, equals, value = word.partition("=")
        if equals and name in names:
            given[name] = value
        else:
            rest.append(word)
    if unfilled := [name for name in names if name not in given]:
        rest[len(unfilled) - 1 :] = filter(None, [" ".join(rest[len(unfilled) - 1 :])])
    given |= zip(unfilled, rest, strict=False)
    is_short = any(each.required and each.name not in given for each in prompt.arguments)
    if is_short or len(rest) > len(unfilled):
        raise RpcError("invalid_params", f"usage: /{command} {_usage(prompt)}".strip())
    return given


def _usage(prompt: ListedPrompt) -> str:
    return " ".join(each.name if each.required else f"[{each.name}]" for each in prompt.arguments)
