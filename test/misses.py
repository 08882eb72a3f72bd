"""Bounds that the shipped model is known to miss. They stay as they are, and are reported."""

import pytest


def missed(reason, always=False):
    """A miss that is not `always` one depends on the processor's rounding."""
    return pytest.mark.xfail(reason=reason, raises=AssertionError, strict=always)


def both_generations(reason, always=False):
    """Generation 1 must pass."""
    return pytest.mark.parametrize("generation", [1, pytest.param(2, marks=missed(reason, always))])
