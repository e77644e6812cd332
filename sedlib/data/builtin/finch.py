"""The song of one Bengalese finch (Koumura 2016), with notes timed by the data set's authors."""

from pathlib import Path
from xml.etree import ElementTree

from sedlib.data.recordings import Excerpt
from sedlib.features import Mel
from sedlib.labels import Event

CREDIT = "BirdsongRecognition, by T. Koumura (2016), CC BY 4.0"
RATE = 32000
MEL = Mel(sample_rate=RATE, window=512, hop=160, n_fft=512)  # 16 ms every 5 ms, up to 16 kHz
FRAME_RATE = 100  # of a network's output; the shortest notes last four such frames
CLASSES = tuple(f"note {label}" for label in range(9))


def excerpts(folder: Path) -> list[Excerpt]:
    """Every annotated stretch of song. The audio between them is unlabelled, and is left out."""
    found = []
    for song in ElementTree.parse(folder / "Annotation.xml").iter("Sequence"):
        notes = [Event(*_span(note), int(note.findtext("Label", ""))) for note in song.iter("Note")]
        found.append(Excerpt(f"Wave/{song.findtext('WaveFileName')}", notes, *_span(song)))
    return found


def _span(element: ElementTree.Element) -> tuple[float, float]:
    """In seconds. A note's position counts samples from the start of its sequence."""
    position, length = (int(element.findtext(name, "")) for name in ("Position", "Length"))
    return position / RATE, (position + length) / RATE
