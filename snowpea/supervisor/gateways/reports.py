"""What a chat is told about a turn: that it is working, and how it ended."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import apsw
import msgspec
import trio

from snowpea.config.errors import ConfigError
from snowpea.rpc.events import EVENTS, Error, Event, MessageDone, ToolCalled, TurnDone
from snowpea.supervisor.gateways.bot import Sent
from snowpea.supervisor.gateways.messenger import MessengerError
from snowpea.supervisor.gateways.offers import Place
from snowpea.supervisor.gateways.store import Entry
from snowpea.supervisor.sessions.session import Session, Turn
from snowpea.supervisor.store import events
from snowpea.supervisor.store import sessions as stored

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

QUIET_SEC = 1  # an answer that comes sooner needs no sign
BEAT_SEC = 3  # Telegram shows typing for five seconds, Discord for ten
BEATS_TO_A_NOTICE = 10
ENDINGS = {
    "interrupted": "Stopped.",
    "error": "That failed.",
    "denied": "Stopped, since a call was refused.",
    "timeout": "Stopped, since it ran out of time.",
    "budget": "Stopped at its limit.",
}
CUT_OFF = "The daemon stopped while I worked on your message, and I have not run it again."


class Progress:
    """Typing, and for a long turn one message that is kept up to date."""

    def __init__(self, daemon: "Daemon", place: Place, session: Session, turn: Turn) -> None:
        self._daemon = daemon
        self._place = place
        self._session = session
        self._turn = turn
        self._started = trio.current_time()
        self._after_seq = session.journal.committed
        self._notice: Sent | None = None

    async def show(self) -> None:
        """The turn's end cancels no request, or a notice might arrive and never be closed."""
        for beat in itertools.count():
            with trio.move_on_after(BEAT_SEC if beat else QUIET_SEC):
                await self._turn.done.wait()
                break
            if self._session.current is self._turn and not self._session.open_questions:
                with contextlib.suppress(MessengerError, ConfigError):
                    await self._give_sign(beat)
        if self._notice:
            await self._place.bot.rewrite(self._notice, f"Worked for {self._elapsed()}.")

    async def _give_sign(self, beat: int) -> None:
        messenger = await self._place.bot.messenger()
        await messenger.show_typing(self._place.channel)
        first = BEATS_TO_A_NOTICE - 1 if messenger.has_typing else 1
        if beat % BEATS_TO_A_NOTICE == first:
            await self._update_notice()

    async def _update_notice(self) -> None:
        tool = await self._daemon.database.read(
            _last_tool, self._session.record.key, self._after_seq
        )
        doing = f", last with `{tool}`" if tool else ""
        text = f"Working for {self._elapsed()}{doing}. /stop ends it."
        if self._notice:
            await self._place.bot.rewrite(self._notice, text)
        else:
            self._notice = await self._place.bot.send(self._place.channel, text, patience_sec=0)

    def _elapsed(self) -> str:
        return duration(trio.current_time() - self._started)


async def outcome(
    daemon: "Daemon", record: stored.SessionRecord, entry: Entry, turn_id: str
) -> str:
    """Read from the log, so that it is the same after a restart."""
    return await daemon.database.read(_outcome, record.key, entry.after_seq, turn_id)


async def earlier_outcome(daemon: "Daemon", entry: Entry) -> str | None:
    """That of the turn which an earlier daemon started for this message."""
    if entry.session_id is None:
        return None
    record, _ = await daemon.sessions.saved(entry.session_id)
    turn_id = await daemon.database.read(stored.turn_of_prompt, record.key, entry.prompt_id)
    return turn_id and await outcome(daemon, record, entry, turn_id)


async def status(daemon: "Daemon", place: Place, session_id: str | None) -> str:
    if session_id is None:
        return f"Chat: `{place}`\nNo session yet; your next message starts one."
    record, _ = await daemon.sessions.saved(session_id)
    session, state = daemon.sessions.live.get(session_id), "Idle"
    if session and session.current:
        state = "Waiting for an answer" if session.open_questions else "Working"
        state += f", with {len(session.queue)} more queued" if session.queue else ""
    lines = [
        f"**{state}**",
        f"Chat: `{place}`",
        f"Session: `{record.id}`, in {record.mode} mode",
        f"Directory: `{record.workdir}`",
    ]
    if record.last_model:
        lines.append(f"Model: `{record.last_model}`, {record.context_used:,} tokens in context")
    return "\n".join(lines)


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"


def _outcome(database: apsw.Connection, key: int, after_seq: int, turn_id: str) -> str:
    answer = ending = cause = ""
    has_failed = False
    for event in _newest_first(database, key, after_seq, MessageDone, Error, TurnDone):
        match event:
            case TurnDone() if event.turn_id == turn_id:
                ending = CUT_OFF if event.synthetic else ENDINGS.get(event.reason, "")
                has_failed = event.reason not in ("complete", "interrupted")
            case MessageDone() if event.turn_id == turn_id:
                answer = answer or event.text.strip("\n")
            case Error() if event.turn_id == turn_id and has_failed:
                cause = cause or event.message
    return "\n\n".join(filter(str.strip, (answer, ending, cause))) or "Done."


def _last_tool(database: apsw.Connection, key: int, after_seq: int) -> str | None:
    call = next(_newest_first(database, key, after_seq, ToolCalled), None)
    return call.name if isinstance(call, ToolCalled) else None


def _newest_first(
    database: apsw.Connection, key: int, after_seq: int, *kinds: type[Event]
) -> Iterator[Event]:
    for event in events.backwards(database, key, events.END, [each.kind for each in kinds]):
        if event.seq <= after_seq:
            return
        yield msgspec.json.decode(event.payload, type=EVENTS[event.kind])
