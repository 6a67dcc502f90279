import json
from urllib.parse import parse_qs, urlsplit

import pytest

KEY = "a-search-key-for-the-tests"
QUERY = "snow peas & 豆"
PAGE = {"title": "Peas", "url": "https://peas.test/"}

# For each provider, as its documentation has them: the request, the key's header and the answer.
APIS = {
    "exa": (
        "POST /search",
        {"query": QUERY, "numResults": 3, "contents": {"highlights": True}},
        ("x-api-key", KEY),
        {"results": [PAGE | {"highlights": ["Sow early."]}]},
    ),
    "parallel": (
        "POST /v1/search",
        {"search_queries": [QUERY], "advanced_settings": {"max_results": 3}},
        ("x-api-key", KEY),
        {"results": [PAGE | {"excerpts": ["Sow early."], "publish_date": None}]},
    ),
    "keenable_free": (
        "POST /v1/search",
        {"query": QUERY, "max_results": 3, "snippet_max_length": 600},
        ("x-api-key", KEY),
        {"results": [PAGE | {"snippet": "Sow early.", "description": None}]},
    ),
    "tavily": (
        "POST /search",
        {"query": QUERY, "max_results": 3},
        ("authorization", f"Bearer {KEY}"),
        {"results": [PAGE | {"content": "Sow\nearly.", "score": 0.9}]},
    ),
    "brave_free": (
        "GET /res/v1/web/search",
        {"q": [QUERY], "count": ["3"], "result_filter": ["web"], "text_decorations": ["false"]},
        ("x-subscription-token", KEY),
        {"web": {"results": [PAGE | {"description": "Sow early&#x2E;"}]}},
    ),
    "searxng": (
        "GET /search",
        {"q": [QUERY], "format": ["json"]},
        ("x-api-key", None),
        {
            "results": [{"title": "No page", "url": None}, PAGE | {"content": "Sow early."}],
            "unresponsive_engines": [["bing", "timeout"]],
        },
    ),
}


def choose(sp, site, name):
    key = ["--search-key", "-"] * (name not in ("searxng", "exa_free"))
    done = sp.run("setup", "--search-provider", name, "--search-url", site.url, *key, input=KEY)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", APIS)
def test_each_provider_is_asked_as_it_documents(sp, site, name):
    route, fields, (header, key), answer = APIS[name]
    site.serves(route.split()[1], answer)
    choose(sp, site, name)
    result = sp.session("plan").tool("web_search", query=QUERY, limit=3)
    assert result["output"] == "Peas\nhttps://peas.test/\nSow early."
    [request] = site.requests
    sent = json.loads(request.body) if request.body else parse_qs(urlsplit(request.path).query)
    assert (request.command, sent, request.headers[header]) == (route.split()[0], fields, key)
    assert KEY not in (sp.home / "settings.json").read_text()


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [
        (401, f"bad key {KEY}", "set EXA_API_KEY"),
        (402, "pay", "set EXA_API_KEY"),
        (429, f"slow down, {KEY}", "its rate limit"),
        (200, "<html>", "not a list of results"),
        (200, {"results": [7]}, "not a list of results"),
    ],
)
def test_a_refusal_names_its_cause_and_no_other_provider_is_asked(sp, site, status, body, said):
    sp.env |= {"TAVILY_API_KEY": KEY, "https_proxy": site.url}
    site.serves("/search", body, status=status)
    choose(sp, site, "exa")
    done = sp.run("search", "test", "peas")
    assert done.returncode == 2 and said in done.stderr and KEY not in done.stderr
    assert len(site.requests) == 1


def ask(sp, site, name, query="peas"):
    sp.settings(search={"provider": name, "urls": {name: site.url}})
    sp.env |= {"BRAVE_API_KEY": KEY, "KEENABLE_API_KEY": KEY}
    return sp.run("search", "test", query)


@pytest.mark.parametrize(
    ("name", "soon", "body", "late"),
    [
        ("keenable_free", {"retry_after": "0"}, "rate_limit_per_hour", {"retry_after": "3000"}),
        ("brave_free", {"x_ratelimit_reset": "0, 9000"}, "QUOTA_LIMITED", None),
    ],
)
def test_a_short_rate_limit_is_waited_out_and_a_long_one_is_not(sp, site, name, soon, body, late):
    route, *_, results = APIS[name]
    answers = iter([("wait", 429, soon), (results, 200, {}), (body, 429, late or soon)])

    def serve(request):
        content, status, headers = next(answers)
        request.answer(content, status, **headers)

    site.routes[route.split()[1]] = serve
    assert PAGE["url"] in ask(sp, site, name).stdout
    assert f"its rate limit: {body}" in ask(sp, site, name).stderr
    assert len(site.requests) == 3


