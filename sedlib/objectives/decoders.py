"""How a trained network's logits are read: as classes, or as the tokens of CTC."""

import torch
import torch.nn.functional as F
from torch import Tensor

from sedlib.ctc import best_path, match_boundaries
from sedlib.labels import sequence_to_labels


class Decoder:
    """Reads a logit for each class and frame.

    With a `blank`, the outputs are tokens that compete for each frame, and the last is the blank. If those
    are `boundaries`, the decisions are already made, and there is no threshold to tune (section 4.2).
    """

    blank = False
    boundaries = False

    def kept(self, logits: Tensor, classes: int) -> Tensor:
        """Which outputs, of ``(..., output)``, are read: of several for each class, the first."""
        return logits if self.blank else logits[..., :classes]

    def probs(self, logits: Tensor) -> Tensor:
        """One clip's frame probabilities, ``(time, class)`` in float64, from its `kept` logits."""
        return logits.double().sigmoid()

    def labels(self, logits: Tensor) -> list[int]:
        """One clip's classes in order, by best path, with a blank of probability 0.5 (section 3.1.3)."""
        return best_path(F.pad(logits, (0, 1)))


class LabelDecoder(Decoder):
    """Reads CTC over the events' classes."""

    blank = True

    def probs(self, logits: Tensor) -> Tensor:
        return logits.double().softmax(dim=1)[:, :-1]

    def labels(self, logits: Tensor) -> list[int]:
        return best_path(logits)


class BoundaryDecoder(Decoder):
    """Reads CTC over boundaries. A class is 1 from an onset to its offset, and 0 elsewhere."""

    blank = True
    boundaries = True

    def probs(self, logits: Tensor) -> Tensor:
        return torch.from_numpy(match_boundaries(logits)).double()

    def labels(self, logits: Tensor) -> list[int]:
        return sequence_to_labels(best_path(logits))
