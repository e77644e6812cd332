"""Sound event detection with weak labels.

Tensors are ``(batch, time, class)``, ``lengths`` masks padding, and times are in seconds.
Equation numbers refer to Wang (2018), *Polyphonic Sound Event Detection with Weak Labeling*.
"""

from importlib.metadata import version

from sedlib.aggregation import aggregate
from sedlib.caches import provide_caches
from sedlib.ctc import ctc_loss
from sedlib.ctl import ctl_loss
from sedlib.detector import Detector
from sedlib.features import log_mel
from sedlib.labels import Event
from sedlib.losses import mil_loss, slat_loss, strong_loss
from sedlib.metrics import ranking_metrics
from sedlib.models import build_model
from sedlib.pooling import POOLINGS, pool
from sedlib.thresholds import tune_thresholds

provide_caches()  # before anything imports librosa, numba or matplotlib

__version__ = version("sedlib")
__all__ = [
    "POOLINGS",
    "Detector",
    "Event",
    "aggregate",
    "build_model",
    "ctc_loss",
    "ctl_loss",
    "log_mel",
    "mil_loss",
    "pool",
    "ranking_metrics",
    "slat_loss",
    "strong_loss",
    "tune_thresholds",
]
