"""From a live stream's own timestamps to Unix time."""

import time

LONGEST_LAG = 5.0
"""Seconds. A frame that seems later than this shows a jump in the timestamps, or in the clock."""
STARVED = 0.25
"""Seconds of lateness after which a paced stream plays on from where it is, as a player does."""
DRIFT = 1e-3
"""How much slower than ours a camera's clock may run."""
LEAST_STEP = 1e-4
"""Seconds between two frames that arrive at once."""


class StreamClock:
    """Keeps the stream's spacing, which the network's jitter would spoil.

    The frame that came soonest after its stamp sets the offset, so none is dated in the future. A
    `paced` stream comes in bursts, or all at once, and each frame is held until its time instead.
    """

    def __init__(self, paced: bool) -> None:
        self._paced = paced
        self._offset = self._latest = 0.0
        self._stamp = float("inf")

    def date(self, stamp: float | None) -> float:
        """The time of the frame that has just arrived. Without a stamp, that is now."""
        now = time.time()
        stamp = now if stamp is None else stamp
        step, lag = stamp - self._stamp, now - stamp - self._offset
        if step <= 0 or abs(lag) > LONGEST_LAG or (self._paced and lag > STARVED):
            self._offset = now - stamp
        elif lag >= 0:
            self._offset += min(lag, DRIFT * step)
        elif self._paced:
            time.sleep(-lag)
        else:
            self._offset += lag
        dated = stamp + self._offset
        set_back = self._latest - dated > LONGEST_LAG
        self._stamp = stamp
        self._latest = dated if set_back else max(dated, self._latest + LEAST_STEP)
        return self._latest


class RateCap:
    """Lets `rate` frames a second pass, as evenly as their times allow."""

    EARLY = 0.05
    """The share of a period by which a frame may come too soon."""

    def __init__(self, rate: float | None) -> None:
        self._period = 1 / rate if rate else 0.0
        self._due = 0.0

    def admits(self, time: float) -> bool:
        if not -2 * self._period < time - self._due < self._period:
            self._due = time
        if time < self._due - self.EARLY * self._period:
            return False
        self._due += self._period
        return True
