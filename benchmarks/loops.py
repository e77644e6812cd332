"""Training clips a second, in our loop and in a plain one, over the second half of the steps."""

from time import perf_counter

import torch
import torch.nn.functional as F

from sedlib import Recipe, train
from sedlib.data.batches import collate

ADAM = Recipe(
    optimizer="adam",
    learning_rate=1e-3,
    schedule="constant",
    max_gradient=0,
    validations=2,
    augment=False,  # as at paper scale, and as in the plain loop
)


def ours(corpus, recipe, device):
    """The steps between two validations of a few clips, with one of those."""
    times = []
    train(
        corpus,
        recipe,
        device=str(device),
        progress_bar=False,
        report=lambda row: times.append(perf_counter()),
    )
    return recipe.steps / 2 * recipe.batch_size / (times[1] - times[0])


def plain(corpus, recipe, device):
    """Four batches in turn, which are on the device beforehand."""
    split, size = corpus.splits["train"], recipe.batch_size
    clips = [[split[step * size + i] for i in range(size)] for step in range(4)]
    batches = [collate(part, len(corpus.classes), 40, 4).to(device) for part in clips]
    model = recipe.build(len(corpus.classes), 64).to(device)
    model.standardise([clip.features for clip in clips[0]])
    optimizer = torch.optim.Adam(model.parameters())
    half = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    for step in range(recipe.steps):
        if step == recipe.steps // 2:
            started = perf_counter()
        batch = batches[step % 4]
        with torch.autocast(device.type, torch.bfloat16, half):
            frames = model(batch.features).sigmoid()
        loss = F.binary_cross_entropy(frames.square().sum(dim=1) / frames.sum(dim=1), batch.tags.float())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()
    return recipe.steps / 2 * size / (perf_counter() - started)
