"""What this UI has sent to a session, so that a line that comes to nothing is given back."""

from collections.abc import Callable

from snowpea.rpc import events
from snowpea.rpc.methods.sessions import Prompt


class Outbox:
    """A turn's events may come before the reply that names it, or after."""

    def __init__(self, give_back: Callable[[Prompt], None]) -> None:
        self._give_back = give_back
        self._sent: dict[str, Prompt] = {}  # by turn id, as are the others
        self._begun: set[str] = set()
        self._lost: set[str] = set()

    def steers(self, turn_id: str) -> bool:
        return turn_id in self._sent and self._sent[turn_id].steer

    def add(self, turn_id: str, prompt: Prompt) -> None:
        if turn_id in self._lost:
            self._give_back(prompt)
        else:
            self._sent[turn_id] = prompt

    def notice(self, event: object) -> None:
        match event:
            case events.TurnStarted(turn_id) | events.TurnDequeued(turn_id, "started"):
                self._begun.add(turn_id)
            case events.TurnDone(turn_id, reason):
                prompt = self._sent.pop(turn_id, None)
                if reason != "complete" and turn_id not in self._begun:
                    self._lost.add(turn_id)
                    if prompt:
                        self._give_back(prompt)
