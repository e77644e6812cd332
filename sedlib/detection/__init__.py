"""A trained detector, its model file, and running it over files."""

from sedlib.detection.detector import Detector
from sedlib.detection.files import detect_files

__all__ = ["Detector", "detect_files"]
