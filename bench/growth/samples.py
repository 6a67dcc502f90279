"""Pages, pictures and plugins of any size."""

import html
import io
import json
import re
import struct
import zlib

import pypdf

from bench.text import CODE, excerpt
from tests.web.test_extract import pdf as one_page_pdf

FORM = "<label>Name <input id=name></label><button id=send onclick='console.log(1)'>Send</button>"


def words(random, characters):
    return " ".join(re.findall(r"[A-Za-z]+", excerpt(random, characters)))


def pages(random, size):
    """One of each kind that is read in its own way, with about `size` characters of text."""

    def text(characters):
        return html.escape(excerpt(random, characters))

    def link():
        return f"<a href='/{random.getrandbits(32):x}'>{text(20)}</a>"

    def page(piece, characters, around="{}"):
        body = around.format("\n".join(piece() for _ in range(size // characters)))
        return f"<!doctype html><title>Notes</title><nav>{link()}</nav>{FORM}<main>{body}</main>"

    def code():
        return html.escape(excerpt(random, 400, CODE))

    return {
        "article": page(lambda: f"<h2>{text(30)}</h2><p>{text(500)} {link()}<p>{text(450)}", 1000),
        "manual": page(lambda: f"<dl><dt>{link()}<dd>{text(580)}<pre>{code()}</pre></dl>", 1000),
        "table": page(lambda: f"<tr><td>{link()}<td>{text(180)}</tr>", 200, "<table>{}</table>"),
        "list": page(lambda: f"<li>{link()} {text(180)}</li>", 200, "<ol>{}</ol>"),
        "text": excerpt(random, size, CODE.replace("<", "")),
        "PDF": _pdf(words(random, 2500) for _ in range(size // 2500)),
    }


def picture(random, size):
    """A PNG of noise, which takes about `size` bytes."""

    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    side = int((size / 3) ** 0.5)
    rows = b"".join(b"\0" + random.randbytes(3 * side) for _ in range(side))
    header = b"IHDR" + struct.pack(">2I5B", side, side, 8, 2, 0, 0, 0)
    chunks = (header, b"IDAT" + zlib.compress(rows, 1), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


def definition(random):
    """A skill or an agent."""
    return f"---\ndescription: For {words(random, 250)}\n---\nFirst, {words(random, 2000)}.\n"


def plugin(random, name, skills):
    """Its files by path. Each skill has nine others beside it."""
    files = {".claude-plugin/plugin.json": json.dumps({"name": name, "version": "1.0.0"})}
    for skill in range(skills):
        files[f"skills/step-{skill}/SKILL.md"] = definition(random)
        for n in range(9):
            files[f"skills/step-{skill}/scripts/{n}.py"] = excerpt(random, 4000, CODE)
    return files


def _pdf(texts):
    writer = pypdf.PdfWriter()
    for text in texts:
        writer.append(io.BytesIO(one_page_pdf(text).encode()))
    writer.write(document := io.BytesIO())
    return document.getvalue()
