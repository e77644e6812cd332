"""The one training loop, with its step, its optimisers and its checkpoints."""

from sedlib.training.loop import Progress, load_clips, train

__all__ = ["Progress", "load_clips", "train"]
