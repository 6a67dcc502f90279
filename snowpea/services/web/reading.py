"""Turns a page or a PDF into Markdown."""

import time

import pypdf

from snowpea.rpc.services.web import ReadDocument, Reading
from snowpea.services.web.pages import page_text

MAX_CHARS = 2_000_000


def read(params: ReadDocument) -> Reading:
    reading = _pdf(params) if params.kind == "pdf" else _html(params)
    text = reading.text
    cut = f"it has over {MAX_CHARS:,} characters" if len(text) > MAX_CHARS else reading.cut
    return Reading(text[:MAX_CHARS].encode(errors="replace").decode(), cut)


def _html(params: ReadDocument) -> Reading:
    with open(params.path, "rb") as file:
        data = file.read()
    return page_text(data.decode(params.charset, "replace") if params.charset else data, params.url)


def _pdf(params: ReadDocument) -> Reading:
    """Stops in time to hand over what it has."""
    deadline = time.monotonic() + 0.75 * params.patience_sec
    reader = pypdf.PdfReader(params.path)
    if reader.is_encrypted and not reader.decrypt(""):
        raise ValueError("the PDF needs a password")
    parts, size, cut = [], 0, ""
    for number, page in enumerate(reader.pages, 1):
        if size > MAX_CHARS or (number > 1 and time.monotonic() > deadline):
            cut = f"there was time for {number - 1} of its {len(reader.pages)} pages"
            break
        if text := _text_on(page):
            parts.append(f"## Page {number}\n\n{text}")
        size += len(text)
    return Reading("\n\n".join(parts), cut)


def _text_on(page: pypdf.PageObject) -> str:
    try:
        return page.extract_text().strip()
    except Exception as error:  # pypdf raises all kinds, and the other pages may be sound
        return f"[This page cannot be read: {str(error)[:200]}]"
