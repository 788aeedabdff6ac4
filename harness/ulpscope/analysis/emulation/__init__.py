"""Holds the emulated target against a real GPU, and measures the tables that it needs."""
