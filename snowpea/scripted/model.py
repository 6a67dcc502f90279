"""The scripted model: checks each request, then plays the next step."""

import re
import ssl
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Self
from urllib.parse import parse_qsl

import msgspec

from snowpea.scripted.answer import Answer
from snowpea.scripted.formats import anthropic, chat, gemini, responses
from snowpea.scripted.formats.wire import Catalogue, Json, Refusal, Wire
from snowpea.scripted.request import Request
from snowpea.scripted.rules import RULES
from snowpea.scripted.server import Exchange, Server
from snowpea.scripted.steps import Failure, Raw, Reply, Response, Step

WIRES: dict[str, Wire] = {
    "POST /v1/chat/completions": chat,
    "POST /v1/messages": anthropic,
    "POST /v1/responses": responses,
}
GEMINI_ROUTE = r"POST /v1beta/models/([^/:]+):(streamGenerateContent|generateContent)"
LISTS = ("GET /v1/models", "GET /v1beta/models")
BASE_PATHS = {"anthropic": "", "gemini": "/v1beta"}


class ScriptedModel:
    """Serves on loopback for the length of a `with` block.

    `tls` makes it HTTPS. Any key is accepted unless `key` is set, and none is needed if `keyless`,
    as with a local server. `record=False` keeps `requests` empty, for long runs.

    `vendor` names whose rules hold: a vendor's id, or vllm, ollama, lmstudio or llamacpp. It
    refuses a prompt over `context_window`, an output limit over `max_output`, tools unless `tools`,
    images unless `vision`, and, if `models` are given, any other. All can be changed later.
    """

    def __init__(
        self,
        tls: ssl.SSLContext | None = None,
        key: str | None = None,
        *,
        keyless: bool = False,
        record: bool = True,
        vendor: str = "openai",
        models: Sequence[str] = (),
        context_window: int | None = None,
        max_output: int | None = None,
        tools: bool = True,
        vision: bool = True,
    ) -> None:
        self.key = key
        self.keyless = keyless
        self.record = record
        self.vendor = vendor
        self.models = models
        self.context_window = context_window
        self.max_output = max_output
        self.tools = tools
        self.vision = vision
        self.respond: Callable[[Request], Step] | None = None  # answers once the script is empty
        self.requests: list[Request] = []  # those accepted
        self.refused: list[str] = []  # why each of the others was not
        self.closing = threading.Event()  # set at the end of the block
        self._tls = tls
        self._steps: deque[Step] = deque()
        self._holds: list[threading.Event] = []

    def __enter__(self) -> Self:
        self._server = Server(self._handle, self._tls)
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.stop(self._release)

    @property
    def url(self) -> str:
        """The server's root, without `/v1`."""
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self._server.port}"

    def base_url(self, vendor: str) -> str:
        """What to give a client as that vendor's base URL."""
        return self.url + BASE_PATHS.get(vendor, "/v1")

    def script(self, *steps: Step) -> None:
        """Appends steps, each of which answers one request."""
        self._steps.extend(steps)

    def _handle(self, exchange: Exchange) -> None:
        body = exchange.read_body()
        headers = {name.lower(): value for name, value in exchange.headers.items()}
        path, _, query = exchange.path.partition("?")
        route, rules = f"{exchange.command} {path}", RULES[self.vendor]
        wire = WIRES.get(route) or _wire_by_habit(path, headers)
        try:
            if not (route in LISTS and rules.open_list):
                self._check_key(wire, wire.key_in(headers))
            if route in LISTS:
                names = self.models or ["scripted"]
                catalogue = Catalogue(dict(parse_qsl(query)), names, self.context_window, rules)
                exchange.send_json(200, wire.models(catalogue), {})
            elif route == "GET /v1/key" and self.vendor == "openrouter":
                exchange.send_json(200, {"data": {"usage": 0}}, {})
            elif (in_path := re.fullmatch(GEMINI_ROUTE, route)) or route in WIRES:
                json = _parse_json(body)
                model = in_path[1] if in_path else str(json.get("model"))
                request = Request(wire.NAME, model, headers, body, json, rules)
                wire.read(request)
                self._check_model(request)
                self._check_size(wire, request)
                self._play(exchange, wire, request)
            else:
                raise Refusal(f"Invalid URL ({route})", 404)
        except Refusal as refusal:
            self.refused.append(str(refusal))
            _send_failure(exchange, wire, refusal.failure)

    def _play(self, exchange: Exchange, wire: Wire, request: Request) -> None:
        match self._response_to(request):
            case Reply() as reply:
                self._wait_for(reply.hold)
                _send_reply(exchange, wire, reply, request)
            case Failure() as failure:
                _send_failure(exchange, wire, failure)
            case Raw(chunks, cut=cut):
                chunks = [chunks] if isinstance(chunks, bytes) else chunks
                exchange.send_stream(chunks, paced=True, cut=cut)

    def _check_key(self, wire: Wire, key: str) -> None:
        if not key and not self.keyless:
            raise Refusal("You didn't provide an API key.", 401)
        if self.key is not None and key != self.key:
            raise Refusal(wire.WRONG_KEY, RULES[self.vendor].wrong_key_status)

    def _check_model(self, request: Request) -> None:
        if self.models and request.model not in self.models:
            raise Refusal(f"The model `{request.model}` does not exist.", 404)
        if request.tool_names and not self.tools:
            raise Refusal(f"{request.model} does not support tools")
        if request.images and not self.vision:
            raise Refusal("image input is not supported by this model")

    def _check_size(self, wire: Wire, request: Request) -> None:
        limit, window, rules = request.max_tokens or 0, self.context_window, request.rules
        if self.max_output and limit > self.max_output:
            raise Refusal(wire.OVER_LIMIT.format(limit=limit, cap=self.max_output))
        total = request.tokens + limit * rules.counts_limit
        if window and total > window:
            sizes = {"tokens": request.tokens, "limit": limit, "total": total, "window": window}
            raise Refusal((rules.overflow or wire.OVERFLOW).format(**sizes, excess=total - window))

    def _response_to(self, request: Request) -> Response:
        try:
            step = self._steps.popleft()
        except IndexError:
            step = self.respond or Failure(400, "The script ran out of steps.")
        # Recorded after the step is taken, so a test that sees it may safely script the next.
        if self.record:
            self.requests.append(request)
        while callable(step):
            step = step(request)
        return step

    def _wait_for(self, hold: threading.Event | None) -> None:
        if hold:
            self._holds.append(hold)
            if not self.closing.is_set():
                hold.wait()
            self._holds.remove(hold)

    def _release(self) -> None:
        self.closing.set()
        for hold in self._holds.copy():
            hold.set()


def _wire_by_habit(path: str, headers: dict[str, str]) -> Wire:
    if path.startswith("/v1beta/"):
        return gemini
    return anthropic if "anthropic-version" in headers else chat


def _parse_json(body: bytes) -> Json:
    try:
        return msgspec.json.decode(body, type=Json)  # refuses lone surrogates too
    except ValueError as error:
        raise Refusal(f"The request body is not valid JSON: {error}") from None


def _send_reply(exchange: Exchange, wire: Wire, reply: Reply, request: Request) -> None:
    answer = Answer(reply, request)
    if request.json.get("stream") or ":streamGenerateContent" in exchange.path:
        exchange.send_stream(wire.stream(answer), paced=not isinstance(reply.text, Sequence))
    else:
        exchange.send_json(200, wire.whole(answer), {})


def _send_failure(exchange: Exchange, wire: Wire, failure: Failure) -> None:
    exchange.send_json(failure.status, wire.error(failure), failure.headers)
