"""Turns what went wrong into a ProviderError: the cause, the fix, and whether to try again."""

import math
import os
import re
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC

import httpcore
import trio

from snowpea.config.models.endpoint import Endpoint
from snowpea.config.network.url import Url
from snowpea.workers.providers import complaints
from snowpea.workers.providers.base import FailureKind, ProviderError
from snowpea.workers.providers.complaints import VendorError, says
from snowpea.workers.providers.http import Response
from snowpea.workers.providers.text import decode_leniently

MAX_QUOTED_CHARS = 600
PASSING_STATUSES = {408, 409, 425, 429, *range(500, 600)} - {501, 505}
NO_SUCH_PATH = (404, 405)
FAULTY_REQUEST = (400, 413, 415, 422)


class Refused(ProviderError):
    """The server found fault with a request. It might take one that asks for less."""

    def __init__(
        self, message: str, words: str, kind: FailureKind, context_window: int | None = None
    ) -> None:
        super().__init__(message, kind=kind, context_window=context_window)
        self.words = words


class Failures:
    """Words the failures of one endpoint."""

    def __init__(self, endpoint: Endpoint, url: Url) -> None:
        self._endpoint = endpoint
        self._vendor = endpoint.vendor
        self._server = f"{self._vendor.id} ({str(url).partition('?')[0]})"  # a query may hold a key
        self._check_url = (
            f"Check the base URL ({self._set_with(self._vendor.url_variable, 'base-url')})."
        )

    def of_response(
        self, response: Response, body: bytes, wanted: str = "a stream of events"
    ) -> ProviderError:
        """For a response that is not what was wanted, whatever its status."""
        status = response.status
        if 300 <= status < 400:
            target = self._quote(response.headers.get("location", "").partition("?")[0])
            what = f"redirects to {target}, and redirects are not followed."
            return ProviderError(f"{self._server} {what} {self._check_url}")
        parsed = _json_object_in(body)
        reported = complaints.error_in(parsed)
        error = VendorError(reported or parsed or body.decode(errors="replace"))
        if not response.is_success:
            return self._judge(f"answered {status}", error, status, _retry_after(response.headers))
        if reported:
            return self.of_event(error)
        what = f"did not answer with {wanted}, but with: {self._quote(str(error))}"
        return ProviderError(f"{self._server} {what} {self._check_url}")

    def of_no_list(self, response: Response, body: bytes) -> ProviderError:
        if response.status in NO_SUCH_PATH:
            return ProviderError(f"{self._server} has no list of models. {self._check_url}")
        return self.of_response(response, body, "a list of models")

    def of_event(self, error: VendorError) -> ProviderError:
        return self._judge("reported an error", error, error.status or 500, None)

    def of_network(self, error: Exception) -> ProviderError:
        cause = _root_cause(error)
        why = self._quote(_in_words(cause))
        if isinstance(cause, ssl.SSLCertVerificationError):
            fix = "If its authority is your own, name that in SSL_CERT_FILE."
            return ProviderError(f"The certificate of {self._server} is not trusted: {why} {fix}")
        if isinstance(error, httpcore.ProxyError):
            message = f"The proxy refused to connect to {self._server}: {why}"
            return ProviderError(f"{message} Check HTTPS_PROXY.", retryable=why.startswith("5"))
        if isinstance(error, httpcore.ConnectError | httpcore.ConnectTimeout | trio.TooSlowError):
            fix = f"Is the server running, and any proxy? {self._check_url}"
            wrong_scheme = getattr(cause, "reason", None) == "WRONG_VERSION_NUMBER"
            message = f"Cannot reach {self._server}: {why} {fix}"
            return ProviderError(message, retryable=not wrong_scheme)
        return ProviderError(f"The connection to {self._server} broke: {why}", retryable=True)

    def of_early_end(self) -> ProviderError:
        return ProviderError(f"{self._server} ended its reply unfinished.", retryable=True)

    def of_silence(self, *, begun: bool) -> ProviderError:
        if begun:
            what, setting = f"stalled for {self._endpoint.idle_timeout:g} s", "idle"
        else:
            what, setting = (
                f"said nothing for {self._endpoint.first_byte_timeout:g} s",
                "first_byte",
            )
        fix = f"If it is only slow, raise providers.{self._vendor.id}.{setting}_timeout_sec."
        return ProviderError(f"{self._server} {what}. {fix}", retryable=True)

    def _judge(
        self, what: str, error: VendorError, status: int, retry_after: float | None
    ) -> ProviderError:
        message = f"{self._server} {what}: {self._quote(str(error))}"
        model = self._endpoint.model
        words = re.sub(rf"(?<!\w){re.escape(model)}(?!\w)", "", error.words)  # it may hold any word
        spent = says(complaints.QUOTA_LABELS, error.labels) or says(complaints.QUOTA, words)
        if spent or status == 402:
            fix = "The quota is spent: check the plan and billing."
            return ProviderError(f"{message} {fix}", kind="quota")
        if status in (401, 403) or says(complaints.WRONG_KEY, words):
            return ProviderError(f"{message} {self._check_key()}", code="auth_expired")
        if status != 429 and (unfit := self._unfit(message, words, status)):
            return unfit
        if status in NO_SUCH_PATH or (status == 400 and says(complaints.NO_MODEL, words)):
            listing = f"`snowpea provider models {self._vendor.id}` lists them"
            fix = f"Check that it has the model '{model}': {listing}. {self._check_url}"
            return ProviderError(f"{message} {fix}")
        if status in PASSING_STATUSES:
            wait = error.retry_after if retry_after is None else retry_after
            return ProviderError(message, retryable=True, retry_after=wait)
        if status not in FAULTY_REQUEST:
            return ProviderError(message)
        if "/v1/responses" in words:
            message += f" Set providers.{self._vendor.id}.wire to openai-responses."
        return Refused(message, words, "overflow" if status == 413 else "other")

    def _unfit(self, message: str, words: str, status: int) -> ProviderError | None:
        """What the model cannot take. Local servers report some of it as their own failure."""
        if overflow := complaints.overflow_in(words):
            return Refused(
                message, words, "overflow", int(overflow[1]) if overflow.groups() else None
            )
        if says(complaints.NO_TOOLS, words):
            return ProviderError(message, kind="no_tools")
        if says(complaints.NO_VISION, words) or (
            status in FAULTY_REQUEST and says(complaints.BAD_IMAGE, words)
        ):
            return ProviderError(message, kind="bad_image")
        return None

    def _check_key(self) -> str:
        vendor = self._vendor
        fix = f"Check the API key ({self._set_with(vendor.key_variable, 'key')})."
        if vendor.international_url and self._endpoint.base_url == vendor.base_url:
            return f"{fix} A key from outside China needs the base URL {vendor.international_url}."
        return fix

    def _set_with(self, variable: str, option: str) -> str:
        return f"{variable}, or `snowpea setup --vendor {self._vendor.id} --{option} ...`"

    def _quote(self, text: str) -> str:
        """A short, printable sentence without the key, which some servers echo."""
        if key := self._endpoint.key:
            text = re.sub(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])", "[key]", text)
        shown = "".join(char if char.isprintable() else " " for char in text[:MAX_QUOTED_CHARS])
        shown = " ".join(shown.split()) + ("…" if len(text) > MAX_QUOTED_CHARS else "")
        return shown if shown.endswith((".", "!", "?", "…")) else f"{shown}."


def _json_object_in(body: bytes) -> dict[str, object]:
    with suppress(ValueError, RecursionError):
        match decode_leniently(body):
            case dict(parsed) | [dict(parsed)]:
                return parsed
    return {}


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(seconds, 0)
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError, OverflowError):
        when = parsedate_to_datetime(headers["retry-after"])
        return max(when.replace(tzinfo=when.tzinfo or UTC).timestamp() - time.time(), 0)
    return None


def _root_cause(error: BaseException) -> BaseException:
    """httpcore and trio each wrap the error below them, mostly with no text of their own."""
    while True:
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        elif error.args and isinstance(error.args[0], BaseException):
            error = error.args[0]
        elif error.__cause__:
            error = error.__cause__
        else:
            return error


def _in_words(cause: BaseException) -> str:
    if isinstance(cause, ssl.SSLCertVerificationError):
        return cause.verify_message
    if isinstance(cause, ConnectionError) and cause.errno:
        return os.strerror(cause.errno)
    return str(cause) or "timed out"
