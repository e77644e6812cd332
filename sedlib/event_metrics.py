"""Scores of detected events against reference events.

`estimate` and `reference` each hold one list of events a clip, in the same order of clips.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sedlib.labels import Event, checked_events, events_to_frames
from sedlib.metrics import Counts, count_errors

Clips = Sequence[Sequence[Event]]
_SLACK = 1e-6  # seconds; 0.8 - 0.6 is a little over 0.2 in binary


def segment_counts(estimate: Clips, reference: Clips, classes: int, *, segment: float = 1.0) -> Counts:
    """Count errors on segments of `segment` seconds; a segment is active if an event overlaps it."""
    if not segment > 0:
        raise ValueError(f"segment must be a positive number of seconds; got {segment}")
    grids = [np.zeros((2, 0, classes), dtype=bool)]
    for pair in _pairs(estimate, reference, classes):
        count = math.ceil(max((event.offset for events in pair for event in events), default=0) / segment)
        grids.append(np.stack([events_to_frames(events, count, classes, 1 / segment) for events in pair]))
    return count_errors(*np.concatenate(grids, axis=1))


def event_counts(
    estimate: Clips, reference: Clips, classes: int, *, collar: float = 0.2, fraction: float = 0.2
) -> Counts:
    """Count errors on whole events, matched one to one so that hits are as many as possible.

    A hit has the right class, an onset within `collar` seconds, and an offset within `collar` or `fraction`
    of the reference's length, whichever is larger. A substitution is a miss and a false alarm whose times
    agree in that way.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    counts = Counts(*np.zeros((3, classes), dtype=int))
    substitutions = 0
    for pair in _pairs(estimate, reference, classes):
        found, true = (np.array(events, dtype=float).reshape(-1, 3) for events in pair)
        error = abs(true[:, None] - found[None])  # (true, found, [onset, offset, label])
        tolerance = np.maximum(collar, fraction * (true[:, 1] - true[:, 0]))[:, None]
        timed = (error[..., 0] <= collar + _SLACK) & (error[..., 1] <= tolerance + _SLACK)
        hit = timed & (error[..., 2] == 0)
        # One more hit is worth more than any number of substitutions.
        matched = linear_sum_assignment(timed + hit * len(true), maximize=True)
        hits = _tally(true[matched[0][hit[matched]]], classes)
        counts.tp[:] += hits
        counts.fp[:] += _tally(found, classes) - hits
        counts.fn[:] += _tally(true, classes) - hits
        substitutions += int(timed[matched].sum() - hits.sum())
    return replace(counts, substitutions=substitutions)


def boundary_errors(estimate: Clips, reference: Clips) -> np.ndarray:
    """How late the onsets and offsets are, in seconds; negative is early.

    Each reference event is compared with the estimate of its class that overlaps it most. One that nothing
    overlaps is a miss, and has no row.

    Returns
    -------
    (overlapped reference events, 2): the onset error and the offset error.
    """
    errors = []
    for found, true in _pairs(estimate, reference):
        for event in true:
            rivals = [other for other in found if other.label == event.label]
            overlaps = [min(event.offset, other.offset) - max(event.onset, other.onset) for other in rivals]
            if max(overlaps, default=0) > _SLACK:
                best = rivals[np.argmax(overlaps)]
                errors.append((best.onset - event.onset, best.offset - event.offset))
    return np.array(errors).reshape(-1, 2)


def _pairs(
    estimate: Clips, reference: Clips, classes: float = math.inf
) -> Iterator[tuple[list[Event], list[Event]]]:
    if len(estimate) != len(reference):
        raise ValueError(f"the estimate has {len(estimate)} clips and the reference {len(reference)}")
    for found, true in zip(estimate, reference, strict=True):
        yield checked_events(found, classes), checked_events(true, classes)


def _tally(events: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(events[:, 2].astype(int), minlength=classes)
