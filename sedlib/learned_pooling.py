"""Past the six poolings: weights that are a function of the probabilities, and smoothing before pooling.

Each function takes frame logits, ``(batch, time, class)``. A setting is one number, or one for each class.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedlib.masks import Lengths, fill_padding, frame_mask, send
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
    starts = torch.arange(pieces, device=logits.device).to(logits.dtype)
    climbed = (pieces * logits.sigmoid()[..., None] - starts).clamp(0, 1)  # how much of each piece
    return (rises[:, 0].exp() + (climbed * rises[:, 1:].exp()).sum(dim=-1)).log()


def gaussian_smooth(logits: Tensor, sigma: Tensor | float, *, lengths: Lengths = None) -> Tensor:
    """``Σ_j g(i - j) z_j / Σ_j g(i - j)`` over real frames ``j``, with ``g(d) = exp(-d² / 2σ²)``.

    `sigma` is in frames, and above 0. The kernel ends at four times the largest (section 6.3.3).
    """
    mask = frame_mask(logits, lengths)
    _, time, classes = logits.shape
    kernel = _gaussian_kernel(torch.as_tensor(sigma).to(logits.dtype).expand(classes), time, logits.device)

    def convolve(values: Tensor) -> Tensor:
        return F.conv1d(values.mT, kernel, padding=kernel.shape[2] // 2, groups=classes).mT

    total = convolve(logits.where(mask, 0.0))
    weight = convolve(mask.to(logits).expand_as(logits))
    return total / weight.where(mask, 1.0)


def _gaussian_kernel(sigma: Tensor, time: int, device: torch.device) -> Tensor:
    """``g(d)`` for each class's `sigma`; returns ``(class, 1, 2 * reach + 1)``."""
    # Reading a sigma that is being learned on a GPU would stall every step. Its kernel spans the clip
    # instead, and is 0 beyond its end.
    unread = sigma.requires_grad and not sigma.is_cpu
    if unread:
        reach = time
    elif (sigma > 0).all():
        reach = min(time, math.ceil(4 * sigma.max().item()))
    else:
        raise ValueError(f"sigma must be above 0; got {sigma.min().item()}")
    sigma = send(sigma, device)
    distance = torch.arange(-reach, reach + 1, device=device).to(sigma.dtype)
    kernel = (-0.5 * (distance / sigma[:, None, None]) ** 2).exp()
    if unread:
        kernel = kernel * (distance.abs() <= (4 * sigma.detach().max()).ceil())
    return kernel


def window_means(logits: Tensor, width: int, *, lengths: Lengths = None) -> Tensor:
    """The logit of the mean probability of the real frames among the `width` around each, an odd number.

    Max pooling of these is Joshi et al.'s max-of-means, on probabilities.
    """
    logits = fill_padding(logits, frame_mask(logits, lengths))
    on = running_mean(logits.sigmoid(), width, lengths=lengths)
    off = running_mean((-logits).sigmoid(), width, lengths=lengths)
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
        settings: dict = dict(self.fixed)
        for name, parameter in self.learned.items():
            settings[name] = parameter.exp() if name in ("beta", "sigma") else parameter
        return settings

    def forward(self, logits: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor | None]:
        """The new logits, and with a weighting their ``log w_i``."""
        now = self.settings()
        if self.fixed["sigma"]:
            logits = gaussian_smooth(logits, now["sigma"], lengths=lengths)
        if self.mean_of > 1:
            logits = window_means(logits, self.mean_of, lengths=lengths)
        if self.weighting == "monotonic":
            return logits, monotonic_weights(logits, now["rises"])
        if self.weighting:
            return logits, family_weights(logits, now["alpha"], now["beta"])
        return logits, None
