import gzip
import io
import itertools
import re

import pypdf
import pytest
import trio

from snowpea.config.network.addresses import is_public
from snowpea.config.settings.sections.web import WebSettings
from snowpea.rpc.services.web import ReadDocument, Reading
from snowpea.services.web.reading import read as read_document
from snowpea.workers.tools.base import ToolError
from snowpea.workers.web.fetching import fetch

PROSE = "Peas climb a trellis and like cool weather, so sow them early in the year. " * 5
ARTICLE = f"""<!DOCTYPE html><html><head><title>Peas</title><script>steal()</script></head><body>
<nav><a href="/shop">Shop</a></nav><article><h2>Sowing</h2><p>{PROSE}</p>
<p>Café owners read <a href="soil">about soil</a> first. {PROSE}</p></article>
<footer>Cookie notice</footer></body></html>"""


def pdf(text):
    stream = f"BT /F1 12 Tf 10 10 Td ({text}) Tj ET"
    font = "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R/Resources{font}>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    return f"{body}{table}trailer\n<</Root 1 0 R/Size 5>>\nstartxref\n{len(body)}\n%%EOF\n"


@pytest.fixture
def extract(sp, site):
    sp.settings(web={"allowPrivate": [site.host]})
    session = sp.session()
    return lambda url, **more: session.tool("web_extract", url=url, **more)


def test_pages_and_pdfs_are_read_by_their_content_whatever_their_label(extract, site):
    text = extract(site.serves("/guide/peas", ARTICLE))["output"]
    assert text.startswith("# Peas") and "## Sowing" in text
    assert f"Café owners read [about soil]({site.url}/guide/soil)" in text
    assert not re.search("steal|Cookie|Shop", text)
    latin = {"content_type": "image/png; charset=latin-1"}
    assert "Café" in extract(site.serves("/a", ARTICLE.encode("latin-1"), **latin))["output"]
    assert "Café" in extract(site.serves("/b", ARTICLE.encode("utf-16")))["output"]
    assert extract(site.serves("/c", pdf("Snow peas")))["output"] == "## Page 1\n\nSnow peas"
    assert extract(site.serves("/d", '{"a": 1}'))["output"] == '{"a": 1}'
    assert "reading it failed" in extract(site.serves("/e", "%PDF-1.4 broken"))["error"]
    empty = "<html><body><script>draw()</script></body></html>"
    assert "may need a browser" in extract(site.serves("/f", empty))["error"]
    assert "answers 404" in extract(f"{site.url}/missing")["error"]


def test_encodings_and_broken_markup_are_taken_as_a_browser_takes_them(extract, site):
    def read(body, **details):
        return extract(site.serves("/page", body, **details))["output"]

    for encoding in ("cp1252", "utf-8-sig"):
        page = "<html><body><p>“Peas”</p>".encode(encoding)
        assert read(page, content_type="text/html; charset=ISO-8859-1") == "“Peas”"
    assert read("<html><body><p>えんどう豆の花".encode()[:-1]).startswith("えんどう豆の")
    assert read('<html><base href="http://["><body><a href="http://[">Peas</a>') == "Peas"
    assert "nested too deeply" in read("<html><body><code>a</code>" + "<div>b" * 999)


def test_a_pdf_that_takes_too_long_gives_its_first_pages(tmp_path):
    writer = pypdf.PdfWriter()
    for word in ("One", "Two"):
        writer.append(io.BytesIO(pdf(word).encode()))
    writer.write(path := str(tmp_path / "two.pdf"))
    reading = read_document(ReadDocument(path, "pdf", "", None, patience_sec=0))
    assert reading == Reading("## Page 1\n\nOne", "there was time for 1 of its 2 pages")


def test_manuals_lists_and_moved_pages_lose_nothing(extract, site):
    manual = f"""<html><body><nav>Shop</nav><div class="titlepage"><h2><a name="s"></a>Sowing<a
    href="#s">¶</a></h2></div><p>{PROSE}</p><dl><dt>sow_peas(depth)</dt><dd><p>{PROSE}</p></dd></dl>
    <pre>a = 1\n\n\n  b<button>Copy</button></pre><script>steal()</script></body></html>"""
    text = extract(site.serves("/manual", manual))["output"]
    assert text.startswith("## Sowing\n") and "sow_peas(depth)" in text
    assert text.endswith("```\na = 1\n\n\n  b\n```") and "Shop" not in text
    links = "".join(f'<li><a href="/{n}">Variety number {n}</a></li>' for n in range(99))
    index = f"<html><body><main><p>{PROSE}</p><ul>{links}</ul></main></body></html>"
    assert f"[Variety number 98]({site.url}/98)" in extract(site.serves("/i", index))["output"]
    moved = '<html><head><meta http-equiv="Refresh" content="0; URL=new.html"></head></html>'
    assert f"go on to {site.url}/new.html" in extract(site.serves("/old", moved))["output"]


