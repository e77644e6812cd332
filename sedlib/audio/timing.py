"""Putting a track's blocks at the times that a player shows."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from sedlib.audio.blocks import BLOCK, Block, Note

LOOKAHEAD = 1.0  # seconds for which a jump in the timestamps must hold, to be believed
MOST_SILENCE = 3600  # seconds by which the gaps in a file may outlast its sound
LONGEST_OVERLAP = 10  # seconds; a clock that goes back further was reset
SLIGHT = 0.1  # seconds; a start or an end that is out by less is usual


class Timeline:
    """Fills the gaps between blocks with silence, and drops what overlaps.

    `origin` gives the timestamp at which a player shows 0 s, from that of the first sound. A block that is
    within `tolerance` seconds of following the last one does so.
    """

    def __init__(self, origin: Callable[[float], float], tolerance: float, note: Note) -> None:
        self.origin, self.tolerance, self.note = origin, tolerance, note
        self.now = self.silence = 0.0  # the seconds given so far, and how many of them were filled in
        self.excess = 0.0  # seconds of overlap that are still to be dropped
        self.first: float | None = None  # the first timestamp
        self.zero = 0.0  # the timestamp of 0 s
        # When each happened, and for how many seconds.
        self.gaps: list[tuple[float, float]] = []
        self.overlaps: list[tuple[float, float]] = []
        self.resets: list[tuple[float, float]] = []

    def place(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Blocks of one channel that follow each other from 0 s."""
        for coming in _with_lookahead(blocks):
            block = coming[0]
            if block.time is not None and not self.excess:
                shift = self._start(block.time) if self.first is None else self._jump(coming)
                yield from self._silence(max(shift, 0), block.rate)
                self.excess = max(-shift, 0)
            if self.excess:
                dropped = round(self.excess * block.rate)
                self.excess = max(0, dropped - block.samples.shape[1]) / block.rate
                block = block._replace(samples=block.samples[:, dropped:])
            if block.seconds:
                self.now += block.seconds
                yield block
        self._report()

    def _start(self, time: float) -> float:
        """The seconds by which the first block that has a timestamp is late."""
        self.first, self.zero = time, self.origin(time)
        late = time - self.zero - self.now
        if late > MOST_SILENCE:
            return self._reset(late)
        if late > SLIGHT:
            self.note(f"its sound starts {late:.2f} s late, so silence is put before it")
        if late < -SLIGHT:
            self.note(f"the first {-late:.2f} s of its sound lie before its start, and are left out")
        return late if abs(late) > self.tolerance else 0.0

    def _jump(self, coming: deque[Block]) -> float:
        """The seconds by which the first of these blocks is late, as far as those after it agree."""
        expected, delays = self.zero + self.now, []
        for block in coming:
            if block.time is not None:
                delays.append(block.time - expected)
                if abs(delays[-1]) <= self.tolerance or delays[-1] * delays[0] < 0:
                    return 0.0
            expected += block.seconds
        late = min(delays, key=abs)
        if abs(late) < SLIGHT and sum(block.seconds for block in coming) < LOOKAHEAD / 2:
            return 0.0  # too little follows to tell it from jitter
        sound = self.now - self.silence
        if late > 0 and self.silence + late <= MOST_SILENCE + sound:
            self.gaps.append((self.now, late))
            return late
        if late < 0 and abs(self.zero + self.now + late - (self.first or 0)) < SLIGHT < -late:
            self.zero += late  # the clock starts again, as in files that were joined
            return 0.0
        if -LONGEST_OVERLAP <= late < 0:
            self.overlaps.append((self.now, -late))
            return late
        return self._reset(late)

    def _reset(self, late: float) -> float:
        self.resets.append((self.now, late))
        self.zero += late
        return 0.0

    def _silence(self, seconds: float, rate: int) -> Iterator[Block]:
        samples = round(seconds * rate)
        self.now += samples / rate
        self.silence += samples / rate
        for start in range(0, samples, BLOCK):
            yield Block(np.zeros((1, min(BLOCK, samples - start)), np.float32), rate)

    def _report(self) -> None:
        if self.gaps:
            self.note(f"sound is missing {_describe(self.gaps)}; silence takes its place")
        if self.overlaps:
            self.note(f"sound overlaps earlier sound {_describe(self.overlaps)}, and is left out")
        if self.resets:
            when, jump = self.resets[0]
            self.note(
                f"its timestamps jump by {jump:,.0f} s at {when:.2f} s, which is too far to follow; "
                "the sound runs on, so later times may differ from a player's"
            )


def _describe(spans: list[tuple[float, float]]) -> str:
    first, total = spans[0][0], sum(seconds for _, seconds in spans)
    if len(spans) == 1:
        return f"for {total:.2f} s at {first:.2f} s"
    return f"for {total:.2f} s in {len(spans):,} places, the first at {first:.2f} s"


def _with_lookahead(blocks: Iterable[Block]) -> Iterator[deque[Block]]:
    """Each block in turn, at the head of those that begin within about `LOOKAHEAD` seconds of it."""
    coming: deque[Block] = deque()
    seconds = 0.0
    for block in blocks:
        coming.append(block)
        while seconds >= LOOKAHEAD:  # before the newest block
            yield coming
            seconds -= coming.popleft().seconds
        seconds += block.seconds
    while coming:
        yield coming
        coming.popleft()
