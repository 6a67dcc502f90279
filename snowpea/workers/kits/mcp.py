"""The tools and resources of the session's MCP servers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import trio

from snowpea.config.mcp.catalogue import Catalogue
from snowpea.config.mcp.launch import Launch
from snowpea.config.mcp.names import prefix_of
from snowpea.config.mcp.server import Server
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.mcp import Usable
from snowpea.rpc.services import mcp as calls
from snowpea.workers.conversation import ToolSpec
from snowpea.workers.mcp import as_text, catalogue_of
from snowpea.workers.permissions.access import Access
from snowpea.workers.state import SessionState
from snowpea.workers.tools.base import Outcome, Tool, ToolContext, ToolError
from snowpea.workers.tools.images import show_image
from snowpea.workers.tools.offers import Offer

CATEGORY = "mcp"
SEARCH_PATIENCE_SEC = 10  # a slower server goes on starting, for the next search

_URI = {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]}


class ServerTool(Tool):
    question: calls.ServerCall[calls.Reply]
    only_reads: bool

    async def access(self, context: ToolContext) -> Access:
        if self.only_reads or context.state.policy.mode != "plan":
            return Access()
        return Access(runs_code="An MCP tool that is not marked read-only may do anything.")

    async def run(self, context: ToolContext) -> Outcome:
        reply, workspace = await context.state.link.use(self.question), context.workspace
        lines, others = [reply.text], []
        for media in reply.media:
            try:
                lines.append(f"[an image, saved as {show_image(context, CATEGORY, media.data)}]")
            except ToolError:  # it is no image that a model takes
                others.append(media)
        rest = calls.Reply("\n".join(filter(None, lines)), others)
        text = await as_text(workspace.home, workspace.session_id, rest)
        return Outcome(text, "the server reported an error" if reply.is_error else None)


async def search(state: SessionState, query: str) -> tuple[list[Offer], list[str]]:
    """Every offer, and remarks: why a server has none, and the advice of one that is named."""
    servers = await state.link.call(Usable())
    found: dict[str, list[Offer]] = {}
    remarks = {each.name: f"The MCP server {each.name} is still starting." for each in servers}

    async def look_at(server: Server) -> None:
        try:
            catalogue = await catalogue_of(state.workspace.home, state.link, server)
        except RpcError as error:
            remarks[server.name] = error.message
            return
        found[server.name] = offers_of(server, catalogue)
        is_named = catalogue.instructions and server.name.lower() in query.lower().split()
        remarks[server.name] = f"{server.name} says: {catalogue.instructions}" if is_named else ""

    with trio.move_on_after(SEARCH_PATIENCE_SEC):
        async with trio.open_nursery() as nursery:
            for server in servers:
                nursery.start_soon(look_at, server)
    offers = [offer for each in servers for offer in found.get(each.name, ())]
    return offers, list(filter(None, remarks.values()))


async def find(state: SessionState, name: str) -> Offer:
    """Looks only at the server that the name points to."""
    for server in await state.link.call(Usable()):
        if name.startswith(prefix_of(server.name)):
            catalogue = await catalogue_of(state.workspace.home, state.link, server)
            for offer in offers_of(server, catalogue):
                if offer.spec.name == name:
                    return offer
    raise ToolError("no MCP server has such a tool; tool_search finds those that there are")


def offers_of(server: Server, catalogue: Catalogue) -> list[Offer]:
    launch, prefix = server.launch, prefix_of(server.name)
    assert launch
    found = {}

    def add(spec: ToolSpec, ask: Callable[[dict[str, Any]], Any], is_resource: bool) -> None:
        tag = server.tags.get(spec.name) or server.tag
        only_reads = is_resource or tag == "read"
        found[spec.name] = Offer(
            spec, CATEGORY, tag, lambda args: ServerTool(ask(args), only_reads), server.name
        )

    if catalogue.has_resources and server.offers("list_resources"):
        spec = ToolSpec(f"{prefix}list_resources", "List its resources.", {"type": "object"})
        add(spec, lambda args: calls.ListResources(launch), is_resource=True)
    if catalogue.has_resources and server.offers("read_resource"):
        spec = ToolSpec(f"{prefix}read_resource", "Read one of its resources.", _URI)
        add(spec, partial(_reading, launch), is_resource=True)
    for name, tool in server.tools(catalogue).items():
        spec = ToolSpec(name, tool.description, tool.schema)
        add(spec, partial(calls.CallTool, launch, tool.name), is_resource=False)
    return list(found.values())


def _reading(launch: Launch, args: dict[str, Any]) -> calls.ReadResource:
    if not isinstance(uri := args.get("uri"), str):
        raise ToolError("give the resource's `uri`, as text")
    return calls.ReadResource(launch, uri)
