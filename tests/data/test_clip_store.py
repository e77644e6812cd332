import errno
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from sedlib import Event
from sedlib.data import clip_store, load_corpus
from sedlib.data.clip_store import ClipStore
from sedlib.data.corpus import Clip
from sedlib.data.mixer import Soundscapes, stored_corpus


@pytest.fixture(autouse=True)
def any_disk_has_room(monkeypatch):
    monkeypatch.setattr(clip_store, "SPARE_BYTES", 0)


def numbered(number):
    return Clip(torch.full((400, 64), number / 3), [Event(0.1, 1 / 3, number)] if number else [])


def same(clip, other):
    return torch.equal(clip.features, other.features) and repr(clip.events) == repr(other.events)


def made(store, numbers):
    """Ask for some clips, and check them. Returns those that were not in the store."""
    missed = []
    for number in numbers:

        def make(number=number):
            missed.append(number)
            return numbered(number)

        assert same(store.clip(str(number), make), numbered(number))
    return missed


def test_stored_soundscapes_are_the_same_to_the_bit_and_mixed_once(tmp_path, monkeypatch):
    corpus, names = load_corpus("synthetic", held_out=6), ("validation", "shifted_validation")
    plain = [corpus.splits[name][i] for name in names for i in range(6)]
    for _ in range(2):
        stored = stored_corpus(corpus, ClipStore(tmp_path))
        assert all(map(same, plain, [stored.splits[name][i] for name in names for i in range(6)]))
        monkeypatch.setattr(Soundscapes, "mix", pytest.fail)
    with pytest.raises(IndexError):
        stored.splits["validation"][6]


def test_several_may_write_the_same_clips_at_once(tmp_path):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(made, [ClipStore(tmp_path)] * 4, [range(30)] * 4))
    assert made(ClipStore(tmp_path), range(30)) == []


@pytest.mark.parametrize("size", [0, 50, 50_000])
def test_a_file_that_is_cut_short_is_made_again(tmp_path, size):
    made(ClipStore(tmp_path), [1])
    (tmp_path / "1").write_bytes((tmp_path / "1").read_bytes()[:size])
    assert made(ClipStore(tmp_path), [1, 1]) == [1]


def test_a_store_stops_growing_at_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(clip_store, "MOST_BYTES", 350_000)
    made(ClipStore(tmp_path), range(6))
    assert made(ClipStore(tmp_path), range(6)) == [3, 4, 5]


def test_nothing_is_kept_on_a_disk_that_is_nearly_full(tmp_path, monkeypatch):
    monkeypatch.setattr(clip_store, "SPARE_BYTES", 10**20)
    assert made(ClipStore(tmp_path), [1, 1]) == [1, 1] and not list(tmp_path.iterdir())


def test_a_failed_write_or_a_folder_that_is_gone_costs_only_time(tmp_path, monkeypatch):
    def full(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    assert made(ClipStore(tmp_path / "gone"), [1, 1]) == [1, 1]
    monkeypatch.setattr(Path, "write_bytes", full)
    assert made(ClipStore(tmp_path), [1, 1]) == [1, 1]
    assert [path.name for path in tmp_path.iterdir()] == ["count"]
