"""Connectionist temporal localisation: the equations, and their compiled kernel."""

from sedlib.ctl.loss import RULES, boundary_probs, ctl_loss, log_likelihood

__all__ = ["RULES", "boundary_probs", "ctl_loss", "log_likelihood"]
