"""The exact answer, from mpmath."""