def test_brave_is_not_sent_a_query_past_its_limits_and_may_find_nothing(sp, site):
    site.serves("/res/v1/web/search", {"type": "search"})
    for query in ("p" * 401, "pea " * 51):
        assert "400 characters and 50 words" in ask(sp, site, "brave", query).stderr
    assert not site.requests
    assert ask(sp, site, "brave", " ".join(["pea"] * 50)).returncode == 0


def test_a_long_refusal_is_read_to_its_end_and_keeps_no_part_of_the_key(sp, site):
    path = "/res/v1/web/search"
    site.serves(path, {"detail": "x" * 700, "code": "SUBSCRIPTION_TOKEN_INVALID"}, status=422)
    assert "set BRAVE_API_KEY" in ask(sp, site, "brave").stderr
    site.serves(path, KEY * 100, status=500)
    assert KEY[:4] not in ask(sp, site, "brave").stderr


def test_searxng_gets_no_order_to_redirect_and_its_failures_are_named(sp, site):
    site.serves("/search", {"results": [], "unresponsive_engines": [["google", "CAPTCHA"]]})
    assert "google (CAPTCHA)" in ask(sp, site, "searxng", "js !!value, or !! a!!b").stderr
    assert parse_qs(urlsplit(site.requests[0].path).query)["q"] == ['js "!!value," or "!!" a!!b']
    for status, said in {403: "search.formats", 429: "pass_ip", 308: "https://far.test"}.items():
        site.serves("/search", "", status=status, location="https://far.test")
        assert said in ask(sp, site, "searxng").stderr


def test_a_missing_key_is_named_before_anything_is_sent(sp, site):
    sp.settings(search={"provider": "Parallel_Free", "urls": {"parallel_free": site.url}})
    assert "set PARALLEL_API_KEY" in sp.session().tool("web_search", query="peas")["error"]
    assert "TAVILY_API_KEY" in sp.run("setup", "--search-provider", "tavily").stderr
    assert not site.requests


def test_an_address_is_checked_before_it_is_saved_and_may_be_the_whole_endpoint(sp, site):
    setup = ("setup", "--search-provider", "searxng", "--search-url")
    for bad in (site.host, f"http://me:password@{site.host}"):
        assert "not of the form" in sp.run(*setup, bad).stderr
    assert not (sp.home / "settings.json").exists()
    sp.run(*setup, site.serves("/search", {"results": [PAGE | {"content": "cut \ud83d"}]}))
    assert sp.json("search", "test", "peas")["hits"] == [PAGE | {"snippet": "cut \ufffd"}]


def test_exa_free_asks_its_mcp_server_with_no_key_over_https_and_a_proxy(sp, site, secure_site):
    text = "Title: Peas\nURL: https://peas.test/\nPublished: N/A\nAuthor: N/A\nHighlights:\nSow."
    tool = {"name": "web_search_exa", "inputSchema": {"type": "object"}}

    def serve(request):
        call = json.loads(request.body or "{}")
        if "id" not in call:
            return request.answer("", status=202 if call else 405)
        version = call.get("params", {}).get("protocolVersion")
        result = {
            "initialize": {
                "protocolVersion": version,
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "exa", "version": "1"},
            },
            "tools/list": {"tools": [tool]},
            "tools/call": {"content": [{"type": "text", "text": f"{text}\n\n---\n\n{text}"}]},
        }.get(call["method"])
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        request.answer({"jsonrpc": "2.0", "id": call["id"], **outcome})

    secure_site.routes["/"], site.tunnel_to = serve, secure_site.server_address
    sp.env |= {"EXA_API_KEY": KEY, "https_proxy": site.url}
    sp.settings(search={"provider": "exa_free", "urls": {"exa_free": "https://site.test"}})
    assert "SSL_CERT_FILE" in sp.run("search", "test", "peas").stderr
    sp.env |= secure_site.env
    assert sp.json("search", "test", "peas")["hits"] == [PAGE | {"snippet": "Sow."}] * 2
    assert not any(KEY in f"{request.headers}{request.body}" for request in secure_site.requests)


def test_by_default_only_duckduckgo_is_asked_through_the_sessions_proxy(sp, site):
    sp.env["https_proxy"] = site.url
    done = sp.run("search", "test", "peas")
    assert done.returncode == 2 and "ddgs: the search failed" in done.stderr
    assert {request.path for request in site.requests} == {"html.duckduckgo.com:443"}
    sp.settings(search={"engines": ["duckduckgoo"]})
    assert "search.engines must be some of" in sp.run("search", "test", "peas").stderr


def test_search_can_be_turned_off(sp):
    sp.run("setup", "--search-provider", "none")
    assert "search.provider is none" in sp.session().tool("web_search", query="peas")["error"]
