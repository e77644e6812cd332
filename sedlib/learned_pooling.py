"""Past the six poolings: weights that are a function of the probabilities, and smoothing before pooling.

Each function takes frame logits, ``(batch, time, class)``. A setting is one number, or one for each class.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedlib.masks import Lengths, frame_mask
from sedlib.pooling import running_mean

WEIGHTINGS = ("family", "monotonic")
PIECES = 8  # of a monotonic weighting
_TINY = 1e-30


def family_weights(logits: Tensor, alpha: Tensor | float, beta: Tensor | float) -> Tensor:
    """``log w_i`` for ``w_i = y_i^β exp(α y_i)`` (Eq. 3.27), to be used as attention logits.

    ``β = 0`` is auto-pool (McFee et al. 2018), and ``α = 0`` power pooling (Liu et al. 2020).

    Examples
    --------
    >>> family_weights(torch.zeros(1, 1, 1), 0.0, 2.0).exp()
    tensor([[[0.2500]]])
    """
    return beta * F.logsigmoid(logits) + alpha * logits.sigmoid()


def monotonic_weights(logits: Tensor, rises: Tensor) -> Tensor:
    """``log w_i`` for a ``w(y)`` that is piecewise linear, and cannot fall (section 3.2.4).

    `rises` is ``(class, pieces + 1)``: the logarithms of ``w(0)``, and of the rise over each equal piece.
    """
    pieces = rises.shape[1] - 1
    climbed = (pieces * logits.sigmoid()[..., None] - torch.arange(pieces).to(logits)).clamp(0, 1)
    return (rises[:, 0].exp() + (climbed * rises[:, 1:].exp()).sum(dim=-1)).log()


def gaussian_smooth(logits: Tensor, sigma: Tensor | float, *, lengths: Lengths = None) -> Tensor:
    """``Σ_j g(i - j) z_j / Σ_j g(i - j)`` over real frames ``j``, with ``g(d) = exp(-d² / 2σ²)``.

    `sigma` is in frames, and above 0. The kernel ends at four times the largest (section 6.3.3).
    """
    mask, (_, time, classes) = frame_mask(logits, lengths), logits.shape
    sigma = torch.as_tensor(sigma).to(logits).expand(classes)
    if not (sigma > 0).all():
        raise ValueError(f"sigma must be above 0; got {sigma.min().item()}")
    reach = min(time, math.ceil(4 * sigma.max().item()))
    kernel = (-0.5 * (torch.arange(-reach, reach + 1).to(logits) / sigma[:, None, None]) ** 2).exp()
    total, weight = (
        F.conv1d(x.mT, kernel, padding=reach, groups=classes).mT
        for x in (logits.where(mask, 0.0), mask.to(logits).expand_as(logits))
    )
    return total / weight.where(mask, 1.0)


def window_means(logits: Tensor, width: int, *, lengths: Lengths = None) -> Tensor:
    """The logit of the mean probability of the real frames among the `width` around each, an odd number.

    Max pooling of these is Joshi et al.'s max-of-means, on probabilities.
    """
    logits = logits.where(frame_mask(logits, lengths), 0.0)
    on, off = (running_mean((sign * logits).sigmoid(), width, lengths=lengths) for sign in (1, -1))
    return on.clamp_min(_TINY).log() - off.clamp_min(_TINY).log()


class Readout(nn.Module):
    """The end of a network: smooths its frame logits, and gives them their weights.

    The arguments are the fields of a `Recipe`. What `learn` names is a parameter, with a value for each
    class; ``β`` and ``σ`` are learned as logarithms, and so stay above 0.
    """

    def __init__(
        self, classes: int, weighting: str, alpha: float, beta: float, sigma: float, mean_of: int, learn: str
    ) -> None:
        super().__init__()
        self.weighting, self.mean_of = weighting, mean_of
        self.fixed = {"alpha": alpha, "beta": beta, "sigma": sigma}
        self.learned = nn.ParameterDict()
        for name in learn.split():
            start = alpha if name == "alpha" else math.log(self.fixed[name])
            self.learned[name] = torch.full((classes,), float(start))
        if weighting == "monotonic":  # it starts close to linear softmax
            self.learned["rises"] = F.pad(torch.zeros(classes, PIECES), (1, 0), value=-4.0)

    def settings(self) -> dict:
        """``alpha``, ``beta`` and ``sigma`` as they stand, and the ``rises`` of a monotonic weighting."""
        logarithms = ("beta", "sigma")
        return self.fixed | {name: p.exp() if name in logarithms else p for name, p in self.learned.items()}

    def forward(self, logits: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor | None]:
        """The new logits, and with a weighting their ``log w_i``."""
        now = self.settings()
        if self.fixed["sigma"]:
            logits = gaussian_smooth(logits, now["sigma"], lengths=lengths)
        if self.mean_of > 1:
            logits = window_means(logits, self.mean_of, lengths=lengths)
        if self.weighting == "monotonic":
            return logits, monotonic_weights(logits, now["rises"])
        return logits, family_weights(logits, now["alpha"], now["beta"]) if self.weighting else None
