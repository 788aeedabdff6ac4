"""Floating-point formats, numbers as text, and the measures of error."""
