"""Measures how far CUDA and CPU results are from the exact answer."""

__version__ = "0.1.0"
