"""What a record says about a trained network."""

import math

import numpy as np
import torch
import torch.nn.functional as F

from sedlib.data.corpus import Corpus, Split
from sedlib.data.mixer import Soundscapes
from sedlib.data.recordings import Recordings
from sedlib.data.targets import target_classes, target_split
from sedlib.evaluation import Predictions
from sedlib.learned_pooling import gaussian_smooth
from sedlib.metrics import Counts, confusion_matrix, count_errors, ranking_metrics
from sedlib.metrics.thresholds import tune_thresholds
from sedlib.report.records import pack_picture

SWEEP = [0.001, 0.003, 0.01, 0.02, *(i / 20 for i in range(1, 20)), 0.98, 0.99]
EXAMPLES = 4
SIGMAS = (0, 1, 2, 4, 8)  # frames
LENGTHS = [0.0, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0]  # the shortest event of each group, in seconds


def measure(predictions: dict[str, Predictions], corpus: Corpus) -> dict:
    """Tune thresholds on validation data, and score every split with them, as far as its labels allow."""
    validation, test = predictions["validation"], predictions["test"]
    # DCASE 2017's validation clips have no times. Its evaluation set has, and is not the thesis's test set.
    timed = validation if validation.logits else predictions.get("evaluation")
    thresholds = {"tags": validation.tune("tags")}
    thresholds |= {on: timed.tune(on) for on in ("segments", "frames") if timed}
    scores = {}
    for split in ("validation", "test", "evaluation", "shifted"):
        if found := predictions.get(split):
            fair = {"tags": thresholds["tags"]} if split == "evaluation" else thresholds
            scores[split] = _split_scores(found, fair)
    if "shifted" in predictions:
        thresholds["retuned"] = predictions["shifted_validation"].tune("frames")
        scores["shifted"]["retuned"] = _scores(predictions["shifted"], thresholds["retuned"])

    contents: dict = {"thresholds": thresholds, "scores": scores}
    if not test.decoder.blank:
        classes = target_classes(corpus)
        tuning, scored = (predictions[target_split(corpus, s)].only(classes) for s in ("validation", "test"))
        if tuning.events and scored.events:
            names = {"classes": [corpus.classes[c] for c in classes], "clips": len(scored.events)}
            contents["targets"] = names | _split_scores(scored, {"tags": tuning.tune("tags")})
    if validation.logits and test.logits and not test.decoder.blank:
        contents["smoothed"] = _smoothed(validation, test)
    return contents | (_localisation(test, thresholds) if test.logits else {})


def tagging_scores(predictions: dict[str, Predictions]) -> dict:
    """Each split's tagging F1 and mAP, under thresholds tuned on validation tags."""
    thresholds = predictions["validation"].tune("tags")
    return {
        name: {
            "f1": found.counts("tagging", thresholds).f1,
            "map": ranking_metrics(*found.items["tagging"]).map,
        }
        for name, found in predictions.items()
    }


def _split_scores(found: Predictions, thresholds: dict[str, np.ndarray]) -> dict:
    scores = {on: _scores(found, values) for on, values in thresholds.items()}
    ranking = ranking_metrics(*found.items["tagging"])
    scores["ranking"] = _attributes(ranking, "map mauc d_prime ap auc left_out")
    if found.logits:
        tokens = "error_rate substitutions deletions insertions tokens"
        scores["tokens"] = _attributes(found.token_errors(), tokens)
    return scores


def _smoothed(validation: Predictions, test: Predictions) -> dict:
    """Macro frame F1 if a Gaussian smooths the finished logits: of `SIGMAS`, the best on validation."""

    def blurred(found: Predictions, sigma: float) -> tuple[np.ndarray, np.ndarray]:
        clips = [gaussian_smooth(z[None], sigma)[0] if sigma else z for z in found.logits]
        return torch.cat(clips).double().sigmoid().numpy(), found.items["frame"][1]

    def f1(scores: np.ndarray, truth: np.ndarray, thresholds: np.ndarray) -> float:
        return count_errors(scores >= thresholds, truth).macro_f1

    tuned, reached = {}, {}
    for sigma in SIGMAS:
        scores, truth = blurred(validation, sigma)
        tuned[sigma] = tune_thresholds(scores, truth, average="macro")
        reached[sigma] = f1(scores, truth, tuned[sigma])
    best = max(SIGMAS, key=reached.__getitem__)
    return {"sigma": best, "validation": reached[best], "test": f1(*blurred(test, best), tuned[best])}


def _localisation(test: Predictions, thresholds: dict[str, np.ndarray]) -> dict:
    sweep = [test.counts("segment", threshold) for threshold in SWEEP]
    return {
        "sweep": {
            "threshold": SWEEP,
            "f1": [c.f1 for c in sweep],
            "error_rate": [c.error_rate for c in sweep],
        },
        "confusion": {
            level: confusion_matrix(values >= thresholds["tags"], truth).round(1)
            for level, (values, truth) in test.items.items()
            if level != "frame"
        },
        "false_alarms": _false_alarms(test, thresholds["tags"]),
        "frames": _frame_statistics(test),
        "by_length": _by_length(test, thresholds.get("frames", thresholds["tags"])),
    }


