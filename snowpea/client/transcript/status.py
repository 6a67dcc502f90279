"""What a status line shows, from events that may arrive in any order of pages."""

from typing import Any

from msgspec import Struct

from snowpea.config.models.endpoint import Effort
from snowpea.config.permissions.rules import Mode
from snowpea.rpc.events import Task, TurnQueued, Usage


class Status(Struct):
    """None means not known yet. `cost` is in US dollars, of the requests whose price is known."""

    mode: Mode | None = None
    backend: str | None = None
    provider: str | None = None
    model: str | None = None
    effort: Effort | None = None
    context_used: int = 0
    context_window: int | None = None
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    tasks: tuple[Task, ...] = ()
    running: bool = False
    queue: tuple[TurnQueued, ...] = ()  # the prompts that wait, first to last

    @property
    def tasks_done(self) -> int:
        return sum(task.status == "done" for task in self.tasks)

    def tasks_at_hand(self, most: int) -> tuple[Task, ...]:
        """From the one before the first that is open. There are none once all are done."""
        for number, task in enumerate(self.tasks):
            if task.status != "done":
                first = max(0, min(number - 1, len(self.tasks) - most))
                return self.tasks[first : first + most]
        return ()


class Ledger:
    """Keeps for each fact the value with the highest `seq`, so order and repeats do not matter."""

    def __init__(self) -> None:
        self.status = Status()
        self.undone: dict[str, bool] = {}  # by turn id
        self.queued: dict[str, str] = {}  # the text of each queued prompt, by turn id
        self.dequeued: set[str] = set()
        self._stamps: dict[tuple[str, str], int] = {}
        self._waiting: dict[str, tuple[int, TurnQueued]] = {}
        self._counted: set[int] = set()
        self._counted_through = 0

    def set(self, seq: int, **facts: Any) -> None:
        for name, value in facts.items():
            if self._is_latest("status", name, seq):
                setattr(self.status, name, value)

    def knows(self, name: str) -> bool:
        return ("status", name) in self._stamps

    def set_undone(self, seq: int, turn_id: str, undone: bool) -> None:
        if self._is_latest("undone", turn_id, seq):
            self.undone[turn_id] = undone

    def set_waiting(self, seq: int, turn_id: str, waiting: TurnQueued | None) -> None:
        if self._is_latest("queue", turn_id, seq):
            if waiting:
                self._waiting[turn_id] = (seq, waiting)
            else:
                self._waiting.pop(turn_id, None)
            self.status.queue = tuple(queued for _, queued in sorted(self._waiting.values()))

    def set_totals(self, seq: int, **totals: Any) -> None:
        """These already count every request up to `seq`."""
        self._counted_through = seq
        self.set(seq, **totals)

    def spend(self, seq: int, usage: Usage) -> None:
        if seq <= self._counted_through or seq in self._counted:
            return
        self._counted.add(seq)
        status = self.status
        status.input_tokens += usage.input_tokens
        status.cached_tokens += usage.cached_tokens
        status.output_tokens += usage.output_tokens
        if usage.cost is not None:  # rounded, so that the order of adding leaves no trace
            status.cost = round((status.cost or 0) + round(usage.cost, 10), 10)

    def _is_latest(self, table: str, key: str, seq: int) -> bool:
        if seq < self._stamps.get((table, key), 0):
            return False
        self._stamps[table, key] = seq
        return True
