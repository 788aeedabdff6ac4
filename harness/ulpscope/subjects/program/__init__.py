"""A whole program: its launches are recorded, replayed on each variant, and judged."""
