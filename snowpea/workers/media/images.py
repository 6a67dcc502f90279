"""One picture from OpenAI's images API or one like it, or from Gemini."""

import base64
from typing import Any, Literal

from msgspec import Struct, field

from snowpea.config.attachments import image_type
from snowpea.config.integrations.engines import Engine
from snowpea.config.settings.sections.web import WebSettings
from snowpea.workers.media.api import decoded, post, retrieve
from snowpea.workers.media.spending import Meter
from snowpea.workers.tools.base import ToolError

Orientation = Literal["square", "landscape", "portrait"]

_SIZES = {"square": "1024x1024", "landscape": "1536x1024", "portrait": "1024x1536"}
_RATIOS = {"square": "1:1", "landscape": "3:2", "portrait": "2:3"}


class _Image(Struct):
    b64_json: bytes | None = None
    url: str | None = None


class _Images(Struct):
    data: list[_Image]


class _Blob(Struct):
    data: bytes


class _Part(Struct, rename="camel"):
    text: str = ""
    inline_data: _Blob | None = None
    thought: bool = False  # a draft


class _Content(Struct):
    parts: list[_Part] = []


class _Candidate(Struct, rename="camel"):
    content: _Content = field(default_factory=_Content)
    finish_reason: str = ""


class _Generated(Struct, rename="camel"):
    candidates: list[_Candidate] = []
    prompt_feedback: dict[str, Any] = {}


async def draw(
    engine: Engine,
    meter: Meter,
    prompt: str,
    orientation: Orientation | None,
    references: list[bytes],
    web: WebSettings,
) -> bytes:
    if engine.name == "gemini":
        picture = await _from_gemini(engine, meter, prompt, orientation, references)
    else:
        body = await _ask(engine, meter, prompt, orientation, references)
        image = next(iter(decoded(engine, body, _Images).data), _Image())
        picture = image.b64_json or b""
        if image.url and not picture:
            picture = await retrieve(image.url, engine.url, web, engine.env, engine.patience_sec)
    if not image_type(picture):
        raise ToolError(f"{engine.name} sent no PNG, JPEG, GIF or WebP image")
    return picture


async def _ask(
    engine: Engine,
    meter: Meter,
    prompt: str,
    orientation: Orientation | None,
    references: list[bytes],
) -> bytes:
    fields = {"model": engine.model, "prompt": prompt}
    if engine.name == "xai":  # it refuses `size`, and uploads
        if references:
            raise ToolError("snowpea cannot send reference images to xai")
        fields["response_format"] = "b64_json"
        fields["aspect_ratio"] = _RATIOS[orientation] if orientation else "auto"
    elif orientation:
        fields["size"] = _SIZES[orientation]
    if not references:
        return await post(engine, meter, "/images/generations", json=fields)
    name = "image[]" if len(references) > 1 else "image"
    typed = ((image_type(each) or "", each) for each in references)
    files = [(name, (mime.replace("/", "."), data, mime)) for mime, data in typed]
    return await post(engine, meter, "/images/edits", data=fields, files=files)


async def _from_gemini(
    engine: Engine,
    meter: Meter,
    prompt: str,
    orientation: Orientation | None,
    references: list[bytes],
) -> bytes:
    blobs = (
        {"mimeType": image_type(it), "data": base64.b64encode(it).decode()} for it in references
    )
    config: dict[str, Any] = {"responseModalities": ["TEXT", "IMAGE"]}
    if orientation:
        config["imageConfig"] = {"aspectRatio": _RATIOS[orientation]}
    request = {
        "contents": [{"parts": [{"text": prompt}, *({"inlineData": each} for each in blobs)]}],
        "generationConfig": config,
    }
    body = await post(engine, meter, f"/models/{engine.model}:generateContent", json=request)
    answer = decoded(engine, body, _Generated)
    first = next(iter(answer.candidates), _Candidate())
    parts = [part for part in first.content.parts if not part.thought]
    if pictures := [part.inline_data.data for part in parts if part.inline_data]:
        return pictures[-1]
    cause = answer.prompt_feedback.get("blockReason") or first.finish_reason or "no reason"
    raise ToolError(f"gemini made no image ({cause}) {' '.join(it.text for it in parts)[:500]}")
