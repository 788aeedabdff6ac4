"""Reads the arrays, tables and pictures that users have saved."""
