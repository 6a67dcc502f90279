"""Makes room in the conversation: old tool output goes first, and then a summary stands in."""

from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec.structs import replace

from snowpea.rpc.events import Compacted, CompactionStarted, Warned
from snowpea.workers.context import summary as summaries
from snowpea.workers.context.history import pruned, tagged, tokens_in
from snowpea.workers.conversation import AssistantMessage, Message, ToolMessage, UserMessage
from snowpea.workers.hooks import Hooks
from snowpea.workers.model import Model
from snowpea.workers.providers.base import ProviderError
from snowpea.workers.records import Checkpoint, Memory, Pruned, shortened
from snowpea.workers.state import SessionState

# Shares of the room: the window, less the system prompt, tools and standing notes.
AFTER_PRUNING = 0.5
KEPT_MESSAGES = 0.25
UNSEEN_RESULTS = 0.45

WORTH_PRUNING = 0.8  # the share of the messages that may be left
MIN_ROOM = 1000
USUAL_WINDOW = 32_000
OVERFLOWS_IN_A_ROW = 3


class Compactor:
    """`brief` repeats the standing notes, which a checkpoint leaves out."""

    def __init__(
        self, state: SessionState, model: Model, brief: Callable[[], Awaitable[None]]
    ) -> None:
        self._state = state
        self._model = model
        self._settings = state.order.settings.context
        self._brief = brief
        self._gave_up = not self._settings.auto_compact

    async def make_room(self) -> None:
        """Compact if the next request would come near the window."""
        limit = (self._model.window or 0) * self._settings.auto_compact_percent / 100
        if self._gave_up or not limit or self._state.tokens_used < limit:
            return
        try:
            await self.compact(auto=True)
            trouble = self._why_no_room() if self._state.tokens_used >= limit else None
        except summaries.NoSummary as error:  # the request may well fit all the same
            trouble = str(error)
        if trouble:
            self._gave_up = True
            self._state.emit(Warned("no_room", f"The window stays nearly full. {trouble}"))

    async def recover(self, overflow: ProviderError, in_a_row: int) -> None:
        """Returns if the request is worth making again."""
        model, used = self._model, self._state.tokens_used
        if overflow.context_window:
            model.learn("window", overflow.context_window)
        elif used < (model.window or 0) / 2 and model.drop_images(str(overflow)):
            return  # too many bytes, then, and not too many tokens
        if (model.window or used) >= used:  # our count was too low, or the window unknown
            model.assume("window", int(used * 0.9))
        if in_a_row > OVERFLOWS_IN_A_ROW or not await self.compact(auto=True):
            message = f"{overflow} Compaction cannot make enough room. {self._why_no_room()}"
            raise ProviderError(message, code="context_overflow")

    async def compact(self, *, auto: bool, instructions: str = "") -> bool:
        """True if the conversation is now shorter."""
        state, history = self._state, self._state.history
        history.close_open_ends()
        trigger: Literal["auto", "manual"] = "auto" if auto else "manual"
        if (guidance := await Hooks(state).before_compaction(trigger, instructions)) is None:
            return False
        before, guess_before = state.tokens_used, history.tokens
        state.emit(CompactionStarted(trigger, before))
        standing = _tokens([each for each in history.messages if history.is_standing(each)])
        room = self._room(standing)
        split = self._split(room, auto)
        old, kept = map(self._without_notes, (history.messages[:split], history.messages[split:]))
        fitted, summary = _fit_results(kept, room), ""
        left = _tokens(pruned(history.messages, split)) - standing
        if auto and left <= min(room * AFTER_PRUNING, (guess_before - standing) * WORTH_PRUNING):
            state.emit(Pruned(split))
        elif _tokens(old) > (summaries.size_in(room) if auto else 0):
            summary = await summaries.summarise(self._model, old, room, guidance)
            memory = summaries.with_changed_files(history.memory, old)
            recap = UserMessage(tagged(state.safe(summaries.recap(summary, memory, room))))
            await self._replace([recap, *fitted], memory)
        elif fitted != kept:
            await self._replace([*old, *fitted], history.memory)
        after = round(
            before * (state.prefix_tokens + history.tokens) / (state.prefix_tokens + guess_before)
        )
        state.emit(
            Compacted(before, after, len(summary), auto, len(kept if summary else old + kept))
        )
        state.emit(self._model.context())
        return history.tokens < guess_before

    def _room(self, standing: int) -> int:
        """In our own measure, from which the vendor's count may differ."""
        state, used = self._state, self._state.tokens_used
        scale = min(1, (state.prefix_tokens + state.history.tokens) / used)
        window = self._model.window or max(used, USUAL_WINDOW)
        return max(int(window * scale) - state.prefix_tokens - standing, MIN_ROOM)

    def _split(self, room: int, auto: bool) -> int:
        """Where the messages that stay begin: never between a call and its result."""
        history = self._state.history
        messages = history.messages
        split = max(len(messages) - self._settings.keep_last_messages, 0)
        while 0 < split < len(messages) and isinstance(messages[split], ToolMessage):
            split -= 1
        while split < len(messages) and (
            isinstance(messages[split], ToolMessage)
            or _tokens(self._without_notes(messages[split:])) > room * KEPT_MESSAGES
        ):
            split += 1
        # What the model has yet to see stays, unless the calls that led to it are too large.
        unseen = history.unseen_from if auto else len(messages)
        match messages[unseen : unseen + 1]:
            case [AssistantMessage() as calling] if tokens_in(calling) > room * KEPT_MESSAGES:
                unseen += 1 + len(calling.calls)
        return min(split, unseen)

    def _without_notes(self, messages: list[Message]) -> list[Message]:
        return [each for each in messages if not self._state.history.is_standing(each)]

    async def _replace(self, messages: list[Message], memory: Memory) -> None:
        history = self._state.history
        unseen = len(self._without_notes(history.messages[history.unseen_from :]))
        stored = list(map(_without_image_data, messages))
        self._state.emit(Checkpoint(stored, memory, unseen_from=max(len(stored) - unseen, 0)))
        await self._brief()
        await Hooks(self._state).session_started("compact")

    def _why_no_room(self) -> str:
        return (
            f"The system prompt, tools, instruction files and latest messages take about"
            f" {self._state.tokens_used} tokens. Send less, or use a model with a larger window."
        )


def _tokens(messages: list[Message]) -> int:
    return sum(map(tokens_in, messages))


def _fit_results(messages: list[Message], room: int) -> list[Message]:
    """Results that are too large together each keep their two ends."""
    count = sum(isinstance(each, ToolMessage) for each in messages)
    if _tokens(messages) <= room * UNSEEN_RESULTS:
        return messages
    return [
        replace(each, text=shortened(each.text, max(int(room * UNSEEN_RESULTS / count), 100)))
        if isinstance(each, ToolMessage)
        else each
        for each in messages
    ]


def _without_image_data(message: Message) -> Message:
    """It is among the attachments, and would otherwise be stored again by each checkpoint."""
    if isinstance(message, UserMessage) and message.images:
        return replace(message, images=tuple(replace(each, data="") for each in message.images))
    return message
