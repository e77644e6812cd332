import wave
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from conftest import needs

from sedlib import Event
from sedlib.data import arctic, finch, load_corpus
from sedlib.data.recordings import Excerpt, recorded_corpus
from sedlib.labels import events_to_frames, events_to_sequence
from sedlib.models.crnn import PRESETS
from sedlib.report.experiment import book_recipe

UTTERANCE = """EST_File utterance
Stream_Items
1 id _1 ; name ah ; whitespace "" ;
2 id _5 ; name t ; dur_factor 0 ; end 0.4 ; source_end 0.9 ;
3 id _2 ; name pau ; dur_factor 0 ; end 0.2 ; source_end 0.1 ;
4 id _3 ; name t ; dur_factor 0 ; end 0.3 ; source_end 0.5 ;
5 id _6 ; name pau-t ; middle_frame 1 ; end 0.25 ; num_frames 16 ;
End_of_Stream_Items
Relations
Relation Segment ; ()
3 2 0 0 0 2
2 4 0 0 3 1
1 3 0 0 2 0
End_of_Relation
Relation Unit ; ()
1 5 0 0 0 0
End_of_Relation
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_phones_are_the_segments_in_order_without_pauses_or_diphones(tmp_path, newline):
    path, t = tmp_path / "a.utt", arctic.CLASSES.index("t")
    path.write_text(UTTERANCE, newline=newline)
    assert arctic.read_phones(path) == [Event(0.2, 0.3, t), Event(0.3, 0.4, t)]
    assert events_to_sequence(arctic.read_phones(path)) == [2 * t, 2 * t + 1] * 2


def test_a_note_is_timed_from_its_song_and_heard_there_above_8_khz(tmp_path):
    samples = np.zeros(64000)
    samples[40000:43200] = np.sin(2 * np.pi * 12000 / 32000 * np.arange(3200))
    (tmp_path / "Wave").mkdir()
    with wave.open(str(tmp_path / "Wave/0.wav"), "wb") as file:
        file.setparams((1, 2, 32000, 0, "NONE", ""))
        file.writeframes((9000 * samples).astype("<i2").tobytes())
    (tmp_path / "Annotation.xml").write_text(
        "<Sequences><Sequence><WaveFileName>0.wav</WaveFileName><Position>32000</Position><Length>16000</Length>"
        "<Note><Position>8000</Position><Length>3200</Length><Label>7</Label></Note></Sequence></Sequences>"
    )
    corpus = recorded_corpus(tmp_path, finch.excerpts(tmp_path), finch.CLASSES, mel=finch.MEL, held_out=9)
    features, events = corpus.splits["train"][0]
    assert events == [Event(0.25, 0.35, 7)] and features.shape == (100, 64)
    loud = (features.amax(dim=1) > features.max() - 9).nonzero()
    assert (loud.min(), loud.max()) == (50, 70) and features[60].argmax() > 56


def test_no_file_crosses_splits(tmp_path):
    excerpts = [Excerpt(f"{i % 10}.wav", []) for i in range(30)]
    splits = recorded_corpus(tmp_path, excerpts, ["a"], mel=finch.MEL, held_out=5).splits
    files = {name: "".join(sorted({e.path[0] for e in split.excerpts})) for name, split in splits.items()}
    assert files == {"train": "012567", "validation": "38", "test": "49"}
    assert [len(split) for split in splits.values()] == [18, 5, 5]


@pytest.mark.parametrize(
    ("name", "clips", "events", "classes"),
    [
        pytest.param("arctic", 1132, 35970, 40, marks=needs("arctic")),
        pytest.param("finch", 571, 7652, 9, marks=needs("finch")),
    ],
)
def test_the_whole_corpus_is_read_and_its_labels_fit_its_audio(name, clips, events, classes):
    splits = load_corpus(name).splits
    excerpts = [excerpt for split in splits.values() for excerpt in split.excerpts]
    counts = Counter(event.label for excerpt in excerpts for event in excerpt.events)
    assert (len(excerpts), counts.total(), len(counts)) == (clips, events, classes)
    assert all(a.offset <= b.onset for excerpt in excerpts for a, b in pairwise(excerpt.events))
    assert all(split.tags.any(axis=0).all() for split in splits.values())

    # Of all the ways to shift the labels, the loudness of the audio agrees best with none.
    rate, agreement = load_corpus(name).mel.frame_rate, np.zeros(21)
    for features, found in (splits["train"][i] for i in range(30)):
        sounding = [e for e in found if name == "finch" or arctic.CLASSES[e.label][0] in "aeiou"]
        active, level = (
            events_to_frames(sounding, len(features), classes, rate).any(axis=1),
            features.mean(dim=1),
        )
        agreement += [np.corrcoef(np.roll(active, shift), level)[0, 1] for shift in range(-10, 11)]
    assert abs(agreement.argmax() - 10) / rate <= 0.02


@needs("finch")
@pytest.mark.parametrize("network", ["local", "paper"])
def test_every_network_gets_the_corpus_s_frame_rate(network):
    mel = book_recipe("finch", network=network).load_corpus().mel
    assert (mel.frame_rate / PRESETS[network].stride, mel.sample_rate) == (100, 32000)


def test_a_missing_corpus_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("SEDLIB_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="sedlib fetch finch"):
        load_corpus("finch", held_out=7)
    with pytest.raises(ValueError, match="sparse corpus must be one of synthetic, esc10"):
        book_recipe("finch", sparse=True)
