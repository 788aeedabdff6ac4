"""Where compiled code runs. Only `cuda` imports PyCUDA."""
