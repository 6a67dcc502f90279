"""A model that parses no request, for runs in which its own work would blur the daemon's."""

import contextlib

from snowpea.scripted.formats.wire import data_event
from snowpea.scripted.server import Server

END = b"data: [DONE]\n\n"


@contextlib.contextmanager
def bare_model(rig, handle, release=lambda: None):
    """Yields the environment of a session that `handle` serves."""
    server = Server(handle, tls=None)
    try:
        yield rig.account.env | {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.port}/v1"}
    finally:
        server.stop(release)


def chunk(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0, "model": "bare"}
    return data_event(head | {"choices": [choice]})
