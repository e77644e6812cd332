"""One run of SoundNet's source task, from its teacher to its record in the cache."""

from dataclasses import dataclass
from time import perf_counter
from typing import ClassVar

import torch
import torch.nn.functional as F

from sedlib.checks import check_count, one_of
from sedlib.data import MIXED, load_corpus, mel_for
from sedlib.data.corpus import Corpus
from sedlib.data.mixer import Soundscapes
from sedlib.data.noise import RATE
from sedlib.distillation import KEYFRAMES, Lessons, Teacher, distil
from sedlib.embeddings import PRETRAINED, Extractor, SoundNet, SoundNetLayer, load_extractor
from sedlib.embeddings.smearing import leakage, smear
from sedlib.embeddings.soundnet import LAYERS, VARIANTS
from sedlib.features import log_mel
from sedlib.recipe import Recipe
from sedlib.report.configuration import Configuration
from sedlib.report.recording import WEIGHTS, Run, record_run, run_folder
from sedlib.report.records import pack_picture, read_tensors, write_tensors
from sedlib.training.loop import load_clips
from sedlib.training.stepping import seeded

SPLICED = 120  # validation clips, on which smearing is measured
_OF_RECIPE = "steps batch_size optimizer learning_rate weight_decay schedule max_gradient validations"


@dataclass(frozen=True, kw_only=True)
class Pretraining(Configuration):
    """A SoundNet `variant`, taught on the audio of so many training `clips` of a corpus of soundscapes.

    The teacher sorts the features called `teacher` into so many `objects` and `scenes`; see
    `sedlib.distillation.Teacher`. Its targets are given at two keyframes a clip, or if `dense` at every
    frame. So many `held_out` validation clips are scored. The other fields are those of a `Recipe`.
    """

    kind: ClassVar[str] = "pretraining"

    variant: str = "SN-CR"
    corpus: str = "esc10"
    clips: int = 1920
    held_out: int = 600
    teacher: str = "whisper"
    objects: int = 100
    scenes: int = 40
    dense: bool = False
    steps: int = 1200
    batch_size: int = 8
    optimizer: str = "muon"
    learning_rate: float = 1e-2
    weight_decay: float = 0.05
    schedule: str = "one_cycle"
    max_gradient: float = 1.0
    validations: int = 10

    def __post_init__(self) -> None:
        one_of("variant", self.variant, VARIANTS)
        one_of("the corpus that SoundNet learns from", self.corpus, MIXED)
        one_of("teacher", self.teacher, ("logmel", *PRETRAINED))
        one_of("schedule", self.recipe.schedule, ("one_cycle", "halving", "constant"))
        for name in ("clips", "held_out", "objects"):
            check_count(name, getattr(self, name))
        if self.scenes != 0:
            check_count("scenes", self.scenes)
        if self.scenes >= self.clips or self.objects >= 10 * self.clips or self.held_out < 2:
            raise ValueError("there are too few clips for so many objects and scenes, or under two held out")

    @property
    def recipe(self) -> Recipe:
        """The optimiser and its schedule."""
        return Recipe(**{name: getattr(self, name) for name in _OF_RECIPE.split()})

    def build(self) -> SoundNet:
        """The untrained network."""
        groups = [self.objects, self.scenes] if self.scenes else [self.objects]
        return SoundNet(self.variant, groups)

    def main_settings(self) -> str:
        return f"soundnet-{self.variant}"


def pretrain(pretraining: Pretraining, run: Run) -> dict:
    """The work of a `Pretraining`: teach the network and measure it. Its weights stay in the run's folder."""
    extractor = None
    if pretraining.teacher != "logmel":
        extractor = load_extractor(pretraining.teacher).to(run.device)
    training, validation = _lessons(pretraining, extractor)
    with seeded([run.seed], torch.device("cpu")):
        network = pretraining.build().to(run.device)
    started = perf_counter()
    history = distil(
        network,
        training,
        validation,
        pretraining.recipe,
        dense=pretraining.dense,
        seed=run.seed,
        checkpoint=run.checkpoint,
    )
    run.provenance["training_seconds"] = perf_counter() - started
    contents = {
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "history": {key: [row[key] for row in history] for key in history[0]},
        "divergence": _divergences(network, training, validation),
        **_inspect(network, extractor, _corpus(pretraining).splits["validation"]),  # type: ignore[arg-type]
    }
    write_tensors(run.folder / WEIGHTS, network.state_dict())
    return contents


def load_soundnet(pretraining: Pretraining, seed: int = 0, *, device: str = "auto") -> SoundNet:
    """The network of a run, from the cache. Published records hold no weights, so it may be trained first."""
    record = record_run(pretrain, pretraining, seed, device, again=False)
    with torch.random.fork_rng(devices=[]):
        network = pretraining.build()
    network.load_state_dict(read_tensors(run_folder(record.path) / WEIGHTS))
    return network.eval()


def _corpus(pretraining: Pretraining, extractor: Extractor | None = None) -> Corpus:
    name, held_out, clips = pretraining.corpus, pretraining.held_out, pretraining.clips
    return load_corpus(
        name, mel=mel_for(name, 1).gapless(), held_out=held_out, clips=clips, extractor=extractor
    )


def _lessons(pretraining: Pretraining, extractor: Extractor | None) -> list[Lessons]:
    """For training and for validation. The teacher is made from the former's audio, and sees no label."""
    audio, heard = _corpus(pretraining).splits, _corpus(pretraining, extractor).splits
    features = {name: [clip.features for clip in load_clips(heard[name])] for name in ("train", "validation")}
    teacher = Teacher(features["train"], pretraining.objects, pretraining.scenes)
    return [Lessons(audio[name].waveform, [*map(teacher, clips)]) for name, clips in features.items()]


def _divergences(network: SoundNet, training: Lessons, validation: Lessons) -> dict:
    """For each group, that of each validation clip; and by `chance`, always giving the mean distribution."""
    chance = []
    for group in range(len(network.groups)):
        prior = torch.stack([clip[group].mean(dim=0) for clip in training.targets]).mean(dim=0)
        targets = torch.stack([clip[group][list(KEYFRAMES)] for clip in validation.targets])
        chance.append(F.kl_div(prior.log(), targets, reduction="none").sum(dim=2).mean().item())
    return {"clips": validation.score(network).numpy().T, "chance": chance}


def _inspect(network: SoundNet, teacher: Extractor | None, split: Soundscapes) -> dict:
    """Each layer's smearing, and its picture of the clip with the most events of just one class."""
    mixtures = [split.mix(index) for index in range(min(SPLICED, len(split)))]
    shown = max(mixtures, key=lambda mixture: (len(mixture.sources) == 1, len(mixture.events)))
    extractors = {str(layer): SoundNetLayer(network, layer) for layer in LAYERS}
    layers = {}
    for name, layer in (extractors | ({"teacher": teacher} if teacher else {})).items():
        leaks = leakage(layer, [mixture.waveform for mixture in mixtures], RATE)
        picture = pack_picture(layer.embed(shown.waveform, RATE)[:, :64])
        layers[name] = {"leakage": leaks.mean(axis=0), "smear": smear(leaks), "picture": picture}
    spectrogram = pack_picture(log_mel(shown.waveform, RATE)[::2])
    return {"layers": layers, "example": {"spectrogram": spectrogram, "events": shown.events}}
