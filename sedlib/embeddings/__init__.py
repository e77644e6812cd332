"""Networks that were trained for other tasks, as sources of features (Wang 2018, chapter 5)."""

from sedlib.checks import one_of
from sedlib.embeddings.extractor import Extractor
from sedlib.embeddings.soundnet import SoundNet, SoundNetLayer
from sedlib.embeddings.vggish import ADDRESS, VGGish
from sedlib.embeddings.whisper import DEFAULT, Whisper

__all__ = ["PRETRAINED", "Extractor", "SoundNet", "SoundNetLayer", "VGGish", "Whisper", "load_extractor"]
PRETRAINED = ("whisper", "vggish")


def load_extractor(features: str, encoder: str | None = None, layer: int | None = None) -> Extractor:
    """A published network, downloaded at first use.

    Parameters
    ----------
    features
        ``"whisper"`` or ``"vggish"``.
    encoder
        A Whisper's name on the Hugging Face hub, or its folder; by default ``"openai/whisper-tiny"``. For
        VGGish, the path or the address of ``vggish-10086976.pth``; by default, where torchvggish has it.
    layer
        Of Whisper's encoder, counted from 1. By default, a quarter of the way up.
    """
    one_of("features", features, PRETRAINED)
    if features == "whisper":
        return Whisper.load(encoder or DEFAULT, layer)
    if layer is not None:
        raise ValueError("VGGish gives only its last layer; leave out layer")
    return VGGish.load(encoder or ADDRESS)
