"""Times and order for a corpus that has only tags, from a network trained on those tags (section 4.1.1)."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
from tqdm import trange

from sedlib.ctc import frames_needed
from sedlib.data import CORPORA, corpus_contents, load_corpus
from sedlib.data.large.index import Index, save_indices
from sedlib.data.large.model_labelled import FILE, labels_file
from sedlib.evaluation import predict
from sedlib.features import Mel
from sedlib.labels import Event, events_to_sequence, frames_to_events
from sedlib.models.crnn import CRNN
from sedlib.recipe import Recipe
from sedlib.storage import check_output

# Table 4.1: each common event, and the numbers of the AudioSet classes that stand for it.
COMMON_EVENTS = {
    "speech": [0], "sing": [27], "music": [137], "laugh": [16], "cry": [22], "scream": [14], "cheer": [66],
    "applause": [67], "crowd": [69], "human": [41, 47, 49, 50], "child": [6], "dog": [74], "cat": [81],
    "bird": [111], "knock": [359], "thud": [460], "clap": [63, 427], "click": [491], "bang": [466],
    "beep": [481], "clatter": [489], "rustle": [487], "scratch": [474], "hammer": [419], "rub": [476],
    "engine": [343, 424], "phone": [389], "whistle": [402], "squeak": [361], "tone": [482, 483, 308, 318],
    "siren": [396], "water": [288], "wind": [283, 285], "radio": [525], "white": [520],
}  # fmt: skip
EVERYWHERE = ("speech", "sing", "music", "crowd")  # too frequent to be a reason to keep a clip


def common_events(
    probs: np.ndarray, thresholds: np.ndarray, groups: Mapping[str, Sequence[int]], frame_rate: float
) -> list[Event]:
    """A group's events, with no smoothing: it is active in the frames in which any of its classes is.

    `probs` is ``(time, class)`` and `thresholds` ``(class,)``. Events are labelled with the groups' places.
    """
    active = probs >= thresholds
    return frames_to_events(np.stack([active[:, g].any(axis=1) for g in groups.values()], axis=1), frame_rate)


def label_corpus(
    name: str,
    model: CRNN,
    recipe: Recipe,
    mel: Mel,
    out: str | Path,
    *,
    groups: Mapping[str, Sequence[int]] = COMMON_EVENTS,
    everywhere: Collection[str] = EVERYWHERE,
    most: int | None = None,
) -> list[str]:
    """Label a corpus with a network, and write the labels to the folder `out`, which is then a corpus itself.

    Thresholds are tuned for micro F1 on the validation tags; the thesis used the evaluation set. A clip is
    kept if it holds a group that is not `everywhere`, and no more boundaries than CTC can emit. Its tags and
    its sequence follow from its events, and its old labels are not used. Returns notes on what was kept.

    Parameters
    ----------
    name
        As for `sedlib.data.load_corpus`.
    model, recipe, mel
        A network that was trained on this corpus, on the device that is to run it; its recipe; its features.
    groups
        The new classes, each with the numbers of the old ones that it merges. The default is for AudioSet.
    most
        Label only the first so many clips of each split.
    """
    path = Path(out).expanduser() / FILE
    check_output(path, overwrite=False)
    if name not in CORPORA and labels_file(name):
        raise ValueError(f"{name} is model-labelled already; label the corpus that it came from")
    corpus = load_corpus(name, mel=mel)
    classes = len(corpus.classes)
    if recipe.objective.decoder.blank or recipe.t_operator:
        raise ValueError("the network must be trained to score frames, and so not by CTC or a t-operator")
    if recipe.objective.class_count(model.classify.out_features) != classes:
        raise ValueError(f"the network was not trained on the {classes} classes of {name}")
    if strays := [group for group, members in groups.items() if not set(members) <= set(range(classes))]:
        raise ValueError(f"the group {strays[0]!r} needs a class that {name} lacks; pass groups of your own")

    validation, _ = predict(model, corpus.splits["validation"], recipe, mel.frame_rate, frames=False)
    thresholds = validation.tune("tags")
    rare = {place for place, group in enumerate(groups) if group not in everywhere}
    indices, notes = {}, []
    for part in ("train", "validation", "test"):
        split, kept, flickering = corpus.splits[part], {}, 0
        names, size = split.names(), min(len(split), most or len(split))
        for start in trange(0, size, recipe.batch_size, desc=part, unit="batch", leave=False, disable=None):
            rows = range(start, min(start + recipe.batch_size, size))
            found, _ = predict(model, [split[row] for row in rows], recipe, mel.frame_rate)
            for row, probs in zip(rows, found.probs, strict=True):
                events = common_events(probs.numpy(), thresholds, groups, found.frame_rate)
                if frames_needed(events_to_sequence(events)) > len(probs):
                    flickering += 1
                elif any(event.label in rare for event in events):
                    kept[names[row].decode()] = events
        if not kept:
            raise ValueError(f"the network finds none of the groups in the {part} split, so nothing is left")
        indices[part] = Index.of(kept, timed=True)
        notes.append(f"{part}: {len(kept):,} of the {size:,} clips of {name} were kept, model-labelled")
        if flickering:
            notes.append(f"{part}: {flickering:,} clips had more boundaries than frames")
    source = name if name in CORPORA else str(Path(name).expanduser().resolve())
    about = {
        "corpus": source,
        "contents": corpus_contents(name, mel),
        "classes": list(groups),
        "notes": notes,
    }
    save_indices(path, about | {"thresholds": thresholds.tolist()}, indices, overwrite=False)
    return notes
