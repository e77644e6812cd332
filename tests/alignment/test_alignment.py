from itertools import combinations_with_replacement

import numpy as np
import pytest
import torch

from sedlib import Event
from sedlib.alignment.kernel import forward_backward
from sedlib.alignment.realignment import (
    chain_of,
    frame_spectra,
    least_frames,
    realign,
    realigned_targets,
    widened,
)
from sedlib.labels import events_to_frames, events_to_sequence


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


@pytest.mark.parametrize("scale", [1, 300])
@pytest.mark.parametrize("seed", range(12))
def test_the_posterior_is_that_of_all_paths_written_out(seed, scale):
    rng = np.random.default_rng(seed)
    scores, kinds, optional = scale * rng.normal(size=(6, 3)), rng.integers(3, size=5), rng.random(5) < 0.5
    needed = set(np.flatnonzero(~optional))
    paths = np.array([p for p in combinations_with_replacement(range(5), 6) if needed <= set(p)])
    weights = torch.tensor(scores[np.arange(6), kinds[paths]].sum(axis=1)).softmax(dim=0).numpy()
    chances, frames = forward_backward(scores, kinds, optional)
    np.testing.assert_allclose(chances, np.tensordot(weights, np.eye(3)[kinds[paths]], 1), atol=1e-9)
    np.testing.assert_allclose(frames, weights @ np.eye(5)[paths].sum(axis=1), atol=1e-9)


def test_events_last_and_repeats_are_kept_apart():
    assert least_frames([0, 1, 0, 1, 2, 4, 3, 5], 2).tolist() == [0, 2, 1, 2, 0, 0, 2, 0, 0]
    found = realign(torch.full((1, 5, 1), 9.0), [[0, 1, 0, 1]], prior=0)[0]
    assert found.active.flatten().tolist() == pytest.approx([1, 1, 0, 1, 1])


@pytest.mark.parametrize("frames", [1, 2, 5, 40])
def test_any_sequence_fits_any_clip_and_keeps_its_order(frames):
    sequence = [0, 2, 1, 0, 1, 3, 4, 5]
    found = realign(noise(1, frames, 3), [sequence], noise(1, frames, 4, seed=1))[0]
    assert (np.diff(np.r_[0, found.edges, frames]) >= -1e-9).all()
    events = found.events(sequence, 10)
    assert [event.label for event in events] == [0, 1, 0, 2]
    lengths = np.bincount([e.label for e in events], [10 * (e.offset - e.onset) for e in events])
    np.testing.assert_allclose(lengths, found.active.sum(dim=0), atol=1e-6)


def test_good_logits_give_back_overlapping_events():
    events = [Event(0.2, 1.0, 1), Event(0.5, 0.8, 0), Event(1.0, 1.4, 0), Event(1.7, 2.0, 0)]
    logits = 30 * torch.from_numpy(events_to_frames(events, 20, 2, 10)).double()[None] - 15
    sequence = events_to_sequence(events)
    np.testing.assert_allclose(realign(logits, [sequence])[0].events(sequence, 10), events, atol=1e-4)


def test_without_the_prior_a_rare_class_shrinks():
    lengths = [realign(torch.full((1, 30, 1), -6.0), [[0, 1]], prior=p)[0].active.sum() for p in (0, 1)]
    assert lengths == pytest.approx([2, 2 + 28 / 2], abs=0.01)  # two of four states share the spare frames


def test_a_network_that_only_tags_a_clip_does_not_stretch_its_event():
    logits = torch.full((4, 30, 1), -9.0)
    logits[0] = -1
    assert realign(logits, [[0, 1], [], [], []], wary=True)[0].active.sum() == pytest.approx(2 + 28 / 2)


def test_a_sound_may_fill_every_clip():
    assert realign(torch.full((1, 200, 1), 9.0), [[0, 1]])[0].edges == pytest.approx([0, 200], abs=0.01)


def test_refits_find_the_sounds_with_no_help_from_the_network():
    rng, active = np.random.default_rng(0), torch.zeros(40, 30, 1)
    for row, onset in zip(active, rng.integers(2, 20, 40), strict=True):
        row[onset : onset + 8] = 1
    spectra = 4 * active + noise(40, 30, 5)

    def errors(refits):
        found = realigned_targets(0 * active, [[0, 1]] * 40, spectra, widen=False, refits=refits)
        return (found - active).abs().mean()

    assert errors(0) > 0.2 and errors(5) < 0.01


def test_padding_changes_nothing():
    logits, features, sequences = noise(2, 9, 2), noise(2, 18, 3, seed=1), [[0, 1, 2, 3], [2, 3]]

    def targets():
        spectra = frame_spectra(features, 2, lengths=[18, 11])
        return realigned_targets(logits, sequences, spectra, lengths=[9, 6])

    before = targets()
    logits[1, 6:], features[1, 11:] = torch.nan, 1e6
    assert targets().equal(before) and before[1, :6].any() and not before[1, 6:].any()


def test_widening_adds_half_a_frame_at_each_end_inside_the_clip():
    assert widened(torch.tensor([[1.0, 0, 0, 0, 1, 1, 0]]).T).flatten().tolist() == [
        1,
        0.5,
        0,
        0.5,
        1,
        1,
        0.5,
    ]


@pytest.mark.parametrize("sequence", [[1, 0], [0], [0, 0, 1, 1], [4, 5], [-2, -1]])
def test_a_sequence_that_is_no_order_of_events_is_refused(sequence):
    with pytest.raises(ValueError, match="boundaries"):
        chain_of(sequence, 2, 10, 2)
