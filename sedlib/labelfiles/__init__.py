"""Label files: native tables, DCASE 2017, DESED and AudioSet files, and Audacity and Raven files."""

from sedlib.labelfiles.labels import KINDS, ClipLabels, InputError, Labels, NamedEvent
from sedlib.labelfiles.read import read_labels
from sedlib.labelfiles.write import write_audacity, write_raven, write_table

__all__ = [
    "KINDS",
    "ClipLabels",
    "InputError",
    "Labels",
    "NamedEvent",
    "read_labels",
    "write_audacity",
    "write_raven",
    "write_table",
]
