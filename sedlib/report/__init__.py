"""Experiments, their records, the claims tested on them, and what the chapters show."""
