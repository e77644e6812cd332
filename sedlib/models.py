"""One convolutional and recurrent network, and its presets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from sedlib.checks import Lengths, frame_mask, one_of
from sedlib.features import FLOOR_DB, NEARBY, audible, relative_levels


class Conv(NamedTuple):
    """A same-padded convolution with `maps` outputs, a ReLU, then max pooling over ``(time, frequency)``.

    A `flat` one runs along time alone, with its taps `dilation` frames apart, and takes every band of every
    map as an input map.
    """

    maps: int
    pool: tuple[int, int] = (1, 1)
    kernel: int = 3
    stride: int = 1
    flat: bool = False
    dilation: int = 1


@dataclass(frozen=True)
class Architecture:
    """The convolutions of a `CRNN`, and the `hidden` units in each direction of its GRU; 0 for no GRU.

    If `flat`, all the convolutions are. The GRU has so many `layers`, and with `lstm` it is an LSTM.

    A `relative` network has no GRU. It takes levels in dB relative to the loudest nearby, so that a change of
    gain changes nothing, and hears each clip as if silence surrounded it.
    """

    convs: tuple[Conv, ...]
    hidden: int
    batch_norm: bool = True
    flat: bool = False
    layers: int = 1
    lstm: bool = False
    relative: bool = False

    def __post_init__(self) -> None:
        if self.relative and self.hidden:
            raise ValueError("a relative network has no GRU; set hidden=0")

    @property
    def stride(self) -> int:
        """Feature frames to an output frame."""
        return math.prod(conv.stride * conv.pool[0] for conv in self.convs)

    @property
    def reach(self) -> int:
        """With no GRU, an output frame depends on no audio beyond so many output frames to each side."""
        frames, step = NEARBY * self.relative, 1
        for conv in self.convs:
            frames += step * (conv.kernel // 2 * conv.dilation + conv.stride * (conv.pool[0] - 1))
            step *= conv.stride * conv.pool[0]
        return math.ceil(frames / step)


_TALNET_POOLS = {32: (2, 2), 64: (2, 2), 128: (1, 2), 256: (1, 2), 512: (1, 2)}
PRESETS = {
    # Ours, for two cores. The strided first layer skips the largest and slowest feature maps.
    "small": Architecture(
        (Conv(16, (2, 1), stride=2), Conv(32, (1, 2)), Conv(32, (1, 2)), Conv(64, (1, 4))), 48
    ),
    # Ours, for phones and notes: sounds so short that 13 feature frames say what an output frame holds.
    "local": Architecture((Conv(64, kernel=5, stride=2), Conv(64), Conv(64)), 0, flat=True),
    # Ours, for `sedlib train`. Its frame rate is chosen to suit the sounds, and so is what it can reach.
    "detector": Architecture(
        (
            Conv(16, (1, 2), stride=2),
            Conv(32, (1, 2)),
            Conv(96, flat=True),
            Conv(96, flat=True),
            Conv(96, flat=True, dilation=2),
        ),
        0,
        relative=True,
    ),
    "paper": Architecture(tuple(Conv(16 << i, (2, 2) if i < 2 else (1, 2)) for i in range(6)), 256),
    "tedlium": Architecture((), 320, layers=5, lstm=True),
    # The thesis gives this network's depth, stride and GRU. Its widths and pools are ours.
    "fig_3_4a": Architecture((Conv(32, (2, 2), 5), Conv(64, (2, 2), 5), Conv(128, (4, 2), 5)), 100, False),
    "fig_3_4b": Architecture((Conv(32, (1, 2), 5), Conv(64, (2, 2), 5), Conv(128, (2, 2), 5)), 100, False),
    "talnet": Architecture(
        tuple(conv for maps, pool in _TALNET_POOLS.items() for conv in (Conv(maps), Conv(maps, pool))), 512
    ),
}


class Outputs(NamedTuple):
    """Frame `logits` and `attention_logits`, ``(batch, time, class)``, and their `lengths`, ``(batch,)``."""

    logits: Tensor
    attention_logits: Tensor | None
    lengths: Tensor


class CRNN(nn.Module):
    """Convolutions, a bidirectional GRU and a linear layer: features in, frame logits out.

    Features are first standardised with the `mean` and `std` buffers, which training sets from the corpus.
    Padding changes nothing: it is left out of the convolutions, the batch statistics and the GRU.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, architecture: Architecture, classes: int, bands: int, attention: bool, output_bias: float
    ) -> None:
        super().__init__()
        self.architecture = architecture
        self.register_buffer("mean", torch.zeros(bands))
        self.register_buffer("std", torch.ones(bands))
        self.blocks = nn.ModuleList()
        maps = 1
        for conv in architecture.convs:
            conv = conv._replace(flat=conv.flat or architecture.flat)
            maps, bands = (maps * bands, 1) if conv.flat else (maps, bands)
            self.blocks.append(_Block(maps, conv, architecture.batch_norm))
            maps, bands = conv.maps, math.ceil(bands / (conv.stride * conv.pool[1]))
        hidden, width = architecture.hidden, 2 * architecture.hidden or maps * bands
        cell = partial(nn.LSTM if architecture.lstm else nn.GRU, batch_first=True, bidirectional=True)
        self.gru = cell(maps * bands, hidden, architecture.layers) if hidden else None
        self.classify = nn.Linear(width, classes)
        self._initialise(self, output_bias)
        # Made last, so that one seed starts every pooling function from the same weights.
        self.attend = self._initialise(nn.Linear(width, classes)) if attention else None
        self.blocks.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @staticmethod
    def _initialise(module: nn.Module, output_bias: float = 0.0) -> nn.Module:
        for name, parameter in module.named_parameters():
            if parameter.ndim > 1:
                (nn.init.orthogonal_ if name.startswith("gru") else nn.init.xavier_uniform_)(parameter)
            elif "bias" in name:
                nn.init.constant_(parameter, output_bias if name == "classify.bias" else 0.0)
        return module

    def hidden_weights(self) -> list[nn.Parameter]:
        """The matrices and kernels of every layer but the first and the output layers."""
        layers = filter(None, (*self.blocks[1:], self.gru))
        return [p for layer in layers for p in layer.parameters() if p.ndim > 1]

    def forward(self, features: Tensor, lengths: Lengths = None) -> Tensor:
        """``(batch, frames, bands) -> (batch, ceil(frames / stride), class)`` logits."""
        return self.outputs(features, lengths).logits

    def outputs(self, features: Tensor, lengths: Lengths = None) -> Outputs:
        """The logits, with the attention logits and the number of real output frames of each clip."""
        mask = frame_mask(features, lengths)
        if features.shape[2] != len(self.mean):
            raise ValueError(f"the network takes {len(self.mean)} bands; got {features.shape[2]}")
        features, sizes = features.to(self.mean.dtype), mask.sum(dim=(1, 2)).cpu()
        if self.architecture.relative:
            return self._in_silence(features, sizes)
        x, sizes = self._convolve(((features - self.mean) / self.std).where(mask, 0.0), sizes)
        if self.gru and sizes.min() == x.shape[1]:
            x = self.gru(x)[0]
        elif self.gru:
            packed = pack_padded_sequence(x, sizes, batch_first=True, enforce_sorted=False)
            x = pad_packed_sequence(self.gru(packed)[0], batch_first=True, total_length=x.shape[1])[0]
        return Outputs(self.classify(x), None if self.attend is None else self.attend(x), sizes)

    def standardise(self, clips: Sequence[Tensor]) -> None:
        """Set `mean` and `std` from some clips' features, each ``(frames, bands)``."""
        frames = torch.cat(list(clips))
        if self.architecture.relative:
            frames = relative_levels(frames)[audible(frames)]
        self.mean.copy_(frames.mean(dim=0))
        self.std.copy_(frames.std(dim=0).clamp_min(1.0 if self.architecture.relative else 1e-3))

    def _convolve(self, x: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        x = x[:, None]
        for block in self.blocks:
            x, sizes = block(x, sizes)
        return x.permute(0, 2, 3, 1).flatten(2), sizes

    def _in_silence(self, features: Tensor, sizes: Tensor) -> Outputs:
        """Join the clips, with silence between them: however unequal they are, no time goes on padding."""
        stride, gap = self.architecture.stride, self.architecture.reach
        parts = [features.new_full((gap * stride, features.shape[2]), FLOOR_DB)]
        for clip, size in zip(features, sizes.tolist(), strict=True):
            parts.append(F.pad(clip[:size], (0, 0, 0, -size % stride + gap * stride), value=FLOOR_DB))
        joined, sizes = torch.cat(parts), -(-sizes // stride)
        x = ((relative_levels(joined) - self.mean) / self.std) * audible(joined)[:, None]
        x = self._convolve(x[None], torch.tensor([len(x)]))[0][0, gap:]

        def apart(frames: Tensor) -> Tensor:
            clips = pad_sequence([clip[:-gap] for clip in frames.split((sizes + gap).tolist())], True)
            return F.pad(clips, (0, 0, 0, -(-features.shape[1] // stride) - clips.shape[1]))

        return Outputs(apart(self.classify(x)), None if self.attend is None else apart(self.attend(x)), sizes)


class _Block(nn.Module):
    def __init__(self, inputs: int, spec: Conv, batch_norm: bool) -> None:
        super().__init__()
        self.spec = spec
        across, dilation = 1 if spec.flat else spec.kernel, (spec.dilation, 1)
        kernel, padding = (spec.kernel, across), (spec.kernel // 2 * spec.dilation, across // 2)
        self.conv = nn.Conv2d(inputs, spec.maps, kernel, spec.stride, padding, dilation, bias=not batch_norm)
        self.norm = nn.BatchNorm2d(spec.maps) if batch_norm else nn.Identity()

    def forward(self, x: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        """``(batch, maps, time, frequency)``, zero past each clip's size, in and out."""
        if self.spec.flat and x.shape[3] > 1:
            x = x.permute(0, 2, 3, 1).flatten(2)[:, None].transpose(1, 3)
        x = self.conv(x)
        sizes = -(-sizes // self.spec.stride)
        if sizes.min() == x.shape[2]:
            x = self.norm(x)
        else:  # normalise the real frames alone, and leave zeros in the rest
            frames = x.transpose(1, 2)
            real = (torch.arange(x.shape[2]) < sizes[:, None]).to(x.device)
            normalised = self.norm(frames[real][:, :, None])[:, :, 0]
            x = torch.zeros_like(frames).index_put((real,), normalised).transpose(1, 2)
        if self.spec.pool != (1, 1):
            x = F.max_pool2d(x, self.spec.pool, ceil_mode=True)
        return x.relu(), -(-sizes // self.spec.pool[0])  # the ReLU commutes with max pooling


def build_model(
    preset: str,
    *,
    classes: int,
    bands: int = 64,
    attention: bool = False,
    output_bias: float = 0.0,
    **changes: Any,
) -> CRNN:
    """Build a network by name. ``architecture.stride`` feature frames make one output frame.

    Weights start Xavier-uniform, the GRU's orthogonal, and biases at zero, as in the thesis.

    Parameters
    ----------
    preset
        Ours are ``"small"``, and with no GRU ``"local"`` and ``"detector"``. The thesis's are ``"tedlium"``
        (section 3.1.3), ``"fig_3_4a"``, ``"fig_3_4b"``, ``"talnet"`` (Fig. 3.10) and ``"paper"`` (Fig. 4.2).
        The stride is 2 with no GRU, 1 for ``"tedlium"``, 16 for ``"fig_3_4a"``, and 4 for the others.
    classes, bands
        The sizes of the output and of the features.
    attention
        Add the output layer for attention logits.
    output_bias
        The frame logits' bias at the start.
    changes
        Fields of the preset's `Architecture` to replace, such as ``batch_norm=False``.

    Examples
    --------
    >>> build_model("small", classes=10)(torch.zeros(2, 400, 64)).shape
    torch.Size([2, 100, 10])
    """
    one_of("preset", preset, PRESETS)
    return CRNN(replace(PRESETS[preset], **changes), classes, bands, attention, output_bias)
