"""Where the gradient goes during training."""

import torch
from torch import Tensor

from sedlib.data.batches import Batch
from sedlib.masks import frame_mask

GROUPS = ("active", "inactive", "negative")


def tally_gradient(gradient: Tensor, batch: Batch, lengths: Tensor) -> Tensor:
    """Sum up ``∂L/∂z_i``, ``(batch, time, class)``, over three groups of frames.

    ``active`` frames hold the class, ``inactive`` ones are the other frames of the clips that hold it, and
    ``negative`` ones belong to the clips that do not. The event times are used for this account only.

    Returns
    -------
    (group, 4): the frames, those pushed up, the total push up and the total push down, on the
    gradient's device. Tallies add up.
    """
    push = -gradient * batch.tags.numel()  # undo the mean over clips and classes
    present = batch.tags[:, None].expand_as(push)
    groups = torch.stack([batch.active, present & ~batch.active, ~present]) & frame_mask(push, lengths)
    columns = torch.stack([torch.ones_like(push), push > 0, push.relu(), (-push).relu()])
    return (groups.flatten(1).to(push) @ columns.flatten(1).T).double()


def summarise_gradient(tally: Tensor) -> dict[str, float]:
    """For each group, the share of frames ``raised``, and the mean push ``up`` and ``down`` on a frame."""
    means = (tally[:, 1:] / tally[:, :1]).tolist()
    return {
        f"{group}_{name}": value
        for group, row in zip(GROUPS, means, strict=True)
        for name, value in zip(("raised", "up", "down"), row, strict=True)
    }
