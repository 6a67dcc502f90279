"""One chat: its messages become commands or turns, in order, and each gets its answer."""

import hashlib
import re
from collections import deque
from functools import partial
from typing import TYPE_CHECKING

import trio
from msgspec.structs import replace

from snowpea.config.errors import ConfigError
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.sessions import Prompt
from snowpea.rpc.wire import now_ms
from snowpea.supervisor.gateways import markup, reports, store
from snowpea.supervisor.gateways.bot import Bot
from snowpea.supervisor.gateways.chat_session import ChatSession
from snowpea.supervisor.gateways.messenger import Message
from snowpea.supervisor.gateways.offers import Offer, Place, say
from snowpea.supervisor.gateways.store import Entry
from snowpea.supervisor.sessions.session import Session, Turn

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon
    from snowpea.supervisor.gateways.hub import Gateways

MAX_UNANSWERED = 200
CONFIRM_PATIENCE_SEC = 86_400
QUOTED_CHARS = 1000
OWN_COMMAND = re.compile(r"[/!](stop|new|status|start)", re.IGNORECASE)
WELCOME = (
    "Write to me, and I work on it. /stop ends the turn, /new starts afresh, /status shows what"
    " is going on, and /help lists the other commands."
)


def is_old(daemon: "Daemon", message: Message) -> bool:
    return now_ms() - message.sent_at > daemon.settings.gateway.confirm_after_sec * 1000


class Chat:
    def __init__(
        self, daemon: "Daemon", hub: "Gateways", bot: Bot, binding_id: str, channel: str
    ) -> None:
        self._daemon = daemon
        self._hub = hub
        self._binding_id = binding_id
        self._place = Place(bot, channel, self._users)
        self._session = ChatSession(daemon, hub, binding_id, self._place)
        self._waiting: deque[tuple[Entry, bool]] = deque()  # and whether it was confirmed
        self._unanswered = 0

    def add(self, entry: Entry) -> None:
        self._unanswered += 1
        message = entry.message
        never_waits = OWN_COMMAND.fullmatch(message.text) and not is_old(self._daemon, message)
        if self._unanswered > MAX_UNANSWERED and not never_waits:
            refusal = f"Not run: {MAX_UNANSWERED} messages already wait here."
            self._daemon.start(self._answer, entry, refusal)
        else:
            self._enqueue(entry, is_confirmed=False)

    def _users(self) -> list[str]:
        binding = self._hub.bindings.get(self._binding_id)
        return self._hub.users_of(binding.platform, binding) if binding else []

    def _enqueue(self, entry: Entry, *, is_confirmed: bool) -> None:
        self._waiting.append((entry, is_confirmed))
        if len(self._waiting) == 1:
            self._daemon.start(self._work_through)

    async def _work_through(self) -> None:
        while self._waiting:
            entry, is_confirmed = self._waiting[0]
            try:
                await self._begin(entry, is_confirmed)
            except Exception as error:
                self._refuse(entry, error)
            await trio.lowlevel.checkpoint()  # so that answers set out in order too
            self._waiting.popleft()

    async def _begin(self, entry: Entry, is_confirmed: bool) -> None:
        """Starts the task that will answer."""
        daemon, text = self._daemon, entry.message.text
        if outcome := await reports.earlier_outcome(daemon, entry):
            daemon.start(self._answer, entry, outcome)
        elif not text:
            daemon.start(self._answer, entry, "I can read only text here.")
        elif is_old(daemon, entry.message) and not is_confirmed:
            daemon.start(self._confirm, entry)
        elif command := OWN_COMMAND.fullmatch(text):
            daemon.start(self._answer, entry, await self._run_command(command[1].lower()))
        else:
            session = await self._session.open()
            entry.session_id, entry.after_seq = session.id, session.journal.committed
            daemon.database.write(store.keep, replace(entry))
            prompt = Prompt(session.id, text, prompt_id=entry.prompt_id)
            try:
                turn = await daemon.turns.submit(session, self._hub.peer, prompt)
            except Exception:
                self._session.leave(session)
                raise
            assert isinstance(turn, Turn)
            daemon.start(self._follow, entry, session, turn)

    def _refuse(self, entry: Entry, error: Exception) -> None:
        if not isinstance(error, RpcError | ConfigError):
            error = self._daemon.internal_error(error)
        if self._hub.is_stopping:
            note = "The daemon is stopping. I will come back to your message when it runs again."
            self._daemon.start(say, self._daemon, self._place, note)
        else:
            self._daemon.start(self._answer, entry, f"Not run: {error}")

    async def _run_command(self, name: str) -> str:
        if name == "start":
            return WELCOME
        if name == "new":
            await self._session.renew()
            return "This is a new session. The last one stays saved."
        session_id = await self._session.find()
        if name == "status":
            return await reports.status(self._daemon, self._place, session_id)
        session = self._daemon.sessions.live.get(session_id or "")
        if not (session and session.current):
            return "Nothing is running."
        await self._daemon.turns.interrupt(session)
        return "Stopping."

    async def _confirm(self, entry: Entry) -> None:
        message = entry.message
        age = reports.duration((now_ms() - message.sent_at) / 1000)
        quoted = message.text[:QUOTED_CHARS] + "…" * (len(message.text) > QUOTED_CHARS)
        text = f"This came {age} ago, while I was away. Run it now?\n{markup.verbatim(quoted)}"
        key = f"old:{hashlib.sha256(entry.prompt_id.encode()).hexdigest()[:16]}"
        offer = Offer(self._place, key, text, {"run": "Run", "discard": "Discard"})
        await self._hub.offers.make(offer, partial(trio.sleep, CONFIRM_PATIENCE_SEC))
        if offer.choice == "run":
            self._enqueue(entry, is_confirmed=True)
        else:
            self._settle(entry)
        await offer.close("Confirmed." if offer.choice == "run" else "Discarded.")

    async def _follow(self, entry: Entry, session: Session, turn: Turn) -> None:
        daemon = self._daemon
        daemon.start(reports.Progress(daemon, self._place, session, turn).show)
        with self._hub.relay.routed(session.id, lambda: self._place, turn):
            await turn.done.wait()
        self._session.leave(session)
        if daemon.is_cutting_off:  # the next daemon answers it
            return
        await daemon.database.flush()
        await self._answer(entry, await reports.outcome(daemon, session.record, entry, turn.id))

    async def _answer(self, entry: Entry, text: str) -> None:
        sent = await say(self._daemon, self._place, text)
        self._settle(entry)
        if binding := self._hub.bindings.get(self._binding_id):
            facts = {"channel": str(self._place), "sessionId": entry.session_id}
            self._hub.announce(binding, "answered" if sent else "undelivered", **facts)

    def _settle(self, entry: Entry) -> None:
        self._unanswered -= 1
        self._daemon.database.write(store.settle, entry)
