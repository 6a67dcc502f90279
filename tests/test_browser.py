"""A real Chromium, on pages that the tests serve."""

import asyncio
import base64
import hashlib
import json
import os
import re
import select
import shutil
import signal
import socket
import ssl
import sys
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path
from socket import SOCK_DGRAM

import psutil
import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from snowpea.config.integrations import chromium
from snowpea.rpc.errors import RpcError
from snowpea.rpc.services.browser import Browse, Click, Launch, Navigate, Reach, Snapshot, Type
from snowpea.scripted import Call
from tests.harness import alive, payloads, wait_until

FORM = """<title>Order</title><form method=post action=/sent>
<label>Name <input name=name autocomplete=name></label><input name=email type=email>
<input name=street><select name=size aria-label=Size><option>small<option>large</select>
<label><input type=checkbox name=gift> Gift</label><button>Send</button></form>
<script>console.warn("half \\ud83d"); document.cookie = "seen=yes"; missing()</script>"""

DATAGRAMS = """<body><script>
const call = new RTCPeerConnection({iceServers: [
    {urls: "stun:PLACE"}, {urls: "turn:PLACE", username: "a", credential: "b"}]});
const gathered = new Promise(done => call.onicecandidate = it => it.candidate || done());
call.createDataChannel("x"); call.setLocalDescription();
Promise.allSettled([gathered, new WebTransport("https://PLACE/").ready])
    .then(() => document.body.append("gave up"))</script>"""


