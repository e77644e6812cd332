"""One run of an experiment, from training to its record in the cache."""

from functools import lru_cache
from pathlib import Path
from time import perf_counter

import torch

from sedlib.checks import as_array
from sedlib.data.clip_store import ClipStore
from sedlib.data.corpus import Corpus, clip_statistics, has_times
from sedlib.data.mixer import stored_corpus
from sedlib.evaluation import Predictions, average_predictions, predict
from sedlib.labels import Event
from sedlib.models.crnn import CRNN
from sedlib.report.experiment import Experiment
from sedlib.report.measures import example_clips, measure, tagging_scores
from sedlib.report.provenance import commit
from sedlib.report.recording import WEIGHTS, Run, record_run, records_folder, run_folder
from sedlib.report.records import Record, find_record, read_tensors, write_record, write_tensors
from sedlib.system.allocating import keep_freed_memory
from sedlib.training.loop import Progress, held_out, load_clips, train


def run(experiment: Experiment, seed: int, device: str = "auto") -> Record:
    """Train and score one run here, resuming if it was interrupted, whatever records there are."""
    return record_run(train_and_score, experiment, seed, device)


def train_and_score(experiment: Experiment, run: Run) -> dict:
    """The work of an experiment. Its weights and frame logits stay in the run's folder."""
    keep_freed_memory()
    device = str(run.device)
    corpus = experiment.load_corpus(run.seed, device)
    drawn = stored_corpus(corpus, ClipStore(run.shared)) if run.shared else corpus
    model, progress = train(
        drawn, experiment, seed=run.seed, device=device, checkpoint=run.checkpoint, team=run.team
    )
    return _score(experiment, run, corpus, model, progress) if run.team.leads else {}


def load_model(experiment: Experiment, seed: int) -> CRNN:
    """The network of a run that you trained, from the cache."""
    weights = read_tensors(_trained_folder(experiment, seed) / WEIGHTS)
    model = experiment.build(
        experiment.objective.class_count(len(weights["classify.bias"])), len(weights["mean"])
    )
    model.load_state_dict(weights)
    return model.eval()


def load_predictions(experiment: Experiment, seed: int, split: str = "test") -> Predictions:
    """The output of a run that you trained, from the cache, to be scored in new ways."""
    saved = read_tensors(_trained_folder(experiment, seed) / f"{split}.safetensors")
    lengths = saved["lengths"].tolist()
    rows = saved["events"].split(saved["event_counts"].tolist())
    return Predictions(
        list(saved["logits"].split(lengths)) if lengths else [],
        list(saved["attention_logits"].split(lengths)) if "attention_logits" in saved else None,
        [[Event(onset, offset, int(label)) for onset, offset, label in clip.tolist()] for clip in rows],
        saved["frame_rate"].item(),
        experiment.scoring,
        experiment.loss,
        saved.get("clip_probs"),
    )


def rescore(record: Record) -> Record:
    """Measure a run again from its logits in the cache, and update its record there."""
    experiment, seed = Experiment(**record["config"]), record["seed"]
    cached = find_record(records_folder(), experiment, seed)
    if not cached or cached["provenance.date"] != record["provenance.date"]:
        raise FileNotFoundError(f"The run behind {record.path.name} is not in the cache; retrain it.")
    corpus = experiment.load_corpus(seed)
    splits = corpus.splits
    predictions = {name: load_predictions(experiment, seed, name) for name in splits if name != "train"}
    contents = cached.data | measure(predictions, corpus)
    if "examples" in contents:
        contents["examples"] = example_clips(splits["test"], predictions["test"])
    contents["provenance"]["rescored"] = commit()
    write_record(cached.path, contents.pop("config"), contents)
    return Record(cached.path, "cached")


def _score(experiment: Experiment, run: Run, corpus: Corpus, model: CRNN, progress: Progress) -> dict:
    """Save a run's weights and predictions in its folder, and return the contents of its record."""
    write_tensors(run.folder / WEIGHTS, progress.kept)
    started, rate = perf_counter(), corpus.mel.frame_rate
    splits = {name: _held_out(split) for name, split in corpus.splits.items() if name != "train"}
    versions = []
    for weights in progress.recent or [progress.kept]:
        model.load_state_dict(weights)
        versions.append(
            {
                name: predict(model, clips, experiment, rate, frames=has_times(clips))[0]
                for name, clips in splits.items()
            }
        )
    predictions = versions[0]
    if experiment.average:
        predictions = {name: average_predictions([found[name] for found in versions]) for name in splits}
    for name, found in predictions.items():
        _save_predictions(found, run.folder / f"{name}.safetensors")

    def statistics(name: str) -> dict:
        whole, output_rate = splits.get(name), predictions["test"].frame_rate
        clips = whole if isinstance(whole, list) else _sample(corpus.splits[name], 2 * experiment.held_out)
        seconds = [len(clip.features) / rate for clip in clips]
        found = clip_statistics(clips, seconds, len(corpus.classes), output_rate)
        return found | {"clips": len(corpus.splits[name]), "clip_seconds": sum(seconds) / len(clips)}

    contents: dict = {
        "classes": corpus.classes,
        "corpus": statistics("train"),
        "held_out": {name: statistics(name) for name in ("validation", "test")},
        "frame_rate": predictions["test"].frame_rate,
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "kept_step": progress.kept_step,
        "history": {key: [row[key] for row in progress.history] for key in progress.history[0]},
        **measure(predictions, corpus),
    }
    if not has_times(_sample(corpus.splits["train"], 2 * experiment.held_out)):
        contents["corpus"]["coverage"] = contents["held_out"]["test"]["coverage"]
    if corpus.notes:
        contents["notes"] = corpus.notes
    if experiment.average:
        contents["checkpoints"] = [tagging_scores(found) for found in versions]
    if model.readout is not None:
        contents["learned"] = {
            name: as_array(model.readout.settings()[name]) for name in model.readout.learned
        }
    pictured = run.seed == 0 and experiment.examples and experiment.features == "logmel"
    if pictured and predictions["test"].logits:
        contents["examples"] = example_clips(corpus.splits["test"], predictions["test"])
    run.provenance.update(training_seconds=progress.seconds, scoring_seconds=perf_counter() - started)
    return contents


# The runs in one process score the same clips.
_held_out = lru_cache(maxsize=4)(held_out)
_sample = lru_cache(maxsize=1)(load_clips)


def _save_predictions(found: Predictions, path: Path) -> None:
    """With their reference events, so that they can be scored whatever becomes of the corpus."""
    tensors = {
        "logits": torch.cat(found.logits or [torch.empty(0)]),
        "lengths": torch.tensor([len(logits) for logits in found.logits]),
        "events": torch.tensor([event for clip in found.events for event in clip], dtype=torch.float64),
        "event_counts": torch.tensor([len(clip) for clip in found.events]),
        "frame_rate": torch.tensor(found.frame_rate, dtype=torch.float64),
    }
    if found.attention_logits:
        tensors["attention_logits"] = torch.cat(found.attention_logits)
    if found.clip_probs is not None:
        tensors["clip_probs"] = found.clip_probs
    write_tensors(path, tensors)


def _trained_folder(experiment: Experiment, seed: int) -> Path:
    if record := find_record(records_folder(), experiment, seed):
        return run_folder(record.path)
    raise FileNotFoundError(
        f"{experiment.settled().run_name(seed)} has not been trained here. Published records hold no "
        "weights or logits: execute the chapter with retrain."
    )
