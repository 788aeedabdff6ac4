"""What is known about each math function and constant."""
