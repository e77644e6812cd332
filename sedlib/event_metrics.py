"""Scores of detected events against reference events.

`estimate` and `reference` each hold one list of events a clip, in the same order of clips.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sedlib.labels import Event, checked_events, events_to_frames, frame_span
from sedlib.metrics import Counts

Clips = Sequence[Sequence[Event]]
_SLACK = 1e-6  # seconds; 0.8 - 0.6 is a little over 0.2 in binary


def segment_counts(estimate: Clips, reference: Clips, classes: int, *, segment: float = 1.0) -> Counts:
    """Count errors on segments of `segment` seconds; a segment is active if an event overlaps it."""
    if not segment > 0:
        raise ValueError(f"segment must be a positive number of seconds; got {segment}")
    totals, substitutions = np.zeros((3, classes), dtype=int), 0
    for pair in _pairs(estimate, reference, classes):
        # Nothing changes between two boundaries, so each stretch is judged once, whatever its length.
        spans = [[(*frame_span(event, 1 / segment), event.label) for event in events] for events in pair]
        edges = sorted({edge for side in spans for span in side for edge in span[:2]})
        place, lengths = {edge: i for i, edge in enumerate(edges)}, np.diff(np.array(edges, dtype=int))
        found, true = (
            events_to_frames([Event(place[a], place[b], c) for a, b, c in side], len(lengths), classes, 1)
            for side in spans
        )
        outcomes = np.stack([found & true, found & ~true, true & ~found])
        totals += np.einsum("t,otc->oc", lengths, outcomes)
        substitutions += int(lengths @ outcomes[1:].sum(axis=2).min(axis=0))
    return Counts(totals[0], totals[1], totals[2], substitutions)


def event_counts(
    estimate: Clips, reference: Clips, classes: int, *, collar: float = 0.2, fraction: float = 0.2
) -> Counts:
    """Count errors on whole events, matched one to one so that hits are as many as possible.

    A hit has the right class, an onset within `collar` seconds, and an offset within `collar` or `fraction`
    of the reference's length, whichever is larger. A substitution is a miss and a false alarm whose times
    agree in that way.
    """
    counts = Counts(*np.zeros((3, classes), dtype=int))
    substitutions = 0
    for pair in _pairs(estimate, reference, classes):
        found, true = (np.array(sorted(events), dtype=float).reshape(-1, 3) for events in pair)
        rows, columns = _match(found, true, collar, fraction)
        hits = _tally(true[rows[true[rows, 2] == found[columns, 2]]], classes)
        counts.tp[:] += hits
        counts.fp[:] += _tally(found, classes) - hits
        counts.fn[:] += _tally(true, classes) - hits
        substitutions += int(len(rows) - hits.sum())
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


def _match(
    found: np.ndarray, true: np.ndarray, collar: float, fraction: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `true` and of `found`, both ``(events, 3)`` and sorted, that are paired."""
    from scipy.sparse import csgraph, csr_array  # slow to import

    first, end = (
        np.searchsorted(found[:, 0], true[:, 0] + reach) for reach in (-collar - 1e-3, collar + 1e-3)
    )
    rows = np.repeat(np.arange(len(true)), end - first)  # every pair whose onsets are near
    columns = np.arange(len(rows)) - np.searchsorted(rows, rows) + first[rows]
    error = abs(true[rows] - found[columns])
    tolerance = np.maximum(collar, fraction * np.diff(true[rows])[:, 0])
    timed = (error[:, 0] <= collar + _SLACK) & (error[:, 1] <= tolerance + _SLACK)
    if not timed.any():
        return rows[timed], columns[timed]
    # One more hit is worth more than any number of substitutions. Each row has a spare column, for no match.
    spare = np.arange(len(true))
    worth = np.r_[2 + len(true) * (error[timed, 2] == 0), np.ones(len(true))]
    places = np.r_[rows[timed], spare].astype("i"), np.r_[columns[timed], len(found) + spare].astype("i")
    rows, columns = csgraph.min_weight_full_bipartite_matching(csr_array((worth, places)), maximize=True)
    return rows[columns < len(found)], columns[columns < len(found)]


def _pairs(
    estimate: Clips, reference: Clips, classes: float = math.inf
) -> Iterator[tuple[list[Event], list[Event]]]:
    if len(estimate) != len(reference):
        raise ValueError(f"the estimate has {len(estimate)} clips and the reference {len(reference)}")
    for found, true in zip(estimate, reference, strict=True):
        yield checked_events(found, classes), checked_events(true, classes)


def _tally(events: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(events[:, 2].astype(int), minlength=classes)
