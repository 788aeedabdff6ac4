"""Runs tasks on workers, and gathers their results into tables."""
