"""Keep-alive, TLS and proxies."""

import base64
import ssl

import pytest
from trio.testing import MockClock

from snowpea.config.errors import ConfigError
from snowpea.config.network.proxy import proxy_for
from snowpea.config.network.tls import tls_context
from snowpea.config.network.url import Url
from snowpea.scripted import Raw, Reply
from tests.providers.asking import GO, KEY, Asker
from tests.providers.wires import CHAT

ANSWER = CHAT.text("ok") + CHAT.end()
PROXY = "http://proxy.test:3128"


def test_one_connection_serves_every_request(middlebox):
    for _ in range(3):
        middlebox.answer(ANSWER)
    Asker("openai", middlebox.url).ask(GO, GO, GO)
    assert len({port for port, _, _ in middlebox.requests}) == 1


def test_the_connection_is_kept_when_the_body_ends_after_the_end_marker(secure_model, middlebox):
    asker = Asker("openai", "https://model.test")

    def late_end():
        yield ANSWER
        asker.delivered.wait(30)

    middlebox.answer(b"")
    middlebox.tunnel_to = secure_model
    secure_model.script(Raw(late_end()), Reply("!"))
    asker.env = {"HTTPS_PROXY": middlebox.url, "SSL_CERT_FILE": secure_model.cafile}
    asker.clock = MockClock()
    asker.ask(GO, GO)
    assert asker.text == "ok!" and len(middlebox.requests) == 1


def test_a_kept_connection_that_was_closed_is_replaced_unnoticed(middlebox):
    middlebox.answer(ANSWER)
    middlebox.answers.append(None)
    middlebox.answer(ANSWER)
    asker = Asker("openai", middlebox.url)
    asker.ask(GO, GO)
    assert asker.text == "okok"


def test_a_new_connection_that_is_closed_is_a_failure_and_is_not_resent(middlebox):
    middlebox.answers.append(None)
    assert Asker("openai", middlebox.url).failure().retryable
    assert len(middlebox.requests) == 1


def test_plain_http_builds_no_tls_context(asker, model, monkeypatch):
    monkeypatch.setattr(ssl.SSLContext, "__new__", lambda *_: pytest.fail("built a context"))
    model.script(Reply("ok"))
    asker.ask()
    assert asker.text == "ok"


def test_the_default_context_is_built_once_and_verifies():
    context = tls_context()
    assert context is tls_context(None, None) is tls_context("", "")
    assert context.check_hostname and context.get_ca_certs()


def test_an_authority_counts_only_if_the_session_names_it(secure_model, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", secure_model.cafile)
    secure_model.script(Reply("ok"))
    asker = Asker("openai", secure_model.url)
    error = asker.failure()
    assert not error.retryable and "SSL_CERT_FILE" in str(error)
    asker.env = {"SSL_CERT_FILE": secure_model.cafile}
    asker.ask()
    assert asker.text == "ok"


def test_a_missing_authority_file_is_named(secure_model, tmp_path):
    asker = Asker("openai", secure_model.url)
    asker.env = {"SSL_CERT_FILE": str(tmp_path / "absent.pem")}
    assert "absent.pem" in str(asker.failure())


@pytest.mark.parametrize(("typed", "meant"), [("se%40cret", "se@cret"), ("[p@ß]", "[p@ß]")])
def test_a_proxy_gets_plain_requests_and_its_password(middlebox, typed, meant):
    middlebox.answer(ANSWER)
    asker = Asker("openai", "http://model.test")
    asker.env = {"http_proxy": middlebox.url.replace("//", f"//me:{typed}@")}
    asker.ask()
    [(_, line, headers)] = middlebox.requests
    assert line == "POST http://model.test/v1/chat/completions HTTP/1.1"
    login = base64.b64encode(f"me:{meant}".encode()).decode()
    assert headers["proxy-authorization"] == f"Basic {login}"


def test_a_base_urls_query_goes_along_as_it_was_written():
    url = Url.parse("http://[::1]:8/v1/?tag=a&tag=b&flag&sig=x%2F,y&page=1")
    assert url.extended("/models?page=2").target == "/v1/models?tag=a&tag=b&flag&sig=x%2F,y&page=2"


@pytest.mark.parametrize(("status", "retryable"), [(407, False), (503, True)])
def test_a_proxy_that_refuses_the_tunnel_is_named(middlebox, status, retryable):
    middlebox.answer(b"", status)
    asker = Asker("openai", "https://model.test")
    asker.env = {"HTTPS_PROXY": middlebox.url}
    error = asker.failure()
    assert error.retryable == retryable and "proxy" in str(error) and str(status) in str(error)


@pytest.mark.parametrize(
    ("env", "proxy"),
    [
        ({}, None),
        ({"HTTP_PROXY": PROXY}, None),
        ({"HTTPS_PROXY": PROXY}, PROXY),
        ({"https_proxy": PROXY, "HTTPS_PROXY": "other.test"}, PROXY),
        ({"https_proxy": "", "ALL_PROXY": "proxy.test:3128"}, PROXY),
        ({"HTTPS_PROXY": PROXY, "all_proxy": "socks5://other.test"}, PROXY),
    ],
)
def test_the_proxy_comes_from_the_sessions_variables(env, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://daemon.test")
    assert proxy_for(Url.parse("https://model.test"), env) == (proxy and Url.parse(proxy))


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("localhost", "", True),
        ("127.0.0.2:8000", "", True),
        ("[::1]", "", True),
        ("model.test", "*", True),
        ("api.model.test", "a.test, Model.test", True),
        ("api.model.test", "*.model.test", True),
        ("model.test", ".model.test", True),
        ("model.test", "model.test:443", True),
        ("192.0.2.7", "192.0.2.0/24", True),
        ("[2001:db8::1]:8000", "[2001:db8::1]:8000", True),
        ("model.test", "model.test:80", False),
        ("mymodel.test", "model.test,,", False),
        ("192.0.2.7", "192.0.2.8", False),
    ],
)
@pytest.mark.parametrize("variable", ["no_proxy", "NO_PROXY"])
def test_loopback_and_listed_hosts_go_direct(host, no_proxy, direct, variable):
    proxy = proxy_for(Url.parse(f"https://{host}"), {"ALL_PROXY": PROXY, variable: no_proxy})
    assert (proxy is None) == direct


@pytest.mark.parametrize(
    "address", [f"socks5://me:{KEY}@proxy.test", f"http://me:{KEY}", "300.0.0.1", "[::1]x", "a b"]
)
def test_a_proxy_that_cannot_be_used_is_refused_unseen(address):
    with pytest.raises(ConfigError, match="ALL_PROXY must be") as caught:
        proxy_for(Url.parse("https://model.test"), {"ALL_PROXY": address})
    assert KEY not in str(caught.value)
