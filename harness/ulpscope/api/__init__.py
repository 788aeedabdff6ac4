"""The functions that Python callers use."""