def example_clips(split: Split, predictions: Predictions) -> list[dict]:
    """Pictures of the first few clips that hold two classes or more, if any do: chosen by labels alone."""
    examples, decoded = [], predictions.decode()
    classes = split.tags.sum(axis=1)
    for index in np.flatnonzero(classes >= min(2, classes.max()))[:EXAMPLES].tolist():
        features, events = split[index].features, predictions.events[index]
        probs, weights = predictions.probs[index], predictions.weights[index]
        coarse = F.adaptive_avg_pool2d(features[None], (len(probs), features.shape[1] // 2))[0]
        example = {
            "index": index,
            "seconds": len(probs) / predictions.frame_rate,
            "events": events,
            "sources": _sources(split, index),
            "spectrogram": pack_picture(coarse),
            "probs": pack_picture(probs),
            "clip": predictions.items["tagging"][0][index],
            "decoded": decoded[index],
        }
        if predictions.decoder.boundaries:
            example["boundaries"] = pack_picture(predictions.logits[index].softmax(dim=1))
        if weights is not None:
            example["attention"] = pack_picture(weights / weights.amax(dim=0))
        examples.append(example)
    return examples


def _sources(split: Split, index: int) -> list[str]:
    if isinstance(split, Recordings):
        return [split.excerpts[index].path]
    return split.mix(index).sources if isinstance(split, Soundscapes) else []


def _scores(predictions: Predictions, thresholds: np.ndarray) -> dict:
    if not predictions.logits:
        return {"tagging": _counts(predictions.counts("tagging", thresholds))}
    levels = ("tagging", "segment", "frame", "event")
    scores = {level: _counts(predictions.counts(level, thresholds)) for level in levels}
    errors = predictions.timing(thresholds)
    scores["timing"] = {"events": len(errors)}
    columns = errors.T if len(errors) else np.full((2, 1), np.nan)
    for name, late in zip(("onset", "offset"), columns, strict=True):
        scores["timing"] |= {f"{name}_error": abs(late).mean(), f"{name}_bias": late.mean()}
    return scores


def _counts(counts: Counts) -> dict:
    return _attributes(counts, "f1 macro_f1 error_rate tp fp fn substitutions deletions insertions")


def _false_alarms(predictions: Predictions, thresholds: np.ndarray) -> dict:
    """Falsely detected segments, by whether their clip holds the class, is wrongly tagged, or is rejected."""
    clips, tags = predictions.items["tagging"]
    segments, active = predictions.items["segment"]
    sizes = [math.ceil(len(probs) / predictions.segment_frames) for probs in predictions.probs]
    alarms, tagged = (segments >= thresholds) & ~active, clips >= thresholds
    places = {"positive": tags, "mistagged": ~tags & tagged, "rejected": ~tags & ~tagged}
    return {name: (alarms & np.repeat(place, sizes, axis=0)).sum() for name, place in places.items()}


def _by_length(predictions: Predictions, thresholds: np.ndarray) -> dict:
    """For reference events by length: how many a detection touches, in how many pieces, and how fully."""
    rows = []
    for found, true in zip(predictions.detect(thresholds), predictions.timed_events, strict=True):
        for onset, offset, label in true:
            overlaps = [min(offset, e.offset) - max(onset, e.onset) for e in found if e.label == label]
            pieces, length = [overlap for overlap in overlaps if overlap > 1e-6], round(offset - onset, 6)
            rows.append((length, len(pieces), sum(pieces) / length))
    lengths, counts, covered = np.array(rows).T
    groups = np.searchsorted(LENGTHS, lengths, side="right") - 1
    sums = {"events": None, "touched": counts > 0, "pieces": counts, "covered": covered}
    return {"shortest": LENGTHS} | {k: np.bincount(groups, v, len(LENGTHS)) for k, v in sums.items()}


def _frame_statistics(predictions: Predictions) -> dict:
    """The mean probability of each group of frames, and the attention on each bag's lower half of frames."""
    probs, active = predictions.items["frame"]
    tags = predictions.items["tagging"][1]
    present = np.repeat(tags, [len(p) for p in predictions.probs], axis=0)
    groups = {"active": active, "inactive": present & ~active, "negative": ~present}
    statistics = {name: probs[group].mean() for name, group in groups.items()}
    statistics["stuck"] = ((probs >= 0.5) & ~active).sum(axis=0) / np.maximum(1, (~active).sum(axis=0))
    if predictions.attention_logits is not None:
        shares = torch.stack(
            [
                weights.gather(0, p.argsort(dim=0, stable=True)[: len(p) // 2]).sum(dim=0)
                for p, weights in zip(predictions.probs, predictions.weights, strict=True)
                if weights is not None
            ]
        ).numpy()
        statistics["low_attention"] = {"positive": shares[tags].mean(), "negative": shares[~tags].mean()}
    return statistics


def _attributes(value: object, names: str) -> dict:
    return {name: getattr(value, name) for name in names.split()}
