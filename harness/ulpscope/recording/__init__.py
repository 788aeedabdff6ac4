"""Builds a user's whole program, runs it, and records its launches."""
