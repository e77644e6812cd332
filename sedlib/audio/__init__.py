"""Decoding and encoding audio, through PyAV."""

from sedlib.audio.blocks import Note, ignore
from sedlib.audio.encoding import to_mp3
from sedlib.audio.reading import load_audio, resample, stream_audio

__all__ = ["Note", "ignore", "load_audio", "resample", "stream_audio", "to_mp3"]
