"""Label files: native tables, those of other tools and corpora, and one folder a class."""

from sedlib.labelfiles.labels import LABEL_KINDS, ClipLabels, InputError, Labels, NamedEvent, Window
from sedlib.labelfiles.read import read_labels
from sedlib.labelfiles.write import write_audacity, write_raven, write_table

__all__ = [
    "LABEL_KINDS",
    "ClipLabels",
    "InputError",
    "Labels",
    "NamedEvent",
    "Window",
    "read_labels",
    "write_audacity",
    "write_raven",
    "write_table",
]
