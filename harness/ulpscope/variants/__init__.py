"""From an experiment to the sources that get compiled."""
