"""The points at which a subject is evaluated."""
