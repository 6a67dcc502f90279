import math
from collections.abc import Callable

import trio


class Alarm:
    """One timer that can be set again and again."""

    def __init__(self) -> None:
        self._scope = trio.CancelScope()
        self._action: Callable[[], None] | None = None

    def set(self, seconds: float, action: Callable[[], None]) -> None:
        self._action = action
        if self._scope.cancel_called:
            self._scope = trio.CancelScope()
        self._scope.deadline = trio.current_time() + seconds

    def clear(self) -> None:
        self._action = None
        self._scope.deadline = math.inf

    def remaining(self) -> float | None:
        return max(0, self._scope.deadline - trio.current_time()) if self._action else None

    async def run(self) -> None:
        try:
            while True:
                with self._scope as scope:
                    await trio.sleep_forever()
                if scope is self._scope:  # else it was set again just as it rang
                    self._ring()
        finally:
            self._action = None  # it refers to our owner, which could then not be freed at once

    def _ring(self) -> None:
        action, self._action, self._scope = self._action, None, trio.CancelScope()
        if action:
            action()
