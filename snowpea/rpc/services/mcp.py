"""The calls of the MCP service. Each starts its server if need be."""

from typing import Any, Literal

from msgspec import Struct

from snowpea.config.mcp.catalogue import Catalogue
from snowpea.config.mcp.launch import Launch
from snowpea.rpc.methods.base import Result, ServiceCall

SERVICE = "mcp"

State = Literal["stopped", "starting", "ready", "error"]


class Media(Struct, frozen=True):
    mime_type: str
    data: bytes


class Reply(Struct, frozen=True):
    text: str
    media: list[Media] = []
    is_error: bool = False


class ServerCall(ServiceCall[Result]):
    service = SERVICE
    launch: Launch


class Inspect(ServerCall[Catalogue]):
    afresh: bool = False  # ask again, however recently it answered or failed


class Probe(ServerCall[Catalogue]):
    """Try an entry that is not saved, and stop it again. Nobody else hears of it."""


class CallTool(ServerCall[Reply]):
    name: str
    arguments: dict[str, Any]


class GetPrompt(ServerCall[Reply]):
    name: str
    arguments: dict[str, str]


class ListResources(ServerCall[Reply]):
    pass


class ReadResource(ServerCall[Reply]):
    uri: str


class States(ServiceCall[dict[str, State]]):
    """Of the running servers, by `Launch.identity`."""

    service = SERVICE


class Stop(ServiceCall[None]):
    """End these servers once their calls have, and forget that they failed."""

    service = SERVICE
    parts: list[str]  # each is an `Origin.part`
