"""The kinds of subject. Each folder plans its variants, measures them and has its findings."""
