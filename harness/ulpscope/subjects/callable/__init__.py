"""Python callables as subjects. They run in the process that owns them, on its libraries."""
