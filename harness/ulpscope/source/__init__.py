"""Reading and rewriting the user's CUDA C."""
