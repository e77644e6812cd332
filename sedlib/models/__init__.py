"""The network, its layers and its presets."""

from sedlib.models.architectures import PRESETS, Architecture, Conv
from sedlib.models.crnn import CRNN, Outputs, TaggedOutputs, build_model

__all__ = ["CRNN", "PRESETS", "Architecture", "Conv", "Outputs", "TaggedOutputs", "build_model"]
