"""Scoring results where they lie, in bulk."""
