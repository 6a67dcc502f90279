"""Holds a turn's answer to a JSON Schema, if it has one."""

import re
from collections.abc import Callable
from itertools import islice
from typing import Any

import msgspec

from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import MessageDone
from snowpea.workers.records import Note, shortened
from snowpea.workers.state import SessionState

MAX_CORRECTIONS = 2

RULE = (
    "For this request only, your final message must be one JSON value and nothing else,"
    " valid under this JSON Schema:\n"
)
_FENCE = r"(?im)```(?:json)?[ \t\r]*$"


class OutputFormat:
    def __init__(self, state: SessionState, schema: bytes | None) -> None:
        self._state = state
        self._schema = schema
        self._faults_in = None if schema is None else _checker(msgspec.json.decode(schema))
        self._corrections = 0

    def announce(self) -> None:
        if self._schema:
            self._state.emit(Note(RULE + self._schema.decode(), "format"))

    def accepts(self, answer: MessageDone) -> bool:
        """If so, the answer's text is now the bare JSON. If not, the model has been told why."""
        if self._faults_in is None:
            return True
        text = json_in(answer.text)
        try:
            value = msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError) as error:
            faults = str(error)
        else:
            faults = self._faults_in(value)
        if not faults:
            answer.text = text
            return True
        if self._corrections == MAX_CORRECTIONS:
            raise RpcError("invalid_output", f"the answer does not fit the output schema: {faults}")
        self._corrections += 1
        self._state.emit(Note(f"That does not fit the schema: {faults}\nSend the JSON alone."))
        return False


def json_in(answer: str) -> str:
    """Models wrap it in a fence, or put a sentence around it. Two values are no answer."""
    text = answer.strip()
    pieces = re.split(_FENCE, text)
    if len(pieces) == 3:
        return pieces[1].strip()
    if text.startswith(("[", '"')) or "{" not in text:
        return text
    return text[text.find("{") : text.rfind("}") + 1] or text


def _checker(schema: dict[str, Any]) -> Callable[[Any], str]:
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    if not isinstance(schema.get("$schema", ""), str):
        raise RpcError("invalid_params", "the output schema's `$schema` must be a string")
    kind = jsonschema.validators.validator_for(schema)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        message = f"the output schema is invalid at {error.json_path}: {error.message[:300]}"
        raise RpcError("invalid_params", message) from None
    validator = kind(schema, registry=Registry())  # an empty one, so no `$ref` is ever fetched

    def faults_in(value: Any) -> str:
        try:
            errors = list(islice(validator.iter_errors(value), 5))
        except Unresolvable as error:
            message = f"the output schema refers to {error.ref}, which is not in it"
            raise RpcError("invalid_params", message) from None
        except RecursionError:
            raise RpcError(
                "invalid_params", "the output schema refers to itself for ever"
            ) from None
        return "; ".join(f"{each.json_path}: {shortened(each.message, 80)}" for each in errors)

    faults_in({})  # so that a broken `$ref` near the top costs no request
    return faults_in
