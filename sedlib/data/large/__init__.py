"""Corpora too large for memory: the feature store, its index, and AudioSet and DCASE 2017."""
