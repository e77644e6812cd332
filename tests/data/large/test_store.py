import json
import os
import tracemalloc
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from youtube import tones

from sedlib.data.batches import Sampler
from sedlib.data.large import store
from sedlib.data.large.index import Index, Stored, load_indices, read_about
from sedlib.data.large.store import Store
from sedlib.features import THESIS_MEL, Mel


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SHARD", 2)
    for i in range(5):
        tones(tmp_path / f"{i}.wav", [i], 0.1 * (i + 1))
    return {str(i): str(tmp_path / f"{i}.wav") for i in range(5)}


def features(shelf, entries):
    return {name: shelf.read(*entry[:3]).tolist() for name, entry in entries.items()}


def test_an_interrupted_extraction_resumes_and_equals_a_parallel_one(files, tmp_path, monkeypatch):
    parallel, resumed, real = (
        Store(tmp_path / "a", THESIS_MEL),
        Store(tmp_path / "b", THESIS_MEL),
        store._excerpt,
    )
    expected = features(parallel, parallel.extract(files, workers=2))
    assert [len(frames) for frames in expected.values()] == [4, 8, 12, 16, 20]
    first = [real(files[name], THESIS_MEL.sample_rate) for name in "012"]
    monkeypatch.setattr(store, "_excerpt", Mock(side_effect=[*first, KeyboardInterrupt]))
    with pytest.raises(KeyboardInterrupt):
        resumed.extract(files, workers=1)
    monkeypatch.setattr(store, "_excerpt", spy := Mock(side_effect=real))
    assert features(resumed, resumed.extract(files, workers=1)) == expected and spy.call_count == 3


def test_only_a_changed_file_or_a_lost_shard_is_extracted_again(files, tmp_path):
    shelf = Store(tmp_path, THESIS_MEL)
    before = shelf.extract(files, workers=1)
    tones(tmp_path / "0.wav", [9], 0.1)  # the same size
    os.utime(files["0"], (0, 0))
    (shelf.folder / f"{before['4'].shard}.npy").unlink()
    after = shelf.extract(files, workers=1)
    assert [name for name in files if after[name] != before[name]] == ["0", "4"]
    assert not torch.equal(shelf.read(*after["0"][:3]), shelf.read(*before["0"][:3]))
    assert Store(tmp_path, Mel(hop=200)).entries() == {}


def test_format_1_opens_and_a_later_one_is_refused(tmp_path):
    folder = tmp_path / "16000-1024-400-4096-64"
    folder.mkdir()
    np.save(folder / "000001-ab.npy", np.arange(3, dtype=np.float16)[:, None].repeat(64, 1))
    listing = {"format": 1, "clips": [["a", 1, "5 5", 7, ""], ["x", 0, "0", 0, "?"], ["b", 2, "5 5", 8, ""]]}
    (folder / "000001-ab.json").write_text(json.dumps(listing))
    arrays = {"names": [b"b"], "edges": [0, 1], "labels": [2], "times": [[0.0, 0.05]]}
    about = json.dumps({"format": 1, "splits": ["test"]})
    np.savez(folder / "x.npz", about=about, test=[[0, 1, 2]], **{f"test.{k}": v for k, v in arrays.items()})

    shelf, (indices, places) = Store(tmp_path, THESIS_MEL), load_indices(folder / "x.npz")
    assert shelf.entries()["b"][:3] == ("000001-ab", 1, 2)
    clip = Stored(shelf, ["000001-ab"], places["test"], indices["test"], 3, "times")[0]
    assert clip.features[:3, 0].tolist() == [1, 2, -100] and clip.events == [(0, 0.05, 2)]

    (folder / "000001-ab.json").write_text(json.dumps(listing | {"format": 2}))
    np.savez(folder / "x.npz", about=json.dumps({"format": 2}))
    for read in (shelf.entries, lambda: read_about(folder / "x.npz")):
        with pytest.raises(ValueError, match="upgrade sedlib"):
            read()
    (folder / "000001-ab.json").write_text("{")
    with pytest.raises(ValueError, match="damaged; delete it"):
        shelf.entries()


def test_balanced_batches_come_from_an_index_of_two_million():
    clips, shares = 2_000_000, 1 / np.arange(1, 528)
    labels = np.random.default_rng(0).choice(527, 2 * clips, p=shares / shares.sum()).astype(np.int16)
    index = Index(np.zeros(clips, "S11"), np.arange(0, 2 * clips + 1, 2), labels, np.empty((0, 2)))
    tracemalloc.start()
    sampler = Sampler(index.tags(527), 0, balance=True)
    drawn = [sampler[position] for position in range(4 * 527)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert all(position % 527 in labels[2 * i : 2 * i + 2] for position, i in enumerate(drawn))
    assert len(set(drawn)) > 2000 and peak < 100 * clips  # dense tags would take 527 bytes a clip
