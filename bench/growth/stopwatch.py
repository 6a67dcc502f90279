import contextlib
import math
import time


class Stopwatch:
    """Keeps the best time of each operation in ms, since other load can only add to it."""

    def __init__(self):
        self._best = {}
        self._baselines = {}

    def note(self, name, milliseconds, less=None):
        """`less` names another operation, whose time is a part of this one's."""
        self._best[name] = min(milliseconds, self._best.get(name, math.inf))
        self._baselines[name] = less

    @contextlib.contextmanager
    def timing(self, name, less=None):
        started = time.perf_counter()
        yield
        self.note(name, (time.perf_counter() - started) * 1000, less)

    def times(self):
        return {
            name: max(0, best - self._best.get(self._baselines[name], 0))
            for name, best in self._best.items()
        }