def test_a_long_text_is_paged_from_one_download(extract, site):
    whole = "".join(f"line {number}\n" for number in range(5000)).strip()
    url, text, offset = site.serves("/long", whole, content_type="text/plain"), "", 0
    while more := re.search(
        r"\n\[.*offset=(\d+)\]$", page := extract(url, offset=offset)["output"]
    ):
        text, offset = text + page[: more.start()], int(more[1])
    assert (text + page, len(site.requests)) == (whole, 1)
    found = extract(url, find="LINE  4321")["output"]
    assert offset and found.startswith(f"offset={whole.index('line 4321')}: ")
    assert len(site.requests) == 1


def test_huge_endless_and_binary_pages_end_clearly(extract, sp, site):
    endless = site.serves(
        "/endless", itertools.repeat(b"word " * 10_000), content_type="text/plain"
    )
    assert "Only its start was read: it is over 2 MiB" in extract(endless)["output"]
    assert "is binary" in extract(site.serves("/zeros", itertools.repeat(bytes(4096))))["error"]
    bomb = site.serves("/bomb", gzip.compress(b"a " * 2**26, 1), content_encoding="gzip")
    assert "Only its start" in extract(bomb)["output"]
    assert "not asked for" in extract(site.serves("/br", "x", content_encoding="br"))["error"]
    assert "redirects more" in extract(site.serves("/r", "", status=302, location="/r"))["error"]

    def stalling():
        yield b"the start"
        site.closing.wait()

    sp.settings(web={"allowPrivate": [site.host], "timeoutSec": 1})
    assert extract(site.serves("/stall", stalling()))["output"].endswith("in time]\nthe start")
    site.routes["/silent"] = lambda request: site.closing.wait()
    assert "did not answer in 1 s" in extract(f"{site.url}/silent")["error"]


def test_this_machine_needs_an_allowance_even_in_auto_mode(sp, site):
    session = sp.session()
    for host in ("127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"):
        error = session.tool("web_extract", url=f"http://{host}:{site.server_port}/")["error"]
        assert "web.allowPrivate" in error
    (secret := sp.project / "secret").write_text("mine")
    assert "not an http" in session.tool("web_extract", url=secret.as_uri())["error"]
    assert not site.requests


def test_a_redirect_is_held_to_the_rules_about_domains(sp, site):
    sp.settings(web={"allowPrivate": [site.host]})
    elsewhere = f"http://localhost:{site.server_port}/page"
    url = site.serves("/away", "", status=302, location=elsewhere)
    session = sp.session("accept")
    session.decision = {"decision": "allow"}
    assert f"redirects to {elsewhere}; to follow" in session.tool("web_extract", url=url)["error"]
    assert len(site.requests) == 1


def fetched(url, resolve, allowed, env=None):
    async def follow(source, target):
        pass

    return trio.run(fetch, url, WebSettings(allowed), env or {}, follow, resolve)[1].body


def test_the_address_that_was_judged_is_the_one_connected_to(site):
    asked = []

    async def resolve(host):
        asked.append(host)
        return ["127.0.0.1"]

    port = site.server_port
    site.serves("/page", "text")
    assert fetched(f"http://allowed.test:{port}/page", resolve, ["allowed.test"]) == b"text"
    assert (asked, site.requests[0].headers["host"]) == (["allowed.test"], f"allowed.test:{port}")
    site.serves("/away", "", status=307, location=f"http://other.test:{port}/page")
    with pytest.raises(ToolError, match=r"other\.test is at 127\.0\.0\.1"):
        fetched(f"http://allowed.test:{port}/away", resolve, ["allowed.test"])
    with pytest.raises(ToolError, match="allowPrivate"):
        fetched(f"http://allowed.test:{port}/page", resolve, [f"allowed.test:{port + 1}"])
    assert [request.path for request in site.requests] == ["/page", "/away"]


def test_a_certificate_is_checked_against_the_name(secure_site):
    async def resolve(host):
        return ["127.0.0.1"]

    secure_site.serves("/page", "text")
    url = f"https://site.test:{secure_site.server_port}/page"
    assert fetched(url, resolve, ["*"], secure_site.env) == b"text"
    with pytest.raises(ToolError, match=r"local issuer.*SSL_CERT_FILE"):
        fetched(url, resolve, ["*"])
    with pytest.raises(ToolError, match="mismatch"):
        fetched(url.replace("site", "other"), resolve, ["*"], secure_site.env)


def test_a_proxy_gets_the_names_that_do_not_resolve_here(site):
    async def resolve(host):
        raise OSError("no such name")

    site.serves("http://public.test/page", "text")
    assert fetched("http://public.test/page", resolve, [], {"http_proxy": site.url}) == b"text"
    with pytest.raises(ToolError, match="no such name"):
        fetched("http://public.test/page", resolve, [])


@pytest.mark.parametrize(
    "address",
    [
        "0.0.0.0",
        "10.1.2.3",
        "100.64.0.1",
        "169.254.1.1",
        "172.16.0.1",
        "192.168.1.1",
        "224.0.0.1",
        "::",
        "::1",
        "fe80::1",
        "fd00::1",
        "fec0::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:7f00:1::",
    ],
)
def test_addresses_off_the_public_internet_are_known_in_every_spelling(address):
    assert not is_public(address)
    assert is_public("1.2.3.4") and is_public("2600::1") and is_public("64:ff9b::102:304")
