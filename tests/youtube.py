"""Small stand-ins for DCASE 2017 and AudioSet: label files in the official formats, and generated audio."""

import numpy as np
from scipy.io import wavfile

from sedlib.data.large.official_labels import DCASE_CLASSES

CLASSES = ("Speech", *DCASE_CLASSES[::-1], "Music, loud")


def tones(path, labels=(), seconds=1.0):
    """Noise, with a tone for each label in its first half."""
    time = np.arange(round(16000 * seconds)) / 16000
    sound = sum(np.sin(2 * np.pi * 300 * (label + 1) * time) * (time < seconds / 2) for label in labels)
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(len(time)).normal(size=len(time))
    wavfile.write(path, 16000, (3000 * sound + 100 * noise).astype(np.int16))


def videos(prefix, count):
    """Each holds one or two of DCASE's classes, by their numbers there."""
    return {f"{prefix}{i:0{11 - len(prefix)}}": sorted({i % 17, i // 3 % 17}) for i in range(count)}


def write_dcase(folder, parts):
    folder.mkdir(parents=True, exist_ok=True)
    for part, clips in parts.items():
        rows = [(f"{v}_30.000_40.000.wav", DCASE_CLASSES[c]) for v, labels in clips.items() for c in labels]
        for kind, times in {"weak": "30.000\t40.000", "strong": "0\t0.5"}.items():
            if kind == "weak" or part != "training":
                text = "".join(f"{name}\t{times}\t{label}\n" for name, label in rows)
                (folder / f"groundtruth_{kind}_label_{part}_set.csv").write_text(text)


def write_audioset(folder, parts, classes=CLASSES):
    folder.mkdir(parents=True, exist_ok=True)
    listing = "".join(f'{i},/m/0{i}x,"{name}"\n' for i, name in enumerate(classes))
    (folder / "class_labels_indices.csv").write_text(f"index,mid,display_name\n{listing}")
    for part, clips in parts.items():
        ids = {video: ",".join(f"/m/0{c}x" for c in labels) for video, labels in clips.items()}
        rows = "".join(f'{video}, 30.000, 40.000, "{mids}"\n' for video, mids in ids.items())
        header = "# Segments csv\n# YTID, start_seconds, end_seconds, positive_labels\n"
        (folder / f"{part}_segments.csv").write_text(header + rows)


def write_both(root, size=120, seconds=1.0):
    """As in the real corpora, DCASE's clips are all in AudioSet's training set."""
    dcase = {"training": videos("a", size), "testing": videos("Y-", 17), "evaluation": videos("_", 17)}
    write_dcase(root / "dcase2017", dcase)
    for video, labels in (dcase["training"] | dcase["testing"] | dcase["evaluation"]).items():
        tones(root / f"dcase2017/audio/Y{video}_30.000_40.000.wav", labels, seconds)
    own = {"unbalanced_train": videos("u", size), "eval": videos("e", 34)}
    for video, labels in (own["unbalanced_train"] | own["eval"]).items():
        tones(root / f"audioset/audio/{video[0]}/{video}.wav", labels, seconds)
    own["unbalanced_train"] |= dcase["training"] | dcase["testing"] | dcase["evaluation"]
    renumbered = {
        part: {v: [17 - c for c in labels] + [0] * (v[-1] < "3") for v, labels in clips.items()}
        for part, clips in own.items()
    }
    write_audioset(root / "audioset", renumbered)
