import pytest


def slow(*values):
    """One case of a test that .ci/run leaves out."""
    return pytest.param(*values, marks=pytest.mark.slow)
