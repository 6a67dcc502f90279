"""Turns what a server answers into text and media."""

import base64
import binascii
from collections.abc import Iterable
from typing import Any

import mcp_types as types
import msgspec
from mcp import Client

from snowpea.rpc.services import mcp as calls
from snowpea.rpc.services.mcp import Media, Reply
from snowpea.services.mcp.listing import every
from snowpea.services.mcp.trouble import Trouble

Question = calls.CallTool | calls.GetPrompt | calls.ListResources | calls.ReadResource


async def ask(client: Client, question: Question) -> Reply:
    match question:
        case calls.CallTool():
            result = await client.call_tool(question.name, question.arguments)
            reply, structured = _reply(result.content), result.structured_content
            text = reply.text or ("" if structured is None else _json(structured))
            return Reply(text, reply.media, bool(result.is_error))
        case calls.GetPrompt():
            prompt = await client.get_prompt(question.name, question.arguments)
            return _reply(message.content for message in prompt.messages)
        case calls.ReadResource():
            return _reply((await client.read_resource(question.uri)).contents)
    return await _resources(client)


async def _resources(client: Client) -> Reply:
    warnings: list[str] = []
    fixed = await every(client.list_resources, "resources", warnings)
    templates = await every(client.list_resource_templates, "resource_templates", warnings)
    lines = [_described(each.uri, each) for each in fixed]
    lines += [_described(each.uri_template, each) for each in templates]
    return Reply("\n".join(lines + warnings) or "It has no resources.")


def _described(uri: str, resource: Any) -> str:
    return " - ".join(filter(None, (uri, resource.name, resource.description)))


def _reply(blocks: Iterable[object]) -> Reply:
    parts = [_part(block) for block in blocks]
    texts = [part for part in parts if isinstance(part, str)]
    return Reply("\n\n".join(texts), [part for part in parts if isinstance(part, Media)])


def _part(block: object) -> str | Media | None:
    match block:
        case types.TextContent() | types.TextResourceContents():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return _media(block.mime_type, block.data)
        case types.BlobResourceContents():
            return _media(block.mime_type, block.blob)
        case types.EmbeddedResource():
            return _part(block.resource)
        case types.ResourceLink():
            return f"Resource: {_described(block.uri, block)}"
    return None


def _media(mime_type: str | None, encoded: str) -> Media:
    try:
        return Media(mime_type or "application/octet-stream", base64.b64decode(encoded))
    except (binascii.Error, ValueError):
        raise Trouble("it sent media that is not valid base64") from None


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
