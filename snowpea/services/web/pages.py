"""A page's main text, as Markdown."""

import re
from copy import deepcopy
from urllib.parse import urljoin

import trafilatura
from lxml.html import HtmlElement, tostring  # type: ignore[import-untyped]
from markdownify import markdownify

from snowpea.rpc.services.web import Reading

MAX_DEPTH = 255  # there the parser gives up on the rest
MAX_NUMBERED = 2000  # markdownify counts the items anew for each

_NEVER_TEXT = "//script | //style | //template | //svg | //pre//button | //select | //noscript"
_MAIN = "//main | //*[@role='main']"
_FRAME = (
    ".//nav | .//*[@role='navigation' or @role='banner' or @role='contentinfo']"
    " | .//footer[not(ancestor::article or ancestor::blockquote)] | .//head"
)
_REFRESH = "//meta[translate(@http-equiv, 'REFSH', 'refsh') = 'refresh']/@content"
_CONTROLS = re.compile("[\x00-\x1f\ufffe\uffff]")  # lxml reads them, but refuses to write them
_MOVE = re.compile(r"(?i)\s*[0-5]\s*[;,]\s*url\s*=\s*['\"]?([^'\"\s]+)")


def page_text(html: str | bytes, url: str) -> Reading:
    """Given bytes, trafilatura finds their encoding."""
    if (page := trafilatura.load_html(html)) is None:  # a fragment, which it takes for no HTML
        return Reading(_markdown(html if isinstance(html, str) else html.decode(errors="replace")))
    cut = "its markup is nested too deeply" if page.xpath("/*" * MAX_DEPTH) else ""
    title = " ".join((page.findtext("head/title") or "").split())
    moves = [found[1] for found in map(_MOVE.match, page.xpath(_REFRESH)) if found]
    _mend_links(page, url)
    text = _main_text(page)
    heading = f"# {title}" if title and text and not text.startswith("# ") else ""
    remark = f"[A browser would go on to {_joined(url, moves[0])}]" if moves else ""
    return Reading("\n\n".join(filter(None, (remark, heading, text))), cut)


def _main_text(page: HtmlElement) -> str:
    """trafilatura is made for articles: of a manual or a list, it drops headings, terms, links."""
    is_manual = page.xpath("//pre | //dt | //code")
    article = "" if is_manual else _article(page)
    _drop(page, _NEVER_TEXT)
    main = max(page.xpath(_MAIN) or [page], key=lambda each: len(each.text_content()))
    _drop(main, _FRAME)
    if len(article) > len(" ".join(main.text_content().split())) / 2:
        return article
    for numbered in main.xpath(f".//ol[count(li) > {MAX_NUMBERED}]"):
        numbered.tag = "ul"
    return _markdown(tostring(main, encoding="unicode", with_tail=False))


def _article(page: HtmlElement) -> str:
    return trafilatura.extract(deepcopy(page), output_format="markdown", include_links=True) or ""


def _markdown(html: str) -> str:
    return markdownify(
        html,
        bs4_options="lxml",
        heading_style="atx",
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )


def _mend_links(page: HtmlElement, url: str) -> None:
    """Links within the page, and pictures, would take up much room and lead nowhere."""
    here = url.partition("#")[0]
    base = _joined(here, page.xpath("string(//base/@href)")) or here
    for link in page.iter("a"):
        target = _joined(base, link.get("href", here))
        link.attrib.clear()
        if target.startswith(("http:", "https:", "mailto:")) and target.partition("#")[0] != here:
            link.set("href", target)
        elif link.text in ("#", "¶") and not len(link):
            link.tag, link.text = "span", None
        else:
            link.tag = "span"
    for picture in page.iter("img"):
        picture.tag, picture.text = "span", _CONTROLS.sub(" ", picture.get("alt", ""))


def _joined(base: str, reference: str) -> str:
    try:
        return urljoin(base, _CONTROLS.sub("", reference.strip()))
    except ValueError:
        return ""


def _drop(element: HtmlElement, xpath: str) -> None:
    """Emptied in place, since removing many siblings takes quadratic time."""
    for each in element.xpath(xpath):
        each.clear(keep_tail=True)
        each.tag = "span"
