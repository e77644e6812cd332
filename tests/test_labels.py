import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from sedlib import labels
from sedlib.labels import Event


@settings(derandomize=True, deadline=None)
@given(
    arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=30)), st.sampled_from([10, 100, 44100 / 512])
)
def test_every_route_from_frames_agrees(active, rate):
    frames, classes = active.shape
    events = labels.frames_to_events(active, rate)
    sequence = labels.events_to_sequence(events)
    assert np.array_equal(labels.events_to_frames(events, frames, classes, rate), active)
    for tags in (labels.events_to_tags(events, classes), labels.sequence_to_tags(sequence, classes)):
        assert np.array_equal(tags, labels.frames_to_tags(active))
    for c in range(classes):  # each class's boundaries alternate, once for each of its events
        count = sum(event.label == c for event in events)
        assert [token for token in sequence if token // 2 == c] == [2 * c, 2 * c + 1] * count


@pytest.mark.parametrize(
    ("onset", "offset", "frames"),
    [
        (0.3, 0.6, [3, 4, 5]),
        (0.1 + 0.2, 0.7, [3, 4, 5, 6]),
        (0.29, 0.31, [2, 3]),
        (0.8, 5, [8, 9]),
        (0, 0, []),
    ],
)
def test_frames_of_an_event(onset, offset, frames):
    assert labels.events_to_frames([Event(onset, offset, 0)], 10, 1, 10).nonzero()[0].tolist() == frames


def test_events_may_come_as_an_array():
    assert labels.events_to_frames(np.array([[0, 1, 1.0]]), 1, 2, 1).tolist() == [[False, True]]


def test_overlaps_merge_and_touching_events_do_not():
    assert labels.merge_events([(2, 4, 0), (1, 3, 0), (4, 5, 0), (2, 3, 1)]) == [
        (1, 4, 0),
        (2, 3, 1),
        (4, 5, 0),
    ]
    assert labels.merge_events([(1, 2, 0), (2.1, 3, 0)], gap=0.25) == [(1, 3, 0)]


def test_simultaneous_boundaries_put_offsets_first_then_class_order():
    sequence = labels.events_to_sequence([(1, 2, 1), (1, 2, 0), (0, 1, 2)])
    assert labels.format_sequence(sequence, "abc") == "<c> </c> <a> <b> </a> </b>"


@pytest.mark.parametrize("event", [(2, 1, 0), (-1, 1, 0), (0, np.nan, 0), (0, 1, 2), (0, 1, -1), (0, 1, 0.5)])
def test_impossible_events_are_refused(event):
    with pytest.raises(ValueError, match="Event"):
        labels.events_to_frames([event], 10, 2, 10)


@pytest.mark.parametrize("segment", [0.01, 1, 60, 3600, 86400])
def test_a_brief_event_at_an_edge_is_seen_by_segments_of_any_length(segment):
    events = [Event(0, 0.005, 0), Event(segment - 0.005, segment, 1), Event(segment, segment + 0.005, 2)]
    assert labels.events_to_frames(events, 2, 3, 1 / segment).tolist() == [
        [True, True, False],
        [False, False, True],
    ]
