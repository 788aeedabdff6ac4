"""Tables, files and sentences."""
