"""A user's folder of recordings."""
