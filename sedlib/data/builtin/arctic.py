"""CMU ARCTIC, speaker slt: read sentences, whose phones are the events. Their times are machine-aligned."""

import re
from pathlib import Path

from sedlib.data.download import registry
from sedlib.data.recordings import Excerpt
from sedlib.features import Mel
from sedlib.labels import Event

CREDIT = "CMU ARCTIC, © 2003 Carnegie Mellon University, used under its permissive licence"
MEL = Mel(window=400, hop=160, n_fft=512, bands=40)  # 25 ms every 10 ms, as is usual for speech
FRAME_RATE = 50  # of a network's output; a typical phone lasts four such frames
_VOWELS = "aa ae ah ao aw ax ay eh er ey ih iy ow oy uh uw"
_CONSONANTS = "b ch d dh f g hh jh k l m n ng p r s sh t th v w y z zh"
CLASSES = (*_VOWELS.split(), *_CONSONANTS.split())
PAUSE = "pau"  # is no event


def excerpts(folder: Path) -> list[Excerpt]:
    """Every sentence, with its phones."""
    waves = sorted(path for path in registry("arctic") if path.endswith(".wav"))
    return [
        Excerpt(path, read_phones(folder / "utts" / f"cmu_us_arctic_slt_{path[-9:-4]}.utt")) for path in waves
    ]


def read_phones(path: Path) -> list[Event]:
    """The phones of a Festival utterance: the items of its ``Segment`` relation, which give their ends."""
    text = path.read_text(encoding="utf-8")
    relation = re.search(r"^Relation Segment .*?\n(.*?)^End_of_Relation", text, re.MULTILINE | re.DOTALL)
    if not relation:
        raise ValueError(f"{path}: there is no Segment relation; run `sedlib fetch arctic` to mend the file")
    members = {line.split()[1] for line in relation[1].splitlines()}
    items = re.findall(r"^(\d+) id .*? name (\S+) ;.*? end (\S+) ;", text, re.MULTILINE)
    phones = sorted((float(end), name) for item, name, end in items if item in members)
    starts = [0.0, *(end for end, _ in phones)]
    return [
        Event(start, end, CLASSES.index(name))
        for start, (end, name) in zip(starts, phones, strict=False)
        if name != PAUSE
    ]
