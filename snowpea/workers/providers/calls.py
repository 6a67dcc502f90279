"""Tool calls: put together from a stream's fragments, and made fit to be sent back."""

import json
import re

import msgspec

from snowpea.rpc.wire import new_id, without_lone_surrogates
from snowpea.workers.conversation import ToolCall
from snowpea.workers.providers.base import ProviderError
from snowpea.workers.providers.text import Json, mend

MAX_CALLS = 512  # in one reply

Arguments = str | Json | None  # a piece of JSON text, or from some servers the object


class Draft(msgspec.Struct, eq=False):
    index: int | None
    vendor_id: str
    name: str = ""
    pieces: list[str] = []
    fields: Json = {}  # that the vendor wants back
    maybe_echo: bool = False  # begun by nothing but the repeated name of the call before

    def fits(self, index: int | None, vendor_id: str) -> bool:
        same_index = index is None or self.index in (index, None)
        return same_index and (not vendor_id or self.vendor_id in (vendor_id, ""))

    def extend(self, arguments: Arguments) -> None:
        if isinstance(arguments, dict):
            self.pieces.append(json.dumps(arguments, ensure_ascii=False))
        elif arguments:
            self.pieces.append(arguments)

    def is_call(self) -> bool:
        return bool(self.name and not self.maybe_echo) or any(map(str.strip, self.pieces))

    def is_whole(self) -> bool:
        if not self.pieces or not self.pieces[-1].rstrip().endswith("}"):
            return False
        return _object_in(self.arguments()) is not None

    def arguments(self) -> str:
        return without_lone_surrogates(mend("".join(self.pieces)).encode()).decode()


class CallAssembler:
    """Neither index nor id can be trusted alone: servers omit, repeat and reuse both."""

    def __init__(self) -> None:
        self._drafts: list[Draft] = []

    @property
    def drafts(self) -> list[Draft]:
        """One for each call that `finish` gives."""
        return [draft for draft in self._drafts if draft.is_call()]

    def begin(self, vendor_id: str, name: str) -> Draft:
        """For a format that says where a call begins."""
        return self._begin(Draft(None, vendor_id, name))

    def add(
        self,
        index: int | None,
        vendor_id: str,
        name: str,
        arguments: Arguments,
        fields: Json | None = None,
    ) -> None:
        if not (vendor_id or name or arguments or fields):
            return
        draft = self._draft_for(index, vendor_id, name)
        draft.vendor_id = draft.vendor_id or vendor_id
        draft.name = draft.name or name
        draft.extend(arguments)
        if fields:
            draft.fields |= fields

    def finish(self, *, truncated: bool) -> list[ToolCall]:
        """No argument text means no arguments, except in a call that the output limit cut off."""
        calls = []
        for draft in self.drafts:
            arguments = draft.arguments()
            if not arguments.strip():
                arguments = "" if truncated and draft is self._drafts[-1] else "{}"
            calls.append(ToolCall(new_id("c"), mend(draft.vendor_id), mend(draft.name), arguments))
        return calls

    def _draft_for(self, index: int | None, vendor_id: str, name: str) -> Draft:
        draft = next((d for d in reversed(self._drafts) if d.fits(index, vendor_id)), None)
        if draft is None:
            return self._begin(Draft(index, vendor_id))
        if not (name and draft.name):
            return draft
        # A name begins a call, but some servers repeat it with every fragment.
        if name != draft.name or vendor_id not in (draft.vendor_id, ""):
            return self._begin(Draft(index, vendor_id))
        if draft.is_whole():
            return self._begin(Draft(index, vendor_id, maybe_echo=True))
        return draft

    def _begin(self, draft: Draft) -> Draft:
        if len(self._drafts) == MAX_CALLS:
            raise ProviderError(f"The model made over {MAX_CALLS} tool calls in one reply.")
        self._drafts.append(draft)
        return draft


class CallIds:
    """Picks the id under which a call goes back: the vendor's own if it can, since some read it."""

    def __init__(self, vendor: str, legal: str) -> None:
        self._vendor = vendor
        self._legal = re.compile(legal)
        self._taken: set[str] = set()
        self._picked: dict[str, str] = {}

    def pick(self, call: ToolCall, origin: str) -> str:
        wanted = call.vendor_id
        usable = origin == self._vendor and wanted not in self._taken
        picked = wanted if usable and self._legal.fullmatch(wanted) else call.id
        self._taken.add(picked)
        self._picked[call.id] = picked
        return picked

    def picked_for(self, call: ToolCall) -> str:
        return self._picked[call.id]

    def allow_reuse(self) -> None:
        self._taken.clear()
        self._picked.clear()


def legal_name(call: ToolCall) -> str:
    """A model may make up a name that its own vendor then refuses to be sent."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", call.name[:64]) or "unnamed"


def legal_arguments(call: ToolCall) -> Json:
    """Vendors refuse anything but an object. The call's result says what was wrong with it."""
    return _object_in(call.arguments) or {}


def _object_in(text: str) -> Json | None:
    try:
        return msgspec.json.decode(text, type=Json)
    except (ValueError, RecursionError):
        return None
