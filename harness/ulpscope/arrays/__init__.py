"""Whole arrays: reading them, holding their exact values, and measuring one against another."""