class Site(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        self.place = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.place}"
        self.pages = {"/": FORM}  # a pair is a header
        self.visits = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, address):
        """The browser hangs up as it likes."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(self.server.pages.get(self.path, f"Cookies: {self.headers['cookie']}"))

    def do_POST(self):
        self.answer(f"Got {self.rfile.read(int(self.headers['content-length'])).decode()}")

    def do_CONNECT(self):
        self.server.visits.append((self.path, self.headers["proxy-authorization"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.close_connection = False

    def answer(self, page):
        self.server.visits.append(self.path)
        header, body = (page, "") if isinstance(page, tuple) else (("x-page", "yes"), page)
        self.send_response(302 if header[0] == "location" else 200)
        self.send_header(*header)
        self.send_header("content-type", "text/html")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def executable(require):
    require(find_spec("playwright"), "Playwright")
    return require(shutil.which("chromium"), "chromium")


@pytest.fixture
def site(executable):
    with Site() as server:
        yield server
        server.shutdown()


other = site


def browsing(sp, site, mode="auto", daemon=None, **browser):
    sp.settings(web={"allowPrivate": [site.place]}, browser=browser, daemon=daemon or {})
    return sp.session(mode)


def output(result):
    assert result["ok"], result["error"]
    return result["output"]


def ref(snapshot, element):
    return re.search(rf"{element} \[(\w+)\]", snapshot)[1]


def browser_process(sp):
    family = psutil.Process(sp.daemon_pid()).children(recursive=True)
    return next(each for each in family if alive(each.pid) and "chrom" in each.name())


def test_a_form_is_filled_in_and_submitted(sp, site):
    session = browsing(sp, site)
    site.pages["/long"] = "".join(f"<p>Line {n} of a long page" for n in range(2000))
    site.pages["/long"] += "<iframe loading=lazy src=/later></iframe>"
    page = output(session.tool("browser_navigate", url=site.place))
    events = session.calls(
        Call("browser_type", selector=ref(page, 'textbox "Name"'), text="Zoë & co"),
        Call("browser_type", selector=ref(page, 'combobox "Size"'), text="large"),
        Call("browser_click", selector=ref(page, 'checkbox "Gift"')),
        Call("browser_click", selector=ref(page, 'button "Send"')),
        Call("browser_console"),
    )
    *_, sent, console = map(output, payloads(events, "tool.result"))
    assert "name=Zo%EB+%26+co&email=&street=&size=large&gift=on" in sent
    assert "warning: half" in console and "missing is not defined" in console
    assert not session.tool("browser_click", selector=ref(page, 'button "Send"'))["ok"]

    assert "seen=yes" in output(session.tool("browser_navigate", url=f"{site.url}/cookies"))
    stranger = sp.session().tool("browser_navigate", url=f"{site.url}/cookies")
    assert "Cookies: None" in output(stranger)

    start = output(session.tool("browser_navigate", url=f"{site.url}/long"))
    offset = int(re.search(r"offset=(\d+)", start)[1])
    assert f"Line {offset - 1} of" in start and f"Line {offset} of" not in start
    assert f"]\nLine {offset} of" in output(session.tool("browser_snapshot", offset=offset))
    assert "Line 1999 of" in output(session.tool("browser_scroll", deltaY=10**6))

    site.pages["/huge"] = "<h1>Top</h1><div hidden>" + "<br>" * 60_000
    assert "text starts]\n\nTop" in output(session.tool("browser_navigate", url=f"{site.url}/huge"))


def test_the_model_sees_a_screenshot_after_hibernation_too_unless_it_is_blind(sp, site):
    session = browsing(sp, site)
    session.calls(
        Call("browser_navigate", url=site.url), Call("browser_screenshot"), Call("browser_console")
    )
    (saved,) = (sp.home / "attachments" / session.id).iterdir()
    (image,) = sp.model.requests[-1].images
    assert base64.b64decode(image.data) == saved.read_bytes()

    os.kill(sp.worker_pid(session.id), signal.SIGKILL)
    wait_until(lambda: not sp.worker_pid(session.id))
    session.tool("list_dir")
    assert sp.model.requests[-1].images == [image] and not sp.model.refused

    sp.model.vision = False
    session.tool("list_dir")
    assert not sp.model.requests[-1].images
    assert any("cannot be shown" in text for text in sp.model.requests[-1].user_texts)


def test_a_crash_or_a_hang_fails_one_call_and_nothing_outlives_the_service(sp, site):
    session = browsing(sp, site)
    output(session.tool("browser_navigate", url=site.url))
    browser_process(sp).kill()
    assert "crashed" in session.tool("browser_snapshot")["error"]
    assert "Send" in output(session.tool("browser_navigate", url=site.url))
    browser_process(sp).parent().kill()  # Playwright's driver
    assert "crashed" in session.tool("browser_snapshot")["error"]
    assert "Send" in output(session.tool("browser_navigate", url=site.url))

    site.pages["/busy"] = "<script>while (true);</script>"
    hasty = browsing(sp, site, timeoutSec=2)
    assert "did not answer" in hasty.tool("browser_navigate", url=f"{site.url}/busy")["error"]
    browsing(sp, site)
    assert "Send" in output(hasty.tool("browser_navigate", url=site.url))

    browser = browser_process(sp)
    profile = Path(re.search(r"--user-data-dir=(\S+)", " ".join(browser.cmdline()))[1])
    service = browser.parent().parent()
    family = service.children(recursive=True)
    assert profile.is_dir()
    browser.suspend()  # so that it cannot leave of its own accord
    service.kill()
    wait_until(lambda: not any(alive(each.pid) for each in family) and not profile.parent.exists())


def test_plan_mode_only_looks_and_an_idle_browser_ends(sp, site):
    session = browsing(sp, site, "plan", {"serviceIdleSec": 0.1}, idleSec=1)
    assert "Send" in output(session.tool("browser_navigate", url=site.url))
    browser = browser_process(sp)
    assert "mode_denied" in session.tool("browser_click", selector="button")["error"]
    assert "mode_denied" in session.tool("browser_type", selector="input", text="x")["error"]
    wait_until(lambda: not alive(browser.pid))


def test_files_stay_unread_and_a_local_server_needs_the_command_that_the_error_names(sp, site):
    (secret := sp.user_home / "secret.txt").write_text("classified")
    site.pages["/away"] = ("location", secret.as_uri())
    site.pages["/save"] = ("content-disposition", "attachment")
    site.pages["/peek"] = (
        f"<iframe src={secret.as_uri()}></iframe><a href={secret.as_uri()}>it</a><input type=file>"
    )
    session = sp.session()
    for url in (secret.as_uri(), f"view-source:{secret.as_uri()}", str(secret), "chrome://version"):
        assert "only http and https" in session.tool("browser_navigate", url=url)["error"]
    refusal = session.tool("browser_navigate", url=site.url)["error"]
    assert not site.visits
    assert sp.run(*re.search("`snowpea (.*)`", refusal)[1].split()).returncode == 0

    assert "UNSAFE_REDIRECT" in session.tool("browser_navigate", url=f"{site.url}/away")["error"]
    assert "download" in session.tool("browser_navigate", url=f"{site.url}/save")["error"]
    assert "classified" not in output(session.tool("browser_navigate", url=f"{site.url}/peek"))
    assert "classified" not in output(session.tool("browser_click", selector="a"))
    assert "cannot be uploaded" in output(session.tool("browser_click", selector="input"))
    assert not session.tool("browser_type", selector="input", text=str(secret))["ok"]

    denial = {"permissions": {"deny": ["WebFetch(domain:127.0.0.1)"]}}
    (sp.project / ".claude").mkdir()
    (sp.project / ".claude/settings.json").write_text(json.dumps(denial))
    assert "deny rule" in sp.session().tool("browser_navigate", url=site.url)["error"]


def test_every_connection_is_judged_and_chromium_makes_none_of_its_own(
    executable, site, other, tmp_path
):
    from snowpea.services.browser.visitors import Visitors

    asked, inner = set(), f"inner.test:{other.server_port}"
    app = f"http://app.test:{site.server_port}"
    site.pages["/away"] = ("location", f"http://{inner}/")
    site.pages["/nosy"] = f"""<img src=http://{inner}/><iframe src={other.url}></iframe><script>
        new WebSocket("ws://{inner}/"); fetch("http://localhost:{other.server_port}/")</script>"""

    async def resolve(host):
        asked.add(host)
        if host not in ("app.test", "inner.test", "localhost", "127.0.0.1"):
            raise socket.gaierror
        return ["127.0.0.1"]

    async def visit(visitors):
        async def do(action, allowed=("app.test",), env=None):
            launch = Launch(executable, True, (("HOME", str(tmp_path)),))
            call = Browse(action, launch, Reach(list(allowed), [], env or {}), 30, 600)
            return (await visitors.browse("s", call)).text

        await do(Navigate(app))
        await do(Type("[name=name]", "Ann", False))
        assert "Got name=Ann" in await do(Click("button"))
        page = await do(Navigate(f"{app}/nosy"))
        for place in (inner, other.place, f"localhost:{other.server_port}"):
            assert f"Not loaded from {place}: a private address" in page
        with pytest.raises(RpcError, match=f"--allow-private {inner}"):
            await do(Navigate(f"{app}/away"))
        with pytest.raises(RpcError, match="private address"):
            await do(Navigate(app), allowed=())
        assert not other.visits
        assert asked == {"app.test", "inner.test", "localhost", "127.0.0.1"}

        proxy = {"http_proxy": f"http://ann:pw@{other.place}"}
        assert "Send" in await do(Navigate("http://far.test/"), env=proxy)
        assert ("far.test:80", "Basic YW5uOnB3") in other.visits

    async def main():
        try:
            await visit(visitors := Visitors(resolve))
        finally:
            await visitors.close()

    asyncio.run(main())


def test_https_is_checked_and_no_datagram_passes_the_guard(executable, tmp_path):
    from snowpea.services.browser.visitors import Visitors

    tls, certificate = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), trustme.CA().issue_cert("app.test")
    certificate.configure_cert(tls)
    key = x509.load_pem_x509_certificate(certificate.cert_chain_pems[0].bytes()).public_key()
    pin = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    trusting = f"--ignore-certificate-errors-spki-list={base64.b64encode(pin).decode()}"
    (wrapper := tmp_path / "chromium").write_text(f'#!/bin/sh\nexec {executable} {trusting} "$@"')
    wrapper.chmod(0o755)
    unknown = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("app.test").configure_cert(unknown)

    async def resolve(host):
        return ["127.0.0.1"]

    async def main(site, impostor, udp_port):
        async def do(action):
            launch = Launch(str(wrapper), True, (("HOME", str(tmp_path)),))
            call = Browse(action, launch, Reach(["app.test"], [], {}), 30, 600)
            return (await visitors.browse("s", call)).text

        site.pages["/call"] = DATAGRAMS.replace("PLACE", f"127.0.0.1:{udp_port}")
        visitors = Visitors(resolve)
        try:
            with pytest.raises(RpcError, match="ERR_CERT_AUTHORITY_INVALID"):
                await do(Navigate(f"https://app.test:{impostor.server_port}/"))
            await do(Navigate(f"https://app.test:{site.server_port}/call"))
            async with asyncio.timeout(10):
                while "gave up" not in await do(Snapshot(0)):
                    pass
        finally:
            await visitors.close()

    with Site(tls) as site, Site(unknown) as impostor, socket.socket(type=SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        try:
            asyncio.run(main(site, impostor, udp.getsockname()[1]))
        finally:
            site.shutdown()
            impostor.shutdown()
            assert not select.select([udp], [], [], 0)[0], udp.recv(20)
        assert not impostor.visits


def test_the_guard_serves_no_other_account(executable, require):
    from snowpea.services.browser.guard import Guard, system_resolver

    require(sys.platform == "linux" and os.geteuid() == 0, "root on Linux")

    async def greeting(port, uid):
        os.seteuid(uid)
        try:
            ours = socket.socket()
        finally:
            os.seteuid(0)
        ours.connect(("127.0.0.1", port))
        reader, writer = await asyncio.open_connection(sock=ours)
        with closing(writer), suppress(ConnectionError):
            writer.write(b"\5\1\0")
            return await reader.read(2)

    async def main():
        with closing(Guard(Reach([], [], {}), system_resolver)) as guard:
            port = await guard.listen()
            assert await greeting(port, 0) == b"\5\0"
            assert not await greeting(port, 65534)

    asyncio.run(main())


def test_without_chromium_the_tools_are_inactive_and_say_why(sp, executable):
    sp.settings(browser={"executable": "/nowhere/chrome"})
    session = sp.session()
    assert "/nowhere/chrome" in session.tool("browser_snapshot")["error"]
    assert not any("browser" in text for text in sp.model.requests[0].user_texts)
    (entry,) = session.client.call("setup.catalog")["browser"]
    assert not entry["active"]
    assert "inactive" in sp.run("setup", "--browser-provider", "local_chromium").stderr

    sp.settings(browser={"executable": "/bin/false"})
    assert "did not start" in sp.session().tool("browser_snapshot")["error"]


def test_without_playwright_the_reason_names_the_extra(monkeypatch):
    monkeypatch.setattr(sys, "path", [])
    monkeypatch.setattr(chromium, "HAD_PLAYWRIGHT", False)
    assert "SNOWPEA_EXTRAS=browser" in chromium.lack("", "/no/playwright")
