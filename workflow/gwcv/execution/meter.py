"""Count the runs of the real programs, and stop any that would go beyond a limit."""

import threading


class LimitReached(Exception):
    """A run would go beyond the limit.

    This is no RunError, so that nothing takes it for a model's failure and carries on.
    """


class RunMeter:
    """A count of the runs that were `asked` for, and of those `launched` as no cache held them."""

    def __init__(self) -> None:
        self.asked = self.launched = 0
        self.limit: int | None = None
        self._counting, self._thread = threading.Lock(), threading.local()

    @property
    def launched_here(self) -> int:
        """The runs that the calling thread has launched."""
        return getattr(self._thread, "launched", 0)

    def ask(self) -> None:
        with self._counting:
            self.asked += 1

    def launch(self) -> None:
        with self._counting:
            if self.limit is not None and self.launched >= self.limit:
                raise LimitReached
            self.launched += 1
        self._thread.launched = self.launched_here + 1
