"""For a test that must act before one of the product's own timers ends.

    for window in windows(2):
        with window:
            ...  # set the timer to window.seconds, start it, and act

No fixed length suits both a quick machine and a busy one. If the block fails after its window has
closed, the timer may have ended first, so the block runs again with a longer one. A failure within
the window fails the test, and so does any in the longest window.
"""

import time

_LONGEST_SECONDS = 30


class Window:
    def __init__(self, seconds):
        self.seconds = seconds
        self.was_missed = False

    def __enter__(self):
        self._closes = time.monotonic() + self.seconds
        return self

    def __exit__(self, kind, error, traceback):
        can_grow = self.seconds < _LONGEST_SECONDS
        self.was_missed = isinstance(error, Exception) and not self.is_open and can_grow
        return self.was_missed

    @property
    def is_open(self):
        return time.monotonic() < self._closes

    def leave_out(self, seconds):
        """Time that the block spends waiting on purpose, and that the timer does not count."""
        self._closes += seconds


def windows(seconds):
    yield (window := Window(seconds))
    while window.was_missed:
        yield (window := Window(min(3 * window.seconds, _LONGEST_SECONDS)))
