"""Cutting an experiment into tasks, and running them in workers."""
