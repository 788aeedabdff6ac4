"""Finds the cause of an error: the line, the flag, and what fixes it."""
