"""SoundNet (Aytar et al. 2016) and the thesis's four variants of it, on raw waveforms (section 5.1.2)."""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedlib.checks import one_of
from sedlib.embeddings.extractor import Extractor

LAYERS = range(5, 9)  # those that give features


class Layer(NamedTuple):
    """A ``"conv"`` with batch norm, a ReLU and max pooling; an ``"fc"`` with a ReLU; or a ``"gru"``."""

    kind: str
    size: int = 128
    kernel: int = 1
    stride: int = 1
    pool: int = 1


_SIZES = zip((16, 32, 64, 128, 256, 512, 1024), (64, 32, 16, 8, 4, 4, 4), (8, 8, 1, 1, 4, 1, 1), strict=True)
_ORIGINAL = tuple(Layer("conv", maps, kernel, 2, pool) for maps, kernel, pool in _SIZES)
# The thesis says that its five lower layers end at 10 frames a second and 128 maps. Their sizes are ours.
_LOWER = (
    Layer("conv", 32, 64, 16, 5),
    Layer("conv", 32, 5, pool=2),
    Layer("conv", 64, 3, pool=2),
    Layer("conv", 64, 3),
    Layer("conv", 128, 3, pool=5),
)
_FC, _CONV, _GRU = Layer("fc"), Layer("conv", kernel=3), Layer("gru")
VARIANTS = {
    "original": _ORIGINAL,
    "SN-F": (*_LOWER, _FC, _FC, _FC),
    "SN-C": (*_LOWER, _CONV, _CONV, _CONV),
    "SN-CR": (*_LOWER, _CONV, _CONV, _GRU),
    "SN-R": (*_LOWER, _GRU, _GRU, _GRU),
}


class _Step(nn.Module):
    """One `Layer`, ``(batch, maps, 1, time)`` in and out: as pictures one pixel high, CPUs are fastest."""

    def __init__(self, inputs: int, layer: Layer, *, last: bool = False) -> None:
        super().__init__()
        self.layer, self.last, (kind, size, kernel, stride, _) = layer, last, layer
        normalised = kind == "conv" and not last
        self.norm = nn.BatchNorm2d(size) if normalised else nn.Identity()
        self.weights: nn.Module = (
            nn.GRU(inputs, size // 2, batch_first=True, bidirectional=True)
            if kind == "gru"
            else nn.Conv2d(inputs, size, (1, kernel), (1, stride), bias=not normalised)
        )

    def forward(self, x: Tensor) -> Tensor:
        kind, _, kernel, stride, pool = self.layer
        if kind == "gru":
            return self.weights(x[:, :, 0].mT)[0].mT[:, :, None]
        overhang = (kernel - stride) // 2  # centres each output on the inputs that it replaces
        x = F.pad(x, (overhang, overhang + -x.shape[3] % stride))
        x = self.norm(self.weights(x.contiguous(memory_format=torch.channels_last)))
        x = F.max_pool2d(x, (1, pool), ceil_mode=True) if pool > 1 else x
        return x if self.last else x.relu()


class SoundNet(nn.Module):
    """Predicts a distribution for each of some `groups` of classes, such as objects and scenes.

    The ``"original"`` takes 22,050 Hz and ends at a third of a frame a second; its eighth layer is its
    output. ``"SN-F"``, ``"SN-C"``, ``"SN-CR"`` and ``"SN-R"`` take 16,000 Hz and stay at 10 frames a second
    from the fifth layer on. Their next three are fully connected, convolutional or recurrent, as named.

    Examples
    --------
    >>> [part.shape for part in SoundNet("SN-CR")(torch.randn(2, 160000))]
    [torch.Size([2, 100, 1000]), torch.Size([2, 100, 401])]
    """

    def __init__(self, variant: str, groups: Sequence[int] = (1000, 401)) -> None:
        super().__init__()
        one_of("variant", variant, VARIANTS)
        original, layers = variant == "original", VARIANTS[variant]
        self.variant, self.groups, self.sample_rate = variant, list(groups), 22050 if original else 16000
        self.layers = (*layers, Layer("conv", sum(groups), 8, 2) if original else Layer("fc", sum(groups)))
        inputs = [1, *(layer.size for layer in layers)]
        self.steps = nn.Sequential(*map(_Step, inputs, layers), _Step(inputs[-1], self.layers[-1], last=True))

    def hop(self, layer: int | None = None) -> int:
        """Samples to a frame after so many layers, or at the output."""
        return math.prod(step.stride * step.pool for step in self.layers[:layer])

    def hidden_weights(self) -> list[nn.Parameter]:
        """The matrices and kernels of every layer but the first and the last."""
        return [p for p in self.steps[1:-1].parameters() if p.ndim > 1]

    def activations(self, waveforms: Tensor, layer: int | None = None) -> Tensor:
        """``(batch, samples) -> (batch, ceil(samples / hop), size)``, after so many layers, or the logits."""
        return self.steps[:layer](256 * waveforms[:, None, None])[:, :, 0].mT  # the original's full scale

    def forward(self, waveforms: Tensor) -> list[Tensor]:
        """``(batch, samples)`` to log-probabilities, ``(batch, frames, classes)`` for each group."""
        return [logits.log_softmax(dim=2) for logits in self.activations(waveforms).split(self.groups, dim=2)]


class SoundNetLayer(Extractor):
    """The features after one `layer` of a trained SoundNet. A window is about 20 s, as its clips were."""

    def __init__(self, network: SoundNet, layer: int) -> None:
        super().__init__()
        one_of("layer", layer, LAYERS)
        self.network, self.layer, self.name = deepcopy(network), layer, f"{network.variant}-{layer}"
        self.sample_rate, self.hop = network.sample_rate, network.hop(layer)
        self.size = network.layers[layer - 1].size
        self.core, self.margin = (math.ceil(seconds * self.sample_rate / self.hop) for seconds in (12, 4))
        self.eval()

    def extra_repr(self) -> str:
        return self.name

    def forward(self, waveform: Tensor) -> Tensor:
        """``(samples,) -> (frames, size)``."""
        return self.network.activations(waveform[None], self.layer)[0]


def keyframe_kl(log_probs: Tensor, targets: Tensor, times: Tensor, frame_rate: float) -> Tensor:
    """``KL(p || q) = sum p (log p - log q)`` in nats, where ``q`` is the frame that holds each keyframe.

    Parameters
    ----------
    log_probs : (batch, frames, classes), at `frame_rate` frames a second
    targets : (batch, keyframes, classes), the distributions ``p``
    times : (keyframes,), in seconds

    Returns
    -------
    (batch, keyframes)
    """
    return F.kl_div(log_probs[:, (times * frame_rate).long()], targets, reduction="none").sum(dim=2)
