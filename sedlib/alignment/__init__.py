"""Realignment: from the order of events to their frames."""

from sedlib.alignment.realignment import Alignment, chain_of, frame_spectra, realign, realigned_targets

__all__ = ["Alignment", "chain_of", "frame_spectra", "realign", "realigned_targets"]
