"""Signatures that any scripted server can check, since a conversation may outlive one."""

import base64
import contextlib
import hashlib

from snowpea.scripted.formats.wire import Refusal


def seal(text: str, *context: object) -> str:
    """Holds the text, and binds it to the context."""
    digest = hashlib.sha256(repr((text, context)).encode()).hexdigest()[:16]
    return base64.b64encode(f"{digest}{text}".encode()).decode()


def unseal(sealed: str, *context: object, complaint: str) -> str:
    with contextlib.suppress(ValueError):
        text = base64.b64decode(sealed).decode()[16:]
        if seal(text, *context) == sealed:
            return text
    raise Refusal(complaint)
