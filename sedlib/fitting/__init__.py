"""What ``sedlib train`` does: its plan, its run, and the rule that turns a network into a detector."""

from sedlib.fitting.command import Fit, fit

__all__ = ["Fit", "fit"]
