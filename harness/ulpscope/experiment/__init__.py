"""What the user asked for, from a file or from the command line."""
