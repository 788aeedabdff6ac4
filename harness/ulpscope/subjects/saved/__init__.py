"""Arrays that are already saved, compared with each other."""
