import glob
import os
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from snowpea.config.attachments import NOT_AN_IMAGE, image_type, stored_name
from snowpea.config.limits import MAX_ATTACHED_BYTES
from snowpea.workers.backends.local_files import read_file
from snowpea.workers.media import server, sources
from snowpea.workers.media.images import Orientation, draw
from snowpea.workers.media.spending import meter_of
from snowpea.workers.permissions.access import Access
from snowpea.workers.tools.base import Outcome, Tool, ToolContext, ToolError
from snowpea.workers.tools.images import show_image

Prompt = Annotated[str, Meta(pattern=r"\S", max_length=32_000)]
Duration = Annotated[int, Meta(ge=1, le=3600, description="in seconds")]


class ImageGenerate(Tool):
    """Make a picture, or change the `references`: files, or this session's attachments by name.
    It is saved as an attachment, and shown to you."""

    name = "image_generate"
    category = "media"
    tag = "network"

    prompt: Prompt
    orientation: Orientation | None = None
    references: Annotated[list[str], Meta(max_length=4)] = []

    async def access(self, context: ToolContext) -> Access:
        files = [name for name in self.references if not _attachment(context, name)]
        return await sources.reading(context, files)

    async def run(self, context: ToolContext) -> Outcome:
        engine, web = sources.engine_of(context, "image"), context.state.order.settings.web
        references = [await _reference(context, name) for name in self.references]
        picture = await draw(
            engine, meter_of(context.state), self.prompt, self.orientation, references, web
        )
        return Outcome(f"Saved as {show_image(context, 'image', picture)}")


class VideoGenerate(Tool):
    """Make a video, which may take minutes. It is saved as an attachment."""

    name = "video_generate"
    category = "media"
    tag = "network"

    prompt: Prompt
    orientation: Orientation | None = None
    duration: Duration | None = None

    async def run(self, context: ToolContext) -> Outcome:
        return await server.generate(context, "video", asdict(self))


class MusicGenerate(Tool):
    """Make a piece of music, which may take minutes. It is saved as an attachment."""

    name = "music_generate"
    category = "media"
    tag = "network"

    prompt: Prompt
    lyrics: Prompt | None = None
    duration: Duration | None = None

    async def run(self, context: ToolContext) -> Outcome:
        return await server.generate(context, "music", asdict(self))


def _attachment(context: ToolContext, name: str) -> str | None:
    """By its path, its stored name or, the latest such, by the name that it was attached under."""
    folder = context.workspace.home.attachments(context.workspace.session_id)
    if "/" in (name := name.removeprefix(f"{folder}/")):
        return None
    stem = stored_name(name).partition("-")[2]
    patterns = (f"{glob.escape(folder)}/{prefix}{stem}" for prefix in ("", "????????-"))
    found = [path for each in patterns for path in glob.glob(each) if os.path.isfile(path)]
    return max(found, key=os.path.getmtime, default=None)


async def _reference(context: ToolContext, name: str) -> bytes:
    if name not in context.found and (path := _attachment(context, name)):
        data = read_file(path, 0, MAX_ATTACHED_BYTES)
    else:
        data = await sources.read(context, name, MAX_ATTACHED_BYTES)
    if not image_type(data):
        raise ToolError(f"cannot use {name}: {NOT_AN_IMAGE}")
    return data


TOOLS = (ImageGenerate, VideoGenerate, MusicGenerate)
