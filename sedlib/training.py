"""The one training loop."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from tqdm import tqdm

from sedlib.data.batches import Sampler, collate, examples
from sedlib.data.corpus import Clip, Corpus, Split
from sedlib.evaluation import predict
from sedlib.gradient_flow import GROUPS, summarise_gradient, tally_gradient
from sedlib.metrics import ranking_metrics
from sedlib.models import CRNN
from sedlib.muon import Muon
from sedlib.objectives import CTC_LOSSES, check_sequences
from sedlib.recipe import Recipe
from sedlib.storage import atomic


@dataclass
class Progress:
    """How far a run has come.

    `history` has a row for each validation: the step, the learning rate, the training loss and gradient flow
    since the row before, and the validation scores. `kept` holds the weights of the step `kept_step`.
    """

    history: list[dict[str, float]] = field(default_factory=list)
    kept: dict[str, torch.Tensor] = field(default_factory=dict)
    kept_step: int = 0
    seconds: float = 0.0


def resolve_device(device: str) -> torch.device:
    """``"cpu"``, ``"cuda"``, ``"cuda:N"``, or ``"auto"`` for a GPU where there is one."""
    gpus = [f"cuda:{i}" for i in range(torch.cuda.device_count())]
    choices = ["auto", "cpu", *(["cuda", *gpus] if gpus else [])]
    if device not in choices:
        raise ValueError(f"on this machine, device must be one of {', '.join(choices)}; got {device!r}")
    return torch.device(("cuda" if gpus else "cpu") if device == "auto" else device)


def train(
    corpus: Corpus,
    recipe: Recipe,
    *,
    seed: int = 0,
    device: str = "auto",
    checkpoint: Path | None = None,
    progress_bar: bool | None = None,
    report: Callable[[dict[str, float]], None] | None = None,
) -> tuple[CRNN, Progress]:
    """Train a network on a corpus's ``train`` split, validating on its ``validation`` split.

    On one CPU with one number of threads, the same arguments give the same weights to the bit, whether or not
    the run was interrupted. The caller's random state is left alone. A loss that learns from order first
    checks that it can emit every sequence that the run will meet.

    Parameters
    ----------
    checkpoint
        A file to save to at every validation, and to resume from if it exists.
    progress_bar
        By default, shown on a terminal only.
    report
        Called with each new row of the history, once it is saved.
    """
    where = resolve_device(device)
    split, classes, frame_rate = corpus.splits["train"], len(corpus.classes), corpus.mel.frame_rate
    sampler = Sampler(split.tags, seed, balance=recipe.balance)
    check_sequences(corpus, recipe, sampler)
    validation = load_clips(corpus.splits["validation"])
    model = _initial_model(split, recipe, classes, seed).to(where)
    optimizers = _optimizers(model, recipe)
    identity = {"recipe": asdict(recipe), "seed": seed, "classes": corpus.classes, "mel": asdict(corpus.mel)}
    progress = Progress()
    if checkpoint and checkpoint.exists():
        state = torch.load(checkpoint, map_location=where, weights_only=True)
        defaults = asdict(type(recipe)())  # for the settings that were added since it was saved
        if state["identity"] | {"recipe": defaults | state["identity"]["recipe"]} != identity:
            raise ValueError(f"{checkpoint} belongs to another run; delete it or choose another file")
        model.load_state_dict(state["model"])
        for optimizer, saved in zip(optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        progress = Progress(**state["progress"])

    done = int(progress.history[-1]["step"]) if progress.history else 0
    stops = sorted(
        {math.ceil(recipe.steps * (i + 1) / recipe.validations) for i in range(recipe.validations)}
    )
    changes = {name: getattr(recipe, name) for name in ("augment", "overlay", "low_pass", "noise", "jitter")}
    hidden = None if progress_bar is None else not progress_bar
    with tqdm(total=recipe.steps, initial=done, unit="step", disable=hidden, leave=False) as bar:
        for stop in (stop for stop in stops if stop > done):
            started, losses, tally = perf_counter(), [], torch.zeros(len(GROUPS), 4, dtype=torch.float64)
            model.train()
            for step in range(done, stop):
                positions = range(step * recipe.batch_size, (step + 1) * recipe.batch_size)
                clips = examples(split, sampler, positions, mel=corpus.mel, **changes)
                batch = collate(clips, classes, frame_rate, model.architecture.stride).to(where)
                outputs = model.outputs(batch.features, batch.lengths)
                outputs.logits.retain_grad()
                loss = recipe.at(step).loss_of(outputs, batch)
                if not loss.isfinite():
                    raise FloatingPointError(
                        f"the loss is {loss.item()} at step {step}; lower the learning rate"
                    )
                model.zero_grad()
                loss.backward()
                if recipe.max_gradient:
                    torch.nn.utils.clip_grad_norm_(model.parameters(), recipe.max_gradient)
                if recipe.max_element:
                    torch.nn.utils.clip_grad_value_(model.parameters(), recipe.max_element)
                rate = learning_rate(recipe, step, progress.history)
                for optimizer in optimizers:
                    optimizer.param_groups[0]["lr"] = rate
                    optimizer.step()
                assert outputs.logits.grad is not None
                if recipe.loss not in (*CTC_LOSSES, "mixed"):  # it needs an output a class, and times
                    tally += tally_gradient(outputs.logits.grad, batch, outputs.lengths)
                losses.append(loss.item())
                bar.update()

            done = stop
            row = {"step": stop, "learning_rate": rate, "loss": float(np.mean(losses))}
            row |= _validate(model, validation, recipe.at(stop - 1), frame_rate) | summarise_gradient(tally)
            if recipe.keep == "last" or all(row["map"] > old["map"] for old in progress.history):
                progress.kept, progress.kept_step = deepcopy(model.state_dict()), stop
            progress.history.append(row)
            progress.seconds += perf_counter() - started
            bar.set_postfix(loss=row["loss"], mAP=row["map"])
            if checkpoint:
                state = {"model": model.state_dict(), "optimizers": [o.state_dict() for o in optimizers]}
                with atomic(checkpoint) as scratch:
                    torch.save({**state, "identity": identity, "progress": vars(progress)}, scratch)
            if report:
                report(row)
    model.load_state_dict(progress.kept)
    return model.eval(), progress


def learning_rate(recipe: Recipe, step: int, history: list[dict[str, float]]) -> float:
    """The rate for a step, counted from 0, given the validations so far."""
    rate = recipe.learning_rate
    if recipe.schedule == "one_cycle":
        along = (step + 0.5) / recipe.steps
        return rate * (along / 0.1 if along < 0.1 else (1 + math.cos(math.pi * (along - 0.1) / 0.9)) / 2)
    if recipe.schedule == "halving":
        return rate / 2 ** max(0, len(history) + 1 - recipe.validations // 2)
    if recipe.schedule == "plateau":
        lowest, waited = math.inf, 0
        for row in history:
            waited = 0 if row["validation_loss"] < lowest else waited + 1
            lowest = min(lowest, row["validation_loss"])
            if waited == 3:
                rate, waited = rate * recipe.decay, 0
    return rate


def load_clips(split: Split, most: int | None = None) -> list[Clip]:
    """All the clips of a split, or at `most` so many of them, evenly spaced."""
    count = min(len(split), most or len(split))
    return [split[i * len(split) // count] for i in range(count)]


def _initial_model(split: Split, recipe: Recipe, classes: int, seed: int) -> CRNN:
    """A seeded network that standardises its input with the statistics of up to 200 training clips."""
    sample = [clip.features for clip in load_clips(split, 200)]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = recipe.build(classes, sample[0].shape[1])
    model.standardise(sample)
    return model


def _optimizers(model: CRNN, recipe: Recipe) -> list[torch.optim.Optimizer]:
    if recipe.optimizer == "sgd":
        return [
            torch.optim.SGD(model.parameters(), momentum=0.9, nesterov=True, weight_decay=recipe.weight_decay)
        ]
    hidden = model.hidden_weights() if recipe.optimizer == "muon" else []
    rest = [p for p in model.parameters() if not any(p is weight for weight in hidden)]
    adam = torch.optim.AdamW(rest, weight_decay=recipe.weight_decay)
    return [adam, Muon(hidden, weight_decay=recipe.weight_decay)] if hidden else [adam]


def _validate(model: CRNN, clips: list[Clip], recipe: Recipe, frame_rate: float) -> dict[str, float]:
    """Validation scores. Each F1 is under thresholds tuned on these same clips, so it runs a little high."""
    predictions, loss = predict(model, clips, recipe, frame_rate)
    on_tags = predictions.tune("tags")
    row = {
        "validation_loss": loss,
        "map": ranking_metrics(*predictions.items["tagging"]).map,
        "tagging_f1": predictions.counts("tagging", on_tags).f1,
    }
    if any(clip.known != "times" for clip in clips):
        return row
    return row | {
        "segment_f1": predictions.counts("segment", on_tags).f1,
        "frame_f1": predictions.counts("frame", predictions.tune("frames")).macro_f1,
        "token_error": predictions.token_errors().error_rate,
    }
